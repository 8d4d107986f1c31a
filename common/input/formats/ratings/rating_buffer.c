/* Buffers one thread's ratings, and adds them to the spool at the end of each block of text. */
#include "common/input/formats/ratings/rating_formats.h"

enum {
    MIN_CAPACITY = FPS_SIZE(1024, 4)
};

static void flush_lookups(struct fps_rating_buffer *buffer)
{
    for (size_t side = 0; side < FPS_SIDES; side++)
        fps_lookups_flush(&buffer->lookups[side]);
}

void fps_rating_buffer_add(struct fps_rating_buffer *buffer, uint64_t line, struct fps_field user,
                           struct fps_field item, float value)
{
    if (buffer->count == buffer->capacity) {
        flush_lookups(buffer); /* pending lookups point into the records */
        buffer->capacity = MAX(2 * buffer->capacity, MIN_CAPACITY);
        buffer->records = g_renew(struct fps_rating, buffer->records, buffer->capacity);
    }
    if (buffer->count == 0)
        buffer->line = line;
    struct fps_rating *rating = &buffer->records[buffer->count++];
    rating->value = value;
    fps_lookups_add(&buffer->lookups[FPS_USERS], user, &rating->ids[FPS_USERS]);
    fps_lookups_add(&buffer->lookups[FPS_ITEMS], item, &rating->ids[FPS_ITEMS]);
}

void fps_rating_buffer_end_block(void *state)
{
    struct fps_rating_buffer *buffer = state;
    flush_lookups(buffer);
    if (buffer->count > 0 && buffer->error == NULL) {
        struct fps_rating_block *block = fps_list_add(buffer->spooled);
        block->count = buffer->count;
        block->file = fps_reader_file_index(buffer->parent->reader);
        block->line = buffer->line;
        fps_spool_add(buffer->parent->spool,
                      g_bytes_new(buffer->records, buffer->count * sizeof *buffer->records),
                      &block->index, &buffer->error);
    }
    buffer->count = 0;
}
