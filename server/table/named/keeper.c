/* A named table's life: created, opened on first use, put away, and dropped. */
#include "server/table/named/keeper.h"

#include "common/base/clock.h"
#include "proto/wire/spec_json.h"
#include "server/cluster/server_registry.h"
#include "server/table/named/rowset.h"

#include <inttypes.h>

fps_keeper *fps_keeper_new(fps_server *server, const char *name)
{
    fps_keeper *keeper = g_new0(fps_keeper, 1);
    keeper->server = server;
    keeper->name = g_strdup(name);
    keeper->folder = g_build_filename(server->config->state_dir, "tables", name, NULL);
    if (fps_manifest_read(keeper->folder, &keeper->manifest, &keeper->damage))
        return keeper;
    fps_manifest_clear(&keeper->manifest);
    if (fps_error_status(keeper->damage) == FPS_NOT_FOUND)
        g_clear_error(&keeper->damage);
    return keeper;
}

void fps_keeper_free(fps_keeper *keeper)
{
    g_assert(keeper->run == NULL);
    g_clear_pointer(&keeper->store, fps_store_free);
    fps_manifest_clear(&keeper->manifest);
    g_clear_error(&keeper->damage);
    g_free(keeper->folder);
    g_free(keeper->name);
    g_free(keeper);
}

bool fps_keeper_exists(fps_keeper *keeper)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    return keeper->manifest.id != 0 || keeper->damage != NULL;
}

fps_table_run *fps_keeper_run(const fps_keeper *keeper)
{
    return keeper->run != NULL && !keeper->run->ended ? g_atomic_rc_box_acquire(keeper->run) : NULL;
}

bool fps_keeper_check(const fps_keeper *keeper, uint64_t id, GError **error)
{
    if (keeper->stopping)
        return fps_fail(error, FPS_UNREACHABLE, "it is stopping");
    if (keeper->damage != NULL)
        return fps_fail(error, fps_error_status(keeper->damage), "%s", keeper->damage->message);
    return (keeper->manifest.id != 0 && (id == 0 || id == keeper->manifest.id)) ||
           fps_fail(error, FPS_NOT_FOUND, id != 0 ? "it has been dropped" : "no such table");
}

bool fps_keeper_check_run(const fps_keeper *keeper, uint64_t id, uint64_t run, GError **error)
{
    return fps_keeper_check(keeper, id, error) &&
           ((keeper->run != NULL && keeper->run->id == run && !keeper->run->ended) ||
            fps_fail(error, FPS_STALE, "the table has moved"));
}

/* Takes `run`, which may be NULL. The caller holds `life`. */
static void replace_run(fps_keeper *keeper, fps_table_run *run)
{
    g_mutex_lock(&keeper->lock);
    g_autoptr(fps_table_run) former = keeper->run;
    keeper->run = run;
    keeper->save_due_us =
        g_get_monotonic_time() + (int64_t)(keeper->manifest.spec.checkpoint_seconds * 1e6);
    if (former != NULL)
        former->ended = true;
    g_cond_broadcast(&keeper->changed);
    g_mutex_unlock(&keeper->lock);
}

static void put_away(fps_keeper *keeper)
{
    g_autoptr(GError) ignored = NULL;
    if (keeper->run != NULL && keeper->stopping)
        keeper->run->ended = true;
    if (keeper->run == NULL || !keeper->run->ended)
        return;
    if (keeper->run->broken || !fps_keeper_save(keeper, keeper->run, true, &ignored))
        fps_keeper_announce(keeper, "table_rolled_back", "goes back to its checkpoint of %s",
                            keeper->manifest.saved);
    replace_run(keeper, NULL);
}

void fps_keeper_put_away(fps_keeper *keeper)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->life);
    put_away(keeper);
}

static bool check_limit(const struct flexps_spec *spec, uint64_t rows, GError **error)
{
    uint64_t least_bytes = MAX(rows, 1) * fps_row_cost_bytes(spec);
    return least_bytes <= spec->memory_bytes ||
           fps_fail(error, FPS_FULL,
                    "it needs %" PRIu64 " bytes, and its limit is %" PRIu64
                    "; give a higher memory_bytes",
                    least_bytes, spec->memory_bytes);
}

static bool open_store(fps_keeper *keeper, GError **error)
{
    return keeper->store != NULL ||
           (keeper->store = fps_store_open(keeper->folder, FPS_SYNCED, error)) != NULL;
}

/* The servers come first, so that a table for which they have no room leaves nothing behind. */
static bool create(fps_keeper *keeper, struct flexps_spec spec, GError **error)
{
    if (spec.memory_bytes == 0)
        spec.memory_bytes = fps_default_memory_bytes(keeper->server->job_memory_bytes);
    if (spec.checkpoint_seconds == 0)
        spec.checkpoint_seconds = FPS_DEFAULT_CHECKPOINT_SECONDS;
    g_autoptr(fps_table_run) run =
        check_limit(&spec, spec.rows, error) ? fps_table_run_open(keeper, &spec, error) : NULL;
    g_autofree char *all = g_path_get_dirname(keeper->folder);
    if (run == NULL || !open_store(keeper, error) || !fps_sync_parent_dir(keeper->folder, error) ||
        !fps_sync_parent_dir(all, error) ||
        !fps_keeper_record(keeper,
                           &(struct fps_manifest){.id = fps_unique_number(),
                                                  .spec = spec,
                                                  .servers = run->members->len,
                                                  .rows = spec.rows},
                           error))
        return false;
    replace_run(keeper, g_steal_pointer(&run));
    fps_keeper_announce(keeper, "table_created", "was created");
    return true;
}

/* `wanted` with the table's own limit and interval where it leaves those open. */
static struct flexps_spec completed(struct flexps_spec wanted, const struct flexps_spec *spec)
{
    if (wanted.memory_bytes == 0)
        wanted.memory_bytes = spec->memory_bytes;
    if (wanted.checkpoint_seconds == 0)
        wanted.checkpoint_seconds = spec->checkpoint_seconds;
    return wanted;
}

static bool refuse_spec(const struct flexps_spec *spec, const struct flexps_spec *wanted,
                        const char *key, GError **error)
{
    g_autoptr(json_t) ours = fps_spec_json(spec);
    g_autoptr(json_t) theirs = fps_spec_json(wanted);
    g_autofree char *has = fps_json_line(json_incref(json_object_get(ours, key)));
    g_autofree char *asked = fps_json_line(json_incref(json_object_get(theirs, key)));
    return fps_fail(error, FPS_CONFLICT, "it exists with the %s %s, not %s; drop it, or open it",
                    key, has, asked);
}

/* Portions are sized by the limit, so a new one takes a new run. */
static bool amend(fps_keeper *keeper, const struct flexps_spec *asked, GError **error)
{
    struct flexps_spec spec = keeper->manifest.spec, wanted = completed(*asked, &spec);
    const char *key = fps_spec_difference(&spec, &wanted);
    if (key == NULL)
        return true;
    if (strcmp(key, "memory_bytes") != 0 && strcmp(key, "checkpoint_seconds") != 0)
        return refuse_spec(&spec, &wanted, key, error);
    if (!open_store(keeper, error) ||
        (keeper->run != NULL && !fps_keeper_save(keeper, keeper->run, false, error)) ||
        !check_limit(&wanted, keeper->manifest.rows, error))
        return false;
    if (keeper->run != NULL && wanted.memory_bytes != spec.memory_bytes)
        keeper->run->ended = true;
    put_away(keeper);
    struct fps_manifest next = {0};
    if (!fps_manifest_read(keeper->folder, &next, error))
        return false;
    next.spec = wanted;
    g_clear_pointer(&next.saved, g_free);
    if (!fps_keeper_record(keeper, &next, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    keeper->save_due_us = 0;
    return true;
}

static bool check_locked(fps_keeper *keeper, uint64_t id, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    return fps_keeper_check(keeper, id, error);
}

static bool bring_up(fps_keeper *keeper, const struct fps_table_query *query,
                     const struct flexps_spec *wanted, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->life);
    put_away(keeper);
    if (query->create && !fps_keeper_exists(keeper) && !keeper->stopping)
        return create(keeper, *wanted, error);
    if (!check_locked(keeper, query->id, error) || (query->create && !amend(keeper, wanted, error)))
        return false;
    if (keeper->run == NULL && open_store(keeper, error))
        replace_run(keeper, fps_table_run_open(keeper, &keeper->manifest.spec, error));
    return keeper->run != NULL;
}

/* False if the table is not running as the query wants it. */
static bool describe(fps_keeper *keeper, const struct fps_table_query *query,
                     const struct flexps_spec *wanted, struct fps_table_description *description)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    const struct fps_manifest *manifest = &keeper->manifest;
    const fps_table_run *run = keeper->run;
    struct flexps_spec whole = completed(*wanted, &manifest->spec);
    if (run == NULL || !fps_keeper_check_run(keeper, query->id, run->id, NULL) ||
        (query->create && fps_spec_difference(&manifest->spec, &whole) != NULL))
        return false;
    *description = (struct fps_table_description){manifest->id, run->id,
                                                  (uint64_t)(run->cohort.lease_us / FPS_US_PER_MS),
                                                  .spec = manifest->spec};
    for (guint i = 0; i < run->members->len; i++)
        fps_list_add(description->servers)->url =
            g_strdup(((const struct fps_server_entry *)run->members->pdata[i])->url);
    FPS_EACH (receipt, manifest->receipts) {
        if (query->run != run->id && receipt->run == query->run &&
            receipt->sender == query->sender) {
            *fps_list_add(description->receipts) = *receipt;
            g_bytes_ref(receipt->parts);
        }
    }
    return true;
}

/* A table that is running is described without waiting for a checkpoint. */
bool fps_keeper_open(fps_keeper *keeper, const struct fps_table_query *query,
                     struct fps_table_description *description, GError **error)
{
    struct flexps_spec wanted = query->spec;
    if (query->create && !fps_spec_apply_defaults(&wanted, error))
        return false;
    return describe(keeper, query, &wanted, description) ||
           (bring_up(keeper, query, &wanted, error) &&
            (describe(keeper, query, &wanted, description) ||
             fps_fail(error, FPS_UNREACHABLE, "the table moved as it was opened")));
}

/* Flushes that wait for the same checkpoint share the next one. */
bool fps_keeper_flush(fps_keeper *keeper, const struct fps_table_query *query, int64_t asked_us,
                      GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->life);
    g_mutex_lock(&keeper->lock);
    bool ok = fps_keeper_check_run(keeper, query->id, query->run, error);
    g_mutex_unlock(&keeper->lock);
    return ok &&
           (keeper->save_began_us > asked_us || fps_keeper_save(keeper, keeper->run, false, error));
}

void fps_keeper_save_in_passing(fps_keeper *keeper)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->life);
    if (keeper->run != NULL && !keeper->run->ended)
        fps_keeper_save(keeper, keeper->run, false, &ignored);
    put_away(keeper);
    g_mutex_lock(&keeper->lock);
    keeper->save_due_us =
        g_get_monotonic_time() + (int64_t)(keeper->manifest.spec.checkpoint_seconds * 1e6);
    g_mutex_unlock(&keeper->lock);
}

/* Sealing the portions sends the table's clients to the coordinator at once. */
bool fps_keeper_drop(fps_keeper *keeper, uint64_t id, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->life);
    if ((keeper->damage == NULL && !check_locked(keeper, id, error)) ||
        !fps_manifest_erase(keeper->folder, error))
        return false;
    g_mutex_lock(&keeper->lock);
    fps_manifest_clear(&keeper->manifest);
    g_clear_error(&keeper->damage);
    g_mutex_unlock(&keeper->lock);
    if (keeper->run != NULL)
        fps_table_run_seal(keeper->run);
    replace_run(keeper, NULL);
    g_clear_pointer(&keeper->store, fps_store_free);
    fps_keeper_announce(keeper, "table_dropped", "was dropped");
    return true;
}
