/* Reading the shards, as they are or as they were frozen. */
#include "common/model/counts.h"
#include "server/table/shard/shards_private.h"

enum {
    PIECE_BYTES = 256 /* counted for each chunk, which bounds how many a reply has */
};

struct reading {
    const fps_shards *shards;
    bool frozen;
    struct fps_chunk_batch *parcel;
    size_t room_bytes;
};

static char *pick_cells(const struct fps_shard *shard, const struct fps_sharding *cut,
                        GBytes *cells, GBytes *mask, char *out)
{
    size_t size_bytes = 0, mask_bytes = 0;
    const char *data = g_bytes_get_data(cells, &size_bytes);
    const uint8_t *bits = g_bytes_get_data(mask, &mask_bytes);
    size_t grain_bytes = cut->block_cells * fps_cell_bytes(shard->table);
    for (size_t grain = 0, at = 0; at < size_bytes; grain++, at += grain_bytes)
        if (fps_mask_test(bits, mask_bytes, grain))
            out = mempcpy(out, data + at, MIN(grain_bytes, size_bytes - at));
    return out;
}

static char *pick_rows(uint64_t first_grain, const struct fps_sharding *cut, GBytes *cells,
                       GBytes *mask, char *out)
{
    size_t mask_bytes = 0;
    const uint8_t *bits = g_bytes_get_data(mask, &mask_bytes);
    for (struct fps_count_iter stream =
             fps_count_iter(g_bytes_get_data(cells, NULL), g_bytes_get_size(cells));
         stream.at != stream.end;) {
        struct fps_count_head head = fps_count_peek(&stream);
        if (fps_mask_test(bits, mask_bytes, (head.row >> cut->block_shift) - first_grain))
            out = mempcpy(out, stream.at, fps_count_row_bytes(head));
        stream.at += fps_count_row_bytes(head);
    }
    return out;
}

static GBytes *pick(const struct fps_held_table *table, const struct fps_range *range,
                    GBytes *cells)
{
    if (range->mask == NULL || g_bytes_get_size(range->mask) == 0 || g_bytes_get_size(cells) == 0)
        return g_bytes_ref(cells);
    const struct fps_shard *shard = &table->shards.at[range->shard];
    char *picked = g_malloc(g_bytes_get_size(cells));
    const char *end = shard->table->type == FPS_COUNTS
                          ? pick_rows(range->shard * table->cut.shard_blocks, &table->cut, cells,
                                      range->mask, picked)
                          : pick_cells(shard, &table->cut, cells, range->mask, picked);
    size_t size_bytes = (size_t)(end - picked);
    return g_bytes_new_take(g_realloc(picked, size_bytes), size_bytes);
}

static bool pull_range(struct reading *reading, const struct fps_range *range, GError **error)
{
    const struct fps_held_table *table =
        range->table < FPS_MAX_TABLES ? &reading->shards->tables[range->table] : NULL;
    if (table == NULL || range->shard >= table->cut.shards ||
        table->shards.at[range->shard].cells == NULL ||
        range->slot > (reading->frozen ? table->shards.at->table->slots : 0))
        return fps_fail(error, FPS_INVALID, "a pull lies outside the shards of this server");
    const struct fps_shard *shard =
        &table->shards.at[range->slot * table->cut.shards + range->shard];
    if (reading->frozen && shard->frozen == NULL)
        return fps_fail(error, FPS_STALE, "the shard has been read already");
    g_autoptr(GBytes) data = pick(table, range, reading->frozen ? shard->frozen : shard->cells);
    size_t cost_bytes = g_bytes_get_size(data) + PIECE_BYTES;
    bool sparse = shard->table->type == FPS_COUNTS;
    if (cost_bytes <= reading->room_bytes || reading->parcel->chunks.count == 0)
        *fps_list_add(reading->parcel->chunks) =
            (struct fps_chunk){range->table,
                               range->shard * table->cut.shard_cells,
                               sparse ? FPS_SPARSE : FPS_RAW,
                               g_steal_pointer(&data),
                               sparse ? shard->count : 0,
                               range->slot};
    reading->room_bytes -= MIN(cost_bytes, reading->room_bytes);
    return true;
}

/* In a frozen view, a unit that has yet to run has an empty state. */
static bool pull_state(struct reading *reading, const struct fps_state_range *range, GError **error)
{
    const fps_shards *shards = reading->shards;
    bool ours = range->unit < shards->plan->units.count &&
                fps_state_owner(range->unit, shards->servers) == shards->index;
    const struct fps_held_state *held = ours ? &shards->states[range->unit] : NULL;
    GByteArray *state = !ours ? NULL : reading->frozen ? held->frozen : held->latest;
    size_t whole_bytes = state != NULL ? state->len : 0;
    if ((state == NULL && !(ours && reading->frozen)) || range->offset > whole_bytes)
        return fps_fail(error, FPS_INVALID,
                        "the server has no such state of unit %" G_GUINT64_FORMAT, range->unit);
    size_t size_bytes = MIN(whole_bytes - range->offset, reading->room_bytes);
    reading->room_bytes -= MIN(size_bytes + PIECE_BYTES, reading->room_bytes);
    GBytes *view = size_bytes == 0
                       ? g_bytes_new_static("", 0)
                       : g_bytes_new_with_free_func(state->data + range->offset, size_bytes,
                                                    (GDestroyNotify)g_byte_array_unref,
                                                    g_byte_array_ref(state));
    *fps_list_add(reading->parcel->states) =
        (struct fps_state_chunk){range->unit, range->offset, whole_bytes, view};
    return true;
}

static bool fill(struct reading reading, const struct fps_pull *pull, GError **error)
{
    FPS_EACH (range, pull->ranges)
        if (reading.room_bytes > 0 && !pull_range(&reading, range, error))
            return false;
    FPS_EACH (range, pull->states)
        if (reading.room_bytes > 0 && !pull_state(&reading, range, error))
            return false;
    return true;
}

bool fps_shards_pull(const fps_shards *shards, const struct fps_pull *pull,
                     struct fps_chunk_batch *batch, GError **error)
{
    return (pull->any_round || fps_shards_check_round(shards, pull->round, error)) &&
           fill((struct reading){shards, false, batch, FPS_MAX_PAYLOAD_BYTES}, pull, error);
}

/* A reader that asks for a shard has what came before, whereas one that was sent it may not. */
static void let_go_before(fps_shards *shards, const struct fps_range *range)
{
    for (size_t t = 0; t < FPS_MAX_TABLES && t <= range->table; t++) {
        struct fps_held_table *table = &shards->tables[t];
        for (; table->thawed < table->shards.count &&
               (t < range->table || table->thawed < range->slot * table->cut.shards + range->shard);
             table->thawed++)
            g_clear_pointer(&table->shards.at[table->thawed].frozen, g_bytes_unref);
    }
}

bool fps_shards_read(fps_shards *shards, const struct fps_pull *pull, struct fps_chunk_batch *batch,
                     GError **error)
{
    if (!shards->frozen || pull->round != shards->frozen_round)
        return fps_fail(error, FPS_STALE, "round %" G_GUINT64_FORMAT " is not frozen", pull->round);
    let_go_before(shards, pull->ranges.count > 0 ? pull->ranges.at
                                                 : &(struct fps_range){.table = FPS_MAX_TABLES});
    return fill((struct reading){shards, true, batch, FPS_MAX_PAYLOAD_BYTES}, pull, error);
}
