/* The shards' memory: making it, sharing it with a frozen view, and freeing it. */
#include "server/table/shard/shards_private.h"

static bool make_table(fps_shards *shards, size_t t, GError **error)
{
    const struct fps_table *shape = &shards->plan->tables.at[t];
    struct fps_held_table *table = &shards->tables[t];
    table->cut = fps_table_sharding(shape);
    for (uint64_t i = 0; i < table->cut.shards * (1 + shape->slots); i++) {
        uint64_t s = i % table->cut.shards;
        struct fps_shard *shard = fps_list_add(table->shards);
        *shard = (struct fps_shard){shape, .count = fps_shard_cells(shape, &table->cut, s)};
        if (fps_shard_owner(t, s, shards->servers) != shards->index)
            continue;
        size_t size_bytes = shape->type == FPS_COUNTS ? 0 : shard->count * fps_cell_bytes(shape);
        void *cells = g_try_malloc0(size_bytes);
        if (cells == NULL && size_bytes > 0)
            return fps_fail(error, FPS_FAILED, "the server has no memory for table \"%s\"",
                            shape->name);
        shard->cells = g_bytes_new_take(cells, size_bytes);
    }
    return true;
}

fps_shards *fps_shards_new(const struct fps_plan *plan,
                           const struct fps_shard_open_request *opening, GError **error)
{
    g_autoptr(fps_shards) shards = g_new(fps_shards, 1);
    *shards = (fps_shards){
        .plan = plan,
        .index = opening->index,
        .servers = opening->servers,
        .round = opening->round,
        .states = g_new0(struct fps_held_state, plan->units.count),
        .staged = fps_staging_new(),
    };
    for (size_t t = 0; t < plan->tables.count; t++)
        if (!make_table(shards, t, error))
            return NULL;
    return g_steal_pointer(&shards);
}

void fps_shards_free(fps_shards *shards)
{
    fps_shards_thaw(shards, shards->frozen_round);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++) {
        FPS_EACH (shard, shards->tables[t].shards) {
            g_bytes_unref(shard->cells);
            fps_list_clear(shard->slices);
        }
        fps_list_clear(shards->tables[t].shards);
    }
    for (size_t u = 0; u < shards->plan->units.count; u++)
        g_clear_pointer(&shards->states[u].latest, g_byte_array_unref);
    g_free(shards->states);
    g_hash_table_unref(shards->staged);
    fps_list_clear(shards->measured.optimizer_stats);
    g_free(shards);
}

void *fps_shard_edit(struct fps_shard *shard, bool overwrite)
{
    size_t size_bytes = g_bytes_get_size(shard->cells);
    void *cells = NULL;
    if (overwrite && shard->cells == shard->frozen) {
        g_bytes_unref(shard->cells);
        cells = g_malloc0(size_bytes);
    } else {
        cells = g_bytes_unref_to_data(shard->cells, &size_bytes); /* copies only what is shared */
    }
    shard->cells = g_bytes_new_take(cells, size_bytes);
    return cells;
}

bool fps_shards_freeze(fps_shards *shards, uint64_t round, GError **error)
{
    if (!fps_shards_check_round(shards, round, error))
        return false;
    fps_shards_thaw(shards, shards->frozen_round);
    shards->frozen = true;
    shards->frozen_round = round;
    for (size_t t = 0; t < FPS_MAX_TABLES; t++) {
        shards->tables[t].thawed = 0;
        FPS_EACH (shard, shards->tables[t].shards)
            shard->frozen = shard->cells != NULL ? g_bytes_ref(shard->cells) : NULL;
    }
    /* A state that is whole never changes: a new one takes its place. */
    for (size_t u = 0; u < shards->plan->units.count; u++)
        if (shards->states[u].latest != NULL)
            shards->states[u].frozen = g_byte_array_ref(shards->states[u].latest);
    return true;
}

void fps_shards_thaw(fps_shards *shards, uint64_t round)
{
    if (!shards->frozen || round != shards->frozen_round)
        return;
    shards->frozen = false;
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        FPS_EACH (shard, shards->tables[t].shards)
            g_clear_pointer(&shard->frozen, g_bytes_unref);
    for (size_t u = 0; u < shards->plan->units.count; u++)
        g_clear_pointer(&shards->states[u].frozen, g_byte_array_unref);
}
