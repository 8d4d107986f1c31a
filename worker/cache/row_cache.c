#include "worker/cache/row_cache.h"

enum {
    MAX_PULL_SHARDS = 256,
    MAX_PULL_BLOCKS = 1 << 18, /* with masks, which take time to make */
};

static void reset_read_sets(struct fps_row_cache *cache)
{
    for (size_t t = 0; t < cache->plan->tables.count; t++)
        fps_table_cache_reset(&cache->tables[t], &cache->plan->tables.at[t],
                              cache->job->app->reads == NULL);
    memset(cache->last_run, 0, cache->plan->units.count * sizeof *cache->last_run);
}

void fps_row_cache_init(struct fps_row_cache *cache, const fps_job *job,
                        const struct fps_plan *plan, size_t servers, uint64_t memory_bytes)
{
    *cache = (struct fps_row_cache){job, plan, memory_bytes,
                                    .last_run = g_new(uint64_t, plan->units.count)};
    uint64_t all_bytes = fps_plan_memory_bytes(plan, &(struct fps_mem_budget){.table_copies = 1});
    cache->low_memory = memory_bytes > 0 && all_bytes > memory_bytes / 2;
    fps_list_reset(cache->wanted, servers);
    reset_read_sets(cache);
}

void fps_row_cache_clear(struct fps_row_cache *cache)
{
    for (size_t t = 0; t < cache->plan->tables.count; t++)
        fps_table_cache_clear(&cache->tables[t]);
    FPS_EACH (wanted, cache->wanted)
        fps_list_clear(wanted->ranges);
    fps_list_clear(cache->wanted);
    g_free(cache->last_run);
}

/* Whether over a third of the units whose read sets are kept missed their group's last round. */
static bool is_outdated(const struct fps_row_cache *cache)
{
    size_t kept = 0, gone = 0;
    for (size_t u = 0; u < cache->plan->units.count; u++) {
        uint64_t last = cache->last_run[u];
        kept += last != 0;
        gone += last != 0 && last < cache->group_last_run[cache->plan->units.at[u].group];
    }
    return 3 * gone > kept;
}

static void add_read_set(struct fps_row_cache *cache, uint64_t unit, GBytes *input)
{
    struct fps_update update = {cache->job, cache->plan, .unit = unit,
                                .input = g_bytes_get_data(input, NULL),
                                .input_bytes = g_bytes_get_size(input)};
    const struct fps_app *app = cache->job->app;
    for (size_t t = 0; app->reads != NULL && t < cache->plan->tables.count; t++) {
        struct fps_table_cache *table_cache = &cache->tables[t];
        if (!table_cache->whole && !app->reads(&update, t, fps_table_cache_read_set(table_cache)))
            fps_table_cache_reset(table_cache, table_cache->shape, true);
    }
}

static uint64_t needed_bytes(const struct fps_row_cache *cache)
{
    uint64_t size_bytes = 0;
    for (size_t t = 0; t < cache->plan->tables.count; t++)
        size_bytes += fps_table_cache_bytes(&cache->tables[t]);
    return size_bytes;
}

/* About what the units of a step hold until they have pushed. */
static double assigned_bytes_per_unit(const struct fps_plan *plan, const struct fps_step *step)
{
    double size_bytes = 0, units = 0;
    for (size_t t = 0; t < plan->tables.count; t++)
        size_bytes += step->tables[t].combine == FPS_ASSIGN
                          ? (double)fps_table_bytes(&plan->tables.at[t])
                          : 0;
    FPS_EACH (unit, plan->units)
        units += unit->group == step->group;
    return size_bytes / MAX(units, 1);
}

/* Called whenever the units have doubled, so a batch takes up to a quarter of the memory that is
 * left. Rows that would be needed anyway, like all of a table that is whole, are no reason to
 * stop. */
static bool is_full(const struct fps_row_cache *cache, const struct fps_task *task,
                    uint64_t min_bytes)
{
    double more_bytes = (double)(needed_bytes(cache) - min_bytes) +
                        (double)cache->units * assigned_bytes_per_unit(cache->plan, &task->step);
    return more_bytes > ((double)cache->memory_bytes - (double)min_bytes) / 8;
}

static bool is_power_of_two(size_t number)
{
    return (number & (number - 1)) == 0;
}

static bool admit_units_that_fit(struct fps_row_cache *cache, const struct fps_task *task,
                                 GBytes *const *inputs, GError **error)
{
    uint64_t min_bytes = 0;
    if (cache->job->app->reads != NULL)
        reset_read_sets(cache);
    for (cache->units = 0; cache->units < task->units.count;) {
        add_read_set(cache, task->units.at[cache->units], inputs[cache->units]);
        if (++cache->units == 1)
            min_bytes = needed_bytes(cache);
        if (is_power_of_two(cache->units) && is_full(cache, task, min_bytes))
            break;
    }
    uint64_t with_overhead_bytes = needed_bytes(cache) / 2 * 3;
    return fps_check_memory(with_overhead_bytes, "this worker", cache->memory_bytes, error) ||
           fps_error_recode(error, FPS_CONFLICT);
}

static void update_read_sets(struct fps_row_cache *cache, const struct fps_task *task,
                             GBytes *const *inputs)
{
    uint64_t *group_last_run = &cache->group_last_run[task->step.group];
    if (cache->job->app->reads != NULL && *group_last_run != task->round + 1 && is_outdated(cache))
        reset_read_sets(cache);
    *group_last_run = task->round + 1;
    for (size_t i = 0, added = 0; i < task->units.count; i++) {
        uint64_t *last_run = &cache->last_run[task->units.at[i]];
        bool known = *last_run != 0;
        *last_run = task->round + 1;
        if (known)
            continue;
        add_read_set(cache, task->units.at[i], inputs[i]);
        added++;
        /* Once a table is cached whole, no more inputs are scanned for its rows. */
        for (size_t t = 0; is_power_of_two(added) && t < cache->plan->tables.count; t++)
            fps_table_cache_choose_whole(&cache->tables[t]);
    }
}

static bool want_table(struct fps_row_cache *cache, size_t t)
{
    bool any = false;
    for (uint64_t s = 0; s < cache->tables[t].sharding.shards; s++) {
        if (!fps_table_cache_lacks(&cache->tables[t], s, cache->probing))
            continue;
        struct fps_wanted_shards *wanted =
            &cache->wanted.at[fps_shard_owner(t, s, cache->wanted.count)];
        *fps_list_add(wanted->ranges) = (struct fps_range){.table = t, .shard = s};
        any = true;
    }
    return any;
}

bool fps_row_cache_begin(struct fps_row_cache *cache, const struct fps_task *task,
                         GBytes *const *inputs, GError **error)
{
    cache->probing = task->probe;
    FPS_EACH (wanted, cache->wanted)
        wanted->ranges.count = wanted->next = 0;
    cache->units = task->units.count;
    if (!task->probe && !cache->low_memory)
        update_read_sets(cache, task, inputs);
    else if (!task->probe && !admit_units_that_fit(cache, task, inputs, error))
        return false;
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        bool read = task->step.tables[t].read;
        if (task->probe && read && cache->tables[t].version == 0)
            return fps_fail(error, FPS_FAILED, "there are no rows to replay a probe on");
        if (task->probe && cache->pulled[t])
            want_table(cache, t);
        if (task->probe)
            continue;
        if (read && !fps_table_cache_set_version(&cache->tables[t], task->versions[t],
                                                 cache->low_memory, error))
            return false;
        cache->pulled[t] = read && want_table(cache, t);
    }
    return true;
}

void fps_row_cache_missing(const struct fps_row_cache *cache, size_t server, struct fps_pull *pull)
{
    const struct fps_wanted_shards *wanted = &cache->wanted.at[server];
    uint64_t blocks = 0;
    for (size_t i = wanted->next; i < wanted->ranges.count && blocks < MAX_PULL_BLOCKS &&
                                  pull->ranges.count < MAX_PULL_SHARDS;
         i++) {
        struct fps_range range = wanted->ranges.at[i];
        const struct fps_table_cache *table_cache = &cache->tables[range.table];
        range.mask = fps_table_cache_mask(table_cache, range.shard, cache->probing);
        blocks += table_cache->whole ? 0 : table_cache->sharding.shard_blocks;
        *fps_list_add(pull->ranges) = range;
    }
}

bool fps_row_cache_insert(struct fps_row_cache *cache, size_t server, const struct fps_chunk *chunk,
                          GError **error)
{
    struct fps_wanted_shards *wanted = &cache->wanted.at[server];
    if (!fps_chunk_check(chunk, cache->plan, error))
        return false;
    if (wanted->next == wanted->ranges.count ||
        chunk->table != wanted->ranges.at[wanted->next].table)
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    return fps_table_cache_insert(&cache->tables[chunk->table],
                                  wanted->ranges.at[wanted->next++].shard, chunk, cache->probing,
                                  error);
}
