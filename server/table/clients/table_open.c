/* Creating a named table, and opening it on first use. */
#include "common/base/clock.h"
#include "proto/wire/spec_json.h"
#include "server/table/clients/named_table.h"
#include "server/users/quota.h"
#include "server/users/user_registry.h"

#include <inttypes.h>

enum {
    REJOIN_MS = 3000, /* that shard servers get to find a coordinator which has just started */
    LOOK_AGAIN_MS = 20,
};

static bool check_limit(const struct flexps_spec *spec, uint64_t rows, GError **error)
{
    uint64_t min_bytes = fps_spec_rows_bytes(spec, MAX(rows, 1));
    return min_bytes <= spec->memory_bytes ||
           fps_fail(error, FPS_FULL,
                    "it needs %" PRIu64 " bytes, and its limit is %" PRIu64
                    "; give a higher memory_bytes",
                    min_bytes, spec->memory_bytes);
}

/* The servers come first, so that a table for which they have no room leaves nothing behind. */
static bool start_run(fps_named_table *table, struct fps_table_record record, GError **error)
{
    fps_server *server = table->service->server;
    while (fps_server_registry_usable_count(server->servers) < record.servers &&
           g_get_monotonic_time() < server->started_us + REJOIN_MS * FPS_US_PER_MS)
        g_usleep(LOOK_AGAIN_MS * FPS_US_PER_MS);
    fps_table_run *run = fps_table_run_of_named(server, table->key, &record.spec);
    run->client.definition.quota_bytes = fps_named_table_quota(table, &record.spec, record.rows);
    if (!fps_named_table_restore(table, run, record, error)) {
        fps_table_run_close(run);
        return false;
    }
    fps_table_run_start(run);
    fps_named_table_replace_run(table, run);
    return true;
}

static bool create(fps_named_table *table, struct flexps_spec spec, GError **error)
{
    struct fps_table_record record = {fps_unique_number(), spec,
                                      .has_default_limit = spec.memory_bytes == 0};
    uint64_t servers_bytes = fps_server_registry_memory_bytes(table->service->server->servers);
    if (spec.memory_bytes == 0)
        record.spec.memory_bytes = fps_default_memory_bytes(servers_bytes);
    if (spec.checkpoint_seconds == 0)
        record.spec.checkpoint_seconds = FPS_DEFAULT_CHECKPOINT_SECONDS;
    if (!fps_table_key_has_owner(table->key))
        return fps_fail(error, FPS_UNREACHABLE, "the table was dropped as it was opened");
    if (!check_limit(&record.spec, spec.rows, error) ||
        !fps_quota_check_bytes(table->service->server, table->name.owner,
                               fps_spec_rows_bytes(&spec, MAX(spec.rows, 1)), error))
        return false;
    if (fps_spec_rows_bytes(&spec, spec.rows) > fps_max_client_bytes(servers_bytes))
        return fps_fail(error, FPS_FULL,
                        "the servers have %" PRIu64 " bytes for tables; add servers",
                        fps_max_client_bytes(servers_bytes));
    /* A crash or a full disk may have left the shares of an earlier table of this name. */
    if (!fps_user_registry_unshare_table(table->service->server->user_registry, table->name,
                                         error) ||
        !start_run(table, record, error))
        return false;
    fps_named_table_announce(table, "table_created", "was created");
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

static bool check_spec(const struct flexps_spec *spec, const struct flexps_spec *asked,
                       GError **error)
{
    struct flexps_spec wanted = completed(*asked, spec);
    const char *key = fps_spec_difference(spec, &wanted);
    if (key == NULL || strcmp(key, "memory_bytes") == 0 || strcmp(key, "checkpoint_seconds") == 0)
        return true;
    g_autoptr(json_t) ours = fps_spec_json(spec);
    g_autoptr(json_t) theirs = fps_spec_json(&wanted);
    g_autofree char *has = fps_json_line(json_incref(json_object_get(ours, key)));
    g_autofree char *wants = fps_json_line(json_incref(json_object_get(theirs, key)));
    return fps_fail(error, FPS_CONFLICT, "it exists with the %s %s, not %s; drop it, or open it",
                    key, has, wants);
}

bool fps_named_table_amend(fps_named_table *table, struct flexps_spec spec, bool has_default_limit,
                           GError **error)
{
    struct fps_table_record record = table->record;
    if (fps_spec_difference(&record.spec, &spec) == NULL)
        return true;
    fps_table_run_count_rows(table->run, &record.rows);
    if (spec.memory_bytes < record.spec.memory_bytes && !check_limit(&spec, record.rows, error))
        return false;
    record.has_default_limit &= has_default_limit || spec.memory_bytes == record.spec.memory_bytes;
    record.spec = spec;
    if (!fps_named_table_save(table, table->run, record, FPS_SAVE_ALWAYS, error))
        return false;
    g_mutex_lock(&table->service->lock);
    table->save_due_us = 0;
    g_mutex_unlock(&table->service->lock);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->run->move_lock);
    table->run->client.definition.spec = spec;
    return fps_table_client_open(&table->run->client, error);
}

static bool bring_up(fps_named_table *table, const struct fps_table_query *query,
                     const struct flexps_spec *wanted, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->life);
    if (!fps_named_table_close_if_over(table, error))
        return fps_error_recode(error, FPS_UNREACHABLE);
    if (query->create && !query->only_checks_spec && !fps_named_table_exists(table) &&
        !table->service->stopping)
        return create(table, *wanted, error);
    return fps_named_table_check(table, query->id, 0, error) &&
           (!query->create || check_spec(&table->record.spec, wanted, error)) &&
           (table->run != NULL || start_run(table, table->record, error)) &&
           (!query->create ||
            fps_named_table_amend(table, completed(*wanted, &table->record.spec), false, error));
}

/* The run that it describes, or NULL if the table is not running as the query wants it. */
static fps_table_run *describe(fps_named_table *table, const struct fps_table_query *query,
                               const struct flexps_spec *wanted,
                               struct fps_table_description *description)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    const struct fps_table_record *record = &table->record;
    struct flexps_spec whole = completed(*wanted, &record->spec);
    if (table->run == NULL || !fps_named_table_check(table, query->id, table->run->id, NULL) ||
        (query->create && fps_spec_difference(&record->spec, &whole) != NULL))
        return NULL;
    *description = (struct fps_table_description){record->id, table->run->id,
                                                  (uint64_t)(table->group.lease_us / FPS_US_PER_MS),
                                                  .spec = record->spec};
    description->saved_version = fps_table_record_saved_version(record, query->run);
    description->losses =
        query->only_reads ? g_strdup(table->losses) : g_steal_pointer(&table->losses);
    if (query->run != table->run->id && query->version > description->saved_version &&
        !table->has_rolled_back && !query->only_reads)
        fps_named_table_announce_rollback(
            table, "its folder is older than what a client has seen, as when a backup is restored");
    return fps_table_run_ref(table->run);
}

/* A table that is running is described without waiting for a checkpoint. */
static fps_table_run *open_run(fps_named_table *table, const struct fps_table_query *query,
                               struct fps_table_description *description, GError **error)
{
    struct flexps_spec wanted = query->spec;
    if (query->create && !fps_spec_apply_defaults(&wanted, error))
        return NULL;
    fps_table_run *run = describe(table, query, &wanted, description);
    if (run == NULL && bring_up(table, query, &wanted, error) &&
        (run = describe(table, query, &wanted, description)) == NULL)
        fps_set_error(error, FPS_UNREACHABLE, "the table was closed as it was opened");
    return run;
}

bool fps_named_table_open(fps_named_table *table, const struct fps_table_query *query,
                          struct fps_table_description *description, GError **error)
{
    g_autoptr(fps_table_run) run = open_run(table, query, description, error);
    if (run != NULL)
        fps_table_run_map(run, NULL, &description->map);
    return run != NULL;
}

/* The client reads it from the servers, and releases it there. */
bool fps_named_table_snapshot(fps_named_table *table, const struct fps_table_query *query,
                              struct fps_table_description *description, GError **error)
{
    g_autoptr(fps_table_run) run = open_run(table, query, description, error);
    if (run == NULL)
        return false;
    fps_table_snapshot snapshot = {0};
    struct fps_snapshot_request request = {.content = query->keys_only ? FPS_SNAPSHOT_KEYS
                                                                       : FPS_SNAPSHOT_ROWS};
    if (!fps_table_client_snapshot(&run->client, request, &snapshot, error)) {
        fps_table_client_release(&run->client, &snapshot);
        return false;
    }
    fps_table_run_map(run, &snapshot, &description->map);
    description->snapshot = snapshot.id;
    description->rows = snapshot.counts.rows;
    g_free(snapshot.owners);
    return true;
}
