#include "worker/cache/row_cache.h"

enum {
    MAX_ASKED_SHARDS = 256,
    MAX_ASKED_GRAINS = 1 << 18, /* with masks, which take time to make */
};

static void forget_needs(struct fps_row_cache *replica)
{
    for (size_t t = 0; t < replica->plan->tables.count; t++)
        fps_table_cache_reset(&replica->tables[t], &replica->plan->tables.at[t],
                              replica->job->app->reads == NULL);
    memset(replica->last_run, 0, replica->plan->units.count * sizeof *replica->last_run);
}

void fps_row_cache_init(struct fps_row_cache *replica, const fps_job *job,
                        const struct fps_plan *plan, size_t servers, uint64_t memory_bytes)
{
    *replica = (struct fps_row_cache){job, plan, memory_bytes,
                                      .last_run = g_new(uint64_t, plan->units.count)};
    uint64_t all_bytes = fps_plan_memory_bytes(plan, &(struct fps_mem_budget){.table_copies = 1});
    replica->low_memory = memory_bytes > 0 && all_bytes > memory_bytes / 2;
    fps_list_reset(replica->wanted, servers);
    forget_needs(replica);
}

void fps_row_cache_clear(struct fps_row_cache *replica)
{
    for (size_t t = 0; t < replica->plan->tables.count; t++)
        fps_table_cache_clear(&replica->tables[t]);
    FPS_EACH (wanted, replica->wanted)
        fps_list_clear(wanted->ranges);
    fps_list_clear(replica->wanted);
    g_free(replica->last_run);
}

/* Whether over a third of the units whose needs are kept had no part in their group's last round.
 */
static bool is_outdated(const struct fps_row_cache *replica)
{
    size_t kept = 0, gone = 0;
    for (size_t u = 0; u < replica->plan->units.count; u++) {
        uint64_t last = replica->last_run[u];
        kept += last != 0;
        gone += last != 0 && last < replica->group_last_run[replica->plan->units.at[u].group];
    }
    return 3 * gone > kept;
}

static void add_needs(struct fps_row_cache *replica, uint64_t unit, GBytes *input)
{
    struct fps_update update = {replica->job, replica->plan, .unit = unit,
                                .input = g_bytes_get_data(input, NULL),
                                .input_bytes = g_bytes_get_size(input)};
    const struct fps_app *app = replica->job->app;
    for (size_t t = 0; app->reads != NULL && t < replica->plan->tables.count; t++) {
        struct fps_table_cache *cache = &replica->tables[t];
        if (!cache->whole && !app->reads(&update, t, fps_table_cache_read_set(cache)))
            fps_table_cache_reset(cache, cache->shape, true);
    }
}

static uint64_t needed_bytes(const struct fps_row_cache *replica)
{
    uint64_t size_bytes = 0;
    for (size_t t = 0; t < replica->plan->tables.count; t++)
        size_bytes += fps_table_cache_bytes(&replica->tables[t]);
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

/* Asked whenever the units have doubled, so a batch takes up to a quarter of what is left. Rows
 * that would be needed anyway, like all of a table that is whole, are no reason to stop. */
static bool is_full(const struct fps_row_cache *replica, const struct fps_task *task,
                    uint64_t min_bytes)
{
    double more_bytes =
        (double)(needed_bytes(replica) - min_bytes) +
        (double)replica->units * assigned_bytes_per_unit(replica->plan, &task->step);
    return more_bytes > ((double)replica->memory_bytes - (double)min_bytes) / 8;
}

static bool is_power_of_two(size_t number)
{
    return (number & (number - 1)) == 0;
}

static bool survey_cramped(struct fps_row_cache *replica, const struct fps_task *task,
                           GBytes *const *inputs, GError **error)
{
    uint64_t min_bytes = 0;
    if (replica->job->app->reads != NULL)
        forget_needs(replica);
    for (replica->units = 0; replica->units < task->units.count;) {
        add_needs(replica, task->units.at[replica->units], inputs[replica->units]);
        if (++replica->units == 1)
            min_bytes = needed_bytes(replica);
        if (is_power_of_two(replica->units) && is_full(replica, task, min_bytes))
            break;
    }
    uint64_t with_overhead_bytes = needed_bytes(replica) / 2 * 3;
    return fps_check_memory(with_overhead_bytes, "this worker", replica->memory_bytes, error) ||
           fps_error_recode(error, FPS_CONFLICT);
}

static void profile(struct fps_row_cache *replica, const struct fps_task *task,
                    GBytes *const *inputs)
{
    uint64_t *group_last_run = &replica->group_last_run[task->step.group];
    if (replica->job->app->reads != NULL && *group_last_run != task->round + 1 &&
        is_outdated(replica))
        forget_needs(replica);
    *group_last_run = task->round + 1;
    for (size_t i = 0, added = 0; i < task->units.count; i++) {
        uint64_t *last_run = &replica->last_run[task->units.at[i]];
        bool known = *last_run != 0;
        *last_run = task->round + 1;
        if (known)
            continue;
        add_needs(replica, task->units.at[i], inputs[i]);
        added++;
        /* Once a table is whole, nobody looks for its rows any more. */
        for (size_t t = 0; is_power_of_two(added) && t < replica->plan->tables.count; t++)
            fps_table_cache_choose_whole(&replica->tables[t]);
    }
}

static bool want_table(struct fps_row_cache *replica, size_t t)
{
    bool any = false;
    for (uint64_t s = 0; s < replica->tables[t].sharding.shards; s++) {
        if (!fps_table_cache_lacks(&replica->tables[t], s, replica->probing))
            continue;
        struct fps_wanted_shards *wanted =
            &replica->wanted.at[fps_shard_owner(t, s, replica->wanted.count)];
        *fps_list_add(wanted->ranges) = (struct fps_range){.table = t, .shard = s};
        any = true;
    }
    return any;
}

bool fps_row_cache_begin(struct fps_row_cache *replica, const struct fps_task *task,
                         GBytes *const *inputs, GError **error)
{
    replica->probing = task->probe;
    FPS_EACH (wanted, replica->wanted)
        wanted->ranges.count = wanted->next = 0;
    replica->units = task->units.count;
    if (!task->probe && !replica->low_memory)
        profile(replica, task, inputs);
    else if (!task->probe && !survey_cramped(replica, task, inputs, error))
        return false;
    for (size_t t = 0; t < replica->plan->tables.count; t++) {
        bool read = task->step.tables[t].read;
        if (task->probe && read && replica->tables[t].version == 0)
            return fps_fail(error, FPS_FAILED, "there are no rows to replay a probe on");
        if (task->probe && replica->pulled[t])
            want_table(replica, t);
        if (task->probe)
            continue;
        if (read && !fps_table_cache_set_version(&replica->tables[t], task->versions[t],
                                                 replica->low_memory, error))
            return false;
        replica->pulled[t] = read && want_table(replica, t);
    }
    return true;
}

void fps_row_cache_missing(const struct fps_row_cache *replica, size_t server,
                           struct fps_pull *pull)
{
    const struct fps_wanted_shards *wanted = &replica->wanted.at[server];
    uint64_t grains = 0;
    for (size_t i = wanted->next; i < wanted->ranges.count && grains < MAX_ASKED_GRAINS &&
                                  pull->ranges.count < MAX_ASKED_SHARDS;
         i++) {
        struct fps_range range = wanted->ranges.at[i];
        const struct fps_table_cache *cache = &replica->tables[range.table];
        range.mask = fps_table_cache_mask(cache, range.shard, replica->probing);
        grains += cache->whole ? 0 : cache->sharding.shard_blocks;
        *fps_list_add(pull->ranges) = range;
    }
}

bool fps_row_cache_insert(struct fps_row_cache *replica, size_t server,
                          const struct fps_chunk *chunk, GError **error)
{
    struct fps_wanted_shards *wanted = &replica->wanted.at[server];
    if (!fps_chunk_check(chunk, replica->plan, error))
        return false;
    if (wanted->next == wanted->ranges.count ||
        chunk->table != wanted->ranges.at[wanted->next].table)
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    return fps_table_cache_insert(&replica->tables[chunk->table],
                                  wanted->ranges.at[wanted->next++].shard, chunk, replica->probing,
                                  error);
}
