#include "common/input/formats/ratings/rating_formats.h"

enum {
    MIN_ROOM = FPS_SIZE(1024, 4)
};

static void flush_lookups(struct fps_rating_buffer *batch)
{
    for (size_t side = 0; side < FPS_SIDES; side++)
        fps_lookups_flush(&batch->lookups[side]);
}

void fps_rating_buffer_add(struct fps_rating_buffer *batch, uint64_t line, struct fps_field user,
                           struct fps_field item, float value)
{
    if (batch->count == batch->capacity) {
        flush_lookups(batch); /* they point into the records */
        batch->capacity = MAX(2 * batch->capacity, MIN_ROOM);
        batch->records = g_renew(struct fps_rating, batch->records, batch->capacity);
    }
    if (batch->count == 0)
        batch->line = line;
    struct fps_rating *rating = &batch->records[batch->count++];
    rating->value = value;
    fps_lookups_add(&batch->lookups[FPS_USERS], user, &rating->ids[FPS_USERS]);
    fps_lookups_add(&batch->lookups[FPS_ITEMS], item, &rating->ids[FPS_ITEMS]);
}

void fps_rating_buffer_end_block(void *state)
{
    struct fps_rating_buffer *batch = state;
    flush_lookups(batch);
    if (batch->count > 0 && batch->error == NULL) {
        struct fps_rating_block *block = fps_list_add(batch->spooled);
        block->count = batch->count;
        block->file = fps_reader_file_index(batch->parent->reader);
        block->line = batch->line;
        fps_spool_add(batch->parent->spool,
                      g_bytes_new(batch->records, batch->count * sizeof *batch->records),
                      &block->index, &batch->error);
    }
    batch->count = 0;
}
