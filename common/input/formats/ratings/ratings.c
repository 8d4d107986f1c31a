/* Threads parse blocks of text in any order. Each block's records stay together under their file
 * and line, so sorting the blocks restores the order of the file. */
#include "common/input/formats/ratings/rating_formats.h"
#include "common/input/ids/id_remap.h"
#include "common/input/ids/id_warnings.h"

#include <stdlib.h>

static void free_buffer(void *state)
{
    struct fps_rating_buffer *buffer = state;
    g_free(buffer->records);
    fps_list_clear(buffer->spooled);
    g_clear_error(&buffer->error);
    g_free(buffer);
}

static GPtrArray *buffers_for_threads(const struct fps_rating_reader *ctx, unsigned threads,
                                      fps_dictionary *users, fps_dictionary *items)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(free_buffer);
    while (all->len < threads) {
        struct fps_rating_buffer *buffer = g_new0(struct fps_rating_buffer, 1);
        buffer->parent = ctx;
        fps_lookups_start(&buffer->lookups[FPS_USERS], users);
        fps_lookups_start(&buffer->lookups[FPS_ITEMS], items);
        g_ptr_array_add(all, buffer);
    }
    return all;
}

static int in_file_order(const void *left, const void *right)
{
    const struct fps_rating_block *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static bool order_blocks(fps_ratings *ratings, GPtrArray *buffers, GError **error)
{
    for (unsigned thread = 0; thread < buffers->len; thread++) {
        struct fps_rating_buffer *buffer = buffers->pdata[thread];
        if (buffer->error != NULL) {
            g_propagate_error(error, g_steal_pointer(&buffer->error));
            return false;
        }
        FPS_EACH (block, buffer->spooled)
            *fps_list_add(ratings->blocks) = *block;
    }
    qsort(ratings->blocks.at, ratings->blocks.count, sizeof *ratings->blocks.at, in_file_order);
    FPS_EACH (block, ratings->blocks) {
        block->first = ratings->count;
        ratings->count += block->count;
    }
    return true;
}

static void remap_block(const void *context, void *data, size_t size_bytes)
{
    const fps_id_remap *const *remaps = context;
    for (size_t side = 0; side < FPS_SIDES; side++)
        fps_id_remap_apply(remaps[side], (uint32_t *)data + side,
                           size_bytes / sizeof(struct fps_rating),
                           sizeof(struct fps_rating) / sizeof(uint32_t));
}

static bool number_ids(fps_ratings *ratings, fps_dictionary *users, fps_dictionary *items,
                       bool keeps_spellings, unsigned threads, GError **error)
{
    g_autoptr(fps_id_remap) of_users = fps_id_remap_new(users, &ratings->ids[FPS_USERS], error);
    if (of_users == NULL)
        return false;
    g_autoptr(fps_id_remap) of_items = fps_id_remap_new(items, &ratings->ids[FPS_ITEMS], error);
    if (of_items == NULL)
        return false;
    if (!keeps_spellings) {
        fps_id_remap_drop_point_zero(of_users, &ratings->ids[FPS_USERS]);
        fps_id_remap_drop_point_zero(of_items, &ratings->ids[FPS_ITEMS]);
    }
    const fps_id_remap *remaps[FPS_SIDES] = {of_users, of_items};
    return fps_spool_edit(ratings->spool, threads, remap_block, remaps, error);
}

bool fps_ratings_read(fps_source *source, const struct fps_rating_options *options,
                      fps_ratings *ratings, struct fps_plan *plan, GError **error)
{
    static const char *const roles[] = {"user", "item", "rating", "decimal", NULL};
    const struct fps_input *input = fps_source_input(source);
    if (!fps_input_accept_only(input, roles, error))
        return false;
    const struct fps_resources *resources = fps_source_resources(source);
    unsigned threads = MAX(resources->threads, 1);
    ratings->spool = fps_spool_new(resources->memory_bytes, resources->spill_dir);
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    g_autoptr(fps_dictionary) users = fps_dictionary_new();
    g_autoptr(fps_dictionary) items = fps_dictionary_new();
    struct fps_rating_reader ctx = {source, input, options, reader, .spool = ratings->spool};
    g_autoptr(GPtrArray) buffers = buffers_for_threads(&ctx, threads, users, items);
    ctx.buffers = buffers->pdata;
    if (!fps_rating_formats_read(&ctx, error) || !fps_reader_finish(reader, error) ||
        !order_blocks(ratings, buffers, error) ||
        !number_ids(ratings, users, items, options->keeps_spellings, threads, error))
        return false;
    fps_warn_of_suspicious_ids(ratings->ids[FPS_USERS], "user ids", plan);
    fps_warn_of_suspicious_ids(ratings->ids[FPS_ITEMS], "item ids", plan);
    return true;
}

struct fps_rating *fps_ratings_take(fps_ratings *ratings, size_t block, GError **error)
{
    GBytes *records = fps_spool_take(ratings->spool, ratings->blocks.at[block].index, error);
    size_t size_bytes = 0;
    return records != NULL ? g_bytes_unref_to_data(records, &size_bytes) : NULL;
}

void fps_ratings_clear(fps_ratings *ratings)
{
    for (size_t side = 0; side < FPS_SIDES; side++)
        g_clear_pointer(&ratings->ids[side], fps_ids_free);
    g_clear_pointer(&ratings->spool, fps_spool_free);
    fps_list_clear(ratings->blocks);
}
