#include "worker/cache/row_cache.h"

#include "common/os/daemon.h"

static void reset_read_sets(struct fps_row_cache *cache)
{
    for (size_t t = 0; t < cache->plan->tables.count; t++)
        fps_table_cache_reset(&cache->tables[t], cache->job->app->reads == NULL);
    memset(cache->last_run, 0, cache->plan->units.count * sizeof *cache->last_run);
}

void fps_row_cache_init(struct fps_row_cache *cache, const fps_job *job,
                        const struct fps_plan *plan, const struct fps_shardings *shardings,
                        struct fps_worker_limits limits)
{
    *cache =
        (struct fps_row_cache){job, plan, limits, .last_run = g_new(uint64_t, plan->units.count)};
    cache->low_memory = limits.batch_bytes > 0;
    for (size_t t = 0; t < plan->tables.count; t++)
        cache->tables[t] =
            (struct fps_table_cache){&plan->tables.at[t], .sharding = &shardings->at[t]};
    reset_read_sets(cache);
}

void fps_row_cache_clear(struct fps_row_cache *cache)
{
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        fps_table_cache_clear(&cache->tables[t]);
        fps_gathered_rows_clear(&cache->gathered[t]);
    }
    g_clear_error(&cache->input_error);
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

static struct fps_update update_of(const struct fps_row_cache *cache, uint64_t unit, GBytes *input)
{
    return (struct fps_update){cache->job, cache->plan, .unit = unit,
                               .input = g_bytes_get_data(input, NULL),
                               .input_bytes = g_bytes_get_size(input)};
}

/* NULL from the first failure in a task on. */
static GBytes *input_of(struct fps_row_cache *cache, uint64_t unit)
{
    return cache->input_error == NULL
               ? cache->inputs.get(cache->inputs.self, unit, &cache->input_error)
               : NULL;
}

static void add_read_set(struct fps_row_cache *cache, uint64_t unit)
{
    g_autoptr(GBytes) input = cache->job->app->reads != NULL ? input_of(cache, unit) : NULL;
    if (input == NULL)
        return;
    struct fps_update update = update_of(cache, unit, input);
    const struct fps_app *app = cache->job->app;
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        struct fps_table_cache *table_cache = &cache->tables[t];
        if (!table_cache->whole && !app->reads(&update, t, fps_table_cache_read_set(table_cache)))
            fps_table_cache_reset(table_cache, true);
    }
}

static uint64_t needed_bytes(const struct fps_row_cache *cache, const struct fps_step *step)
{
    uint64_t size_bytes = 0;
    for (size_t t = 0; t < cache->plan->tables.count; t++)
        size_bytes += step->tables[t].read ? fps_table_cache_bytes(&cache->tables[t]) : 0;
    return size_bytes;
}

static bool is_power_of_two(size_t number)
{
    return (number & (number - 1)) == 0;
}

/* Reads the rows of the units from `first` up to `end`, and returns what all so far take. */
static uint64_t admit(struct fps_row_cache *cache, const struct fps_task *task, size_t first,
                      size_t end)
{
    if (first == 0 && cache->job->app->reads != NULL)
        reset_read_sets(cache);
    for (size_t i = first; i < end; i++)
        add_read_set(cache, task->units.at[i]);
    cache->units = end;
    return needed_bytes(cache, &task->step) + end * cache->limits.unit_output_bytes;
}

/* Doubles the units until they no longer fit, and then takes the last step back. */
static bool admit_units_that_fit(struct fps_row_cache *cache, const struct fps_task *task,
                                 GError **error)
{
    size_t most = cache->units;
    fps_process_trim(); /* the rows are mapped, and cannot reuse the last batch's output */
    if (!fps_check_memory(admit(cache, task, 0, MIN(most, 1)), "this worker",
                          cache->limits.batch_bytes, error))
        return fps_error_recode(error, FPS_CONFLICT);
    for (size_t fitting = cache->units; fitting < most; fitting = cache->units) {
        if (admit(cache, task, fitting, MIN(2 * fitting, most)) > cache->limits.batch_bytes) {
            admit(cache, task, 0, fitting);
            break;
        }
    }
    return true;
}

static void update_read_sets(struct fps_row_cache *cache, const struct fps_task *task)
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
        add_read_set(cache, task->units.at[i]);
        added++;
        /* Once a table is cached whole, no more inputs are scanned for its rows. */
        for (size_t t = 0; is_power_of_two(added) && t < cache->plan->tables.count; t++)
            fps_table_cache_choose_whole(&cache->tables[t]);
    }
}

static bool gather_table(struct fps_row_cache *cache, const struct fps_task *task, size_t table,
                         struct fps_outbox *outbox, GError **error)
{
    struct fps_gathered_rows *gathered = &cache->gathered[table];
    const struct fps_sharding *sharding = &outbox->shardings->at[table];
    for (size_t i = 0; i < cache->units; i++) {
        g_autoptr(GBytes) input = input_of(cache, task->units.at[i]);
        if (input == NULL)
            return true;
        struct fps_update update = update_of(cache, task->units.at[i], input);
        if (!fps_gathered_rows_add(gathered, &update, table, sharding))
            return !sharding->sparse ||
                   fps_fail(error, FPS_INVALID, "the app names no keys of table \"%s\"",
                            sharding->name);
    }
    return fps_gathered_rows_request(gathered, table, outbox, error);
}

/* Sets `*needs_cache` if the task reads other tables than those that are gathered. */
static bool gather(struct fps_row_cache *cache, const struct fps_task *task,
                   struct fps_outbox *outbox, bool *needs_cache, GError **error)
{
    bool has_gathered = false;
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        fps_gathered_rows_clear(&cache->gathered[t]);
        if (!task->step.tables[t].read || task->units.count == 0)
            continue;
        if (outbox->shardings->at[t].interleaved && !gather_table(cache, task, t, outbox, error))
            return false;
        *(cache->gathered[t].rows != NULL ? &has_gathered : needs_cache) = true;
    }
    *needs_cache |= !has_gathered;
    return true;
}

static bool choose_rows(struct fps_row_cache *cache, const struct fps_task *task,
                        struct fps_outbox *outbox, GError **error)
{
    bool needs_cache = false;
    if (cache->low_memory && !task->probe)
        cache->units =
            MIN(cache->units, cache->limits.batch_bytes / MAX(cache->limits.unit_output_bytes, 1));
    if (!gather(cache, task, outbox, &needs_cache, error))
        return false;
    if (needs_cache && !task->probe && !cache->low_memory)
        update_read_sets(cache, task);
    else if (needs_cache && !task->probe && !admit_units_that_fit(cache, task, error))
        return false;
    if (cache->input_error == NULL)
        return true;
    reset_read_sets(cache);
    g_propagate_error(error, g_steal_pointer(&cache->input_error));
    return false;
}

bool fps_row_cache_begin(struct fps_row_cache *cache, const struct fps_task *task,
                         struct fps_unit_inputs inputs, struct fps_outbox *outbox, GError **error)
{
    cache->probing = task->probe;
    cache->units = task->units.count;
    cache->inputs = inputs;
    g_clear_error(&cache->input_error);
    if (!choose_rows(cache, task, outbox, error))
        return false;
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        bool read = task->step.tables[t].read && cache->gathered[t].rows == NULL &&
                    !outbox->shardings->at[t].sparse;
        size_t before = outbox->chunks.count;
        if (task->probe && read && cache->tables[t].version == 0)
            return fps_fail(error, FPS_FAILED, "there are no rows to replay a probe on");
        if (!task->probe && read &&
            !fps_table_cache_set_version(&cache->tables[t], task->versions[t], cache->low_memory,
                                         error))
            return false;
        if (read && (!task->probe || cache->pulled[t]))
            fps_table_cache_request(&cache->tables[t], t, task->probe, &outbox->chunks);
        cache->pulled[t] = task->probe ? cache->pulled[t] : outbox->chunks.count > before;
    }
    return true;
}

bool fps_row_cache_insert(struct fps_row_cache *cache, const struct fps_chunk *asked,
                          const struct fps_chunk *chunk, uint64_t round)
{
    if (cache->gathered[asked->table].rows != NULL)
        return fps_gathered_rows_insert(&cache->gathered[asked->table], asked, chunk);
    return cache->probing || fps_table_cache_insert(&cache->tables[asked->table], chunk, round);
}

void fps_row_cache_lend(const struct fps_row_cache *cache, size_t index, struct fps_update *update)
{
    for (size_t t = 0; t < cache->plan->tables.count; t++) {
        const struct fps_gathered_rows *gathered = &cache->gathered[t];
        update->is_gathered[t] = gathered->rows != NULL;
        if (update->is_gathered[t])
            update->tables[t] = gathered->rows + gathered->starts.at[index] * gathered->row_bytes;
        else if (update->step->tables[t].read)
            update->tables[t] = cache->tables[t].cells;
    }
}
