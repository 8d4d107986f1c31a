/* Making and dropping a set's shards, and accounting for their memory. */
#include "server/table/shard_set.h"

#include "common/base/parallel.h"

#include <inttypes.h>

bool fps_fail_no_memory(const struct fps_sharding *sharding, GError **error)
{
    return fps_fail(error, FPS_FULL, "a server has no memory for table \"%s\"", sharding->name);
}

void fps_initial_values(const struct flexps_spec *spec, uint64_t key, void *values)
{
    struct fps_random random = fps_random_stream(spec->seed, 0, key);
    if (spec->init == FLEXPS_NORMAL && spec->type == FLEXPS_FLOAT32) {
        fps_random_normals(&random, spec->init_scale, values, spec->width);
        return;
    }
    for (size_t i = 0; spec->init != FLEXPS_ZEROS && i < spec->width; i++) {
        double value =
            spec->init_scale * (spec->init == FLEXPS_NORMAL ? fps_random_normal(&random)
                                                            : 2 * fps_random_real(&random) - 1);
        if (spec->type == FLEXPS_FLOAT32)
            ((float *)values)[i] = (float)value;
        else
            ((double *)values)[i] = value;
    }
}

static void charge(fps_shard_set *set, fps_shard *shard, uint64_t rows, uint64_t size_bytes)
{
    if (rows != shard->charged_rows)
        set->rows += rows - shard->charged_rows;
    if (size_bytes != shard->charged_bytes)
        *(set->of_client ? &set->host->client_bytes : &set->host->job_bytes) +=
            size_bytes - shard->charged_bytes;
    shard->charged_rows = rows;
    shard->charged_bytes = size_bytes;
}

void fps_shard_unlock(fps_shard_set *set, fps_shard *shard)
{
    uint64_t rows = shard->rows.count + shard->reserved_rows;
    charge(set, shard, rows,
           rows * fps_row_cost_bytes(shard->sharding) + shard->staged_bytes +
               fps_size_of(shard->blob));
    g_mutex_unlock(&shard->lock);
}

static uint64_t left_by_jobs(const struct fps_shard_host *host)
{
    uint64_t available_bytes = host->available_bytes, reserved_bytes = host->reserved_bytes;
    return available_bytes - MIN(reserved_bytes, available_bytes);
}

bool fps_shard_set_check_quota(const fps_shard_set *set, GError **error)
{
    uint64_t max_bytes = set->of_client ? fps_max_client_bytes(left_by_jobs(set->host)) : 0;
    return !set->of_client || set->host->client_bytes <= max_bytes ||
           fps_fail(error, FPS_FULL,
                    "a server has spent the %" PRIu64 " bytes that it has for all tables and "
                    "their waiting pushes; %sdrop a table, or add a server",
                    max_bytes, set->host->reserved_bytes > 0 ? "wait for its jobs to end, " : "");
}

bool fps_shard_set_may_change(const fps_shard_set *set, GError **error)
{
    return !set->of_client || set->snapshots.count == 0 ||
           set->host->client_bytes + set->host->snapshot_bytes <= left_by_jobs(set->host) / 8 * 7 ||
           fps_fail(error, FPS_STALE,
                    "a server has no memory to change it while it is being saved");
}

/* The coordinator has found room for the job, but named tables may have grown since. */
static bool reserve(fps_shard_set *set, const struct fps_open *request, GError **error)
{
    struct fps_shard_host *host = set->host;
    const uint8_t *roles = fps_data_of(request->roles);
    uint64_t held = 0, tables_bytes = fps_client_memory_bytes(host->client_bytes);
    for (size_t index = 0; index < set->shardings.shards; index++)
        held += roles[index] != FPS_SHARD_ABSENT;
    uint64_t size_bytes = request->memory_bytes / MAX(set->shardings.shards, 1) * held;
    uint64_t more_bytes = size_bytes - set->reserved_bytes; /* modulo 2^64 */
    if (size_bytes > set->reserved_bytes && tables_bytes > 0 &&
        host->reserved_bytes + more_bytes + tables_bytes > host->memory_bytes)
        return fps_fail(error, FPS_FULL, "named tables have taken a server's memory");
    host->reserved_bytes += more_bytes;
    set->reserved_bytes = size_bytes;
    return true;
}

static void drop_shard(fps_shard_set *set, size_t index)
{
    g_autofree fps_shard *shard = g_steal_pointer(&set->shards[index]);
    if (shard == NULL)
        return;
    fps_shard_preserve(set, shard);
    FPS_EACH (slice, shard->staged)
        slice->is_taken = true;
    fps_shard_drop_taken(shard);
    charge(set, shard, 0, 0);
    if (shard->rows.sharding != NULL)
        fps_rows_clear(&shard->rows);
    g_bytes_unref(shard->blob);
    g_clear_pointer(&shard->partial, g_byte_array_unref);
    fps_changes_clear(&shard->changes);
    fps_list_clear(shard->receipts);
}

static bool make_shard(fps_shard_set *set, size_t table, uint64_t number, GError **error)
{
    const struct fps_sharding *sharding = &set->shardings.at[table];
    fps_shard *shard = set->shards[sharding->first_shard + number] = g_new(fps_shard, 1);
    *shard = (fps_shard){
        .sharding = sharding, table, number, .is_measured = true, .rows.salt = fps_mix64(set->run)};
    fps_changes_add_all(&shard->changes, set->round);
    if (fps_sharding_has_blobs(sharding))
        return true;
    uint64_t rows = fps_shard_rows(sharding, number);
    charge(set, shard, rows, rows * fps_row_cost_bytes(sharding));
    if (rows > 0 && !fps_shard_set_check_quota(set, error))
        return false;
    if (!fps_rows_init(&shard->rows, sharding, number))
        return fps_fail_no_memory(sharding, error);
    struct fps_column values = fps_rows_view(&shard->rows, 0);
    for (uint64_t row = 0; set->spec.init != FLEXPS_ZEROS && row < rows; row++)
        fps_initial_values(&set->spec, number * sharding->shard_rows + row,
                           fps_column_at(values, row));
    return true;
}

struct opening {
    fps_shard_set *set;
    const uint8_t *roles;
    size_t table;
};

/* A shard that has moved here has no log of its earlier changes. */
static bool assume_role(void *context, size_t number, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct opening *opening = context;
    fps_shard_set *set = opening->set;
    size_t index = set->shardings.at[opening->table].first_shard + number;
    enum fps_shard_role role = opening->roles[index];
    if (role == FPS_SHARD_ABSENT || role == FPS_SHARD_INCOMING)
        drop_shard(set, index);
    if (role == FPS_SHARD_ABSENT)
        return true;
    if (set->shards[index] == NULL && !make_shard(set, opening->table, number, error)) {
        drop_shard(set, index);
        return false;
    }
    if (set->shards[index]->role == FPS_SHARD_INCOMING)
        fps_changes_add_all(&set->shards[index]->changes, set->round + 1);
    set->shards[index]->role = role;
    return true;
}

static bool check_roles(const fps_shard_set *set, const struct fps_open *request, GError **error)
{
    return fps_size_of(request->roles) == set->shardings.shards ||
           fps_fail(error, FPS_INVALID, "the roles do not fit the run's shards");
}

bool fps_shard_set_open(fps_shard_set *set, const struct fps_open *request, GError **error)
{
    if (request->sequence < set->opens)
        return true;
    if (!check_roles(set, request, error))
        return false;
    struct opening opening = {set, .roles = fps_data_of(request->roles)};
    for (size_t index = 0;
         request->is_update && opening.roles != NULL && index < set->shardings.shards; index++)
        if (set->shards[index] == NULL && opening.roles[index] != FPS_SHARD_ABSENT &&
            opening.roles[index] != FPS_SHARD_INCOMING)
            return fps_fail(error, FPS_STALE, "the server has lost its shards");
    if (!reserve(set, request, error))
        return false;
    set->round = MAX(set->round, request->round);
    set->map_version = request->map_version;
    set->spec.memory_bytes = request->spec.memory_bytes;
    for (; opening.table < set->shardings.count; opening.table++)
        if (!fps_parallel_for(set->shardings.at[opening.table].shards,
                              set->spec.init != FLEXPS_ZEROS ? set->host->threads : 1, assume_role,
                              &opening, error))
            return false;
    uint64_t held = 0, shards = MAX(set->shardings.shards, 1);
    for (size_t index = 0; index < set->shardings.shards; index++)
        held += set->shards[index] != NULL;
    set->is_at_quota = request->quota_bytes != 0 && request->quota_bytes < set->spec.memory_bytes;
    uint64_t max_bytes = set->is_at_quota ? request->quota_bytes : set->spec.memory_bytes;
    if (set->of_client && set->shardings.at->sparse)
        set->max_rows =
            (max_bytes / fps_row_cost_bytes(set->shardings.at) * held + shards - 1) / shards;
    set->opens = request->sequence + 1;
    return true;
}

bool fps_shard_set_init(fps_shard_set *set, struct fps_shard_host *host,
                        const struct fps_open *request, GError **error)
{
    set->run = request->run;
    set->host = host;
    set->name = g_strdup(request->name);
    set->owner = g_strdup(request->owner);
    set->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    set->of_client = fps_size_of(request->plan) == 0;
    set->max_rows = UINT64_MAX;
    if (set->of_client)
        set->spec = request->spec;
    if (set->of_client ? !fps_spec_apply_defaults(&set->spec, error)
                       : !fps_plan_decode(request->plan, &set->plan, error))
        return false;
    if (set->of_client)
        fps_shardings_of_spec(&set->shardings, &set->spec, set->name);
    else
        fps_shardings_of_plan(&set->shardings, &set->plan, request->has_states);
    if (!check_roles(set, request, error))
        return false;
    set->shards = g_new0(fps_shard *, set->shardings.shards + 1);
    return true;
}

void fps_shard_set_clear(fps_shard_set *set)
{
    fps_shard_set_expire_snapshots(set, 0);
    for (size_t index = 0; set->shards != NULL && index < set->shardings.shards; index++)
        drop_shard(set, index);
    if (set->host != NULL)
        set->host->reserved_bytes -= set->reserved_bytes;
    g_free(set->shards);
    g_free(set->name);
    g_free(set->owner);
    fps_list_clear(set->measured.optimizer_stats);
    fps_plan_clear(&set->plan);
}

bool fps_shard_set_admit(const fps_shard_set *set, const struct fps_pull *request, GError **error)
{
    FPS_EACH (chunk, request->chunks)
        if (!fps_shard_is_served(*fps_shard_of(set, chunk)))
            return fps_fail(error, FPS_MOVED, "a shard has moved to another server");
    return set->of_client || request->any_round || request->round == set->round ||
           fps_fail(error, FPS_STALE, "round %" PRIu64 " is not open", request->round);
}
