/* Recovery after a failed call: waiting for the servers, following shards that have moved, and
 * checking that a table which was opened anew has all that this handle has pushed and pulled.
 */
#include "common/base/clock.h"
#include "proto/library/library.h"

enum {
    PAUSE_MS = 20,
    MOVED_PAUSE_MS = 2,
};

bool fps_fail_rolled_back(GError **error)
{
    return fps_fail(error, FPS_DATA_LOST,
                    "it was opened again, as after a crash, from a checkpoint that lacks some "
                    "of what this handle has pushed or pulled; flexpsctl events says why");
}

flexps_status fps_report_losses(flexps_table *table)
{
    GError *error = NULL;
    g_autofree char *losses = table->losses != NULL ? atomic_exchange(&table->losses, NULL) : NULL;
    if (losses != NULL)
        fps_set_error(&error, FPS_DATA_LOST,
                      "its checkpoint is damaged, so it has older values, or none, for %s", losses);
    return fps_status_from_error(table->name, error);
}

void fps_note_push(flexps_table *table, uint64_t version)
{
    table->is_unflushed |= version > 0;
    fps_atomic_max(&table->version, version);
}

/* In barrier mode, all members are told at the end of the same step, so that they stay in step. */
static bool follow_run(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                       struct fps_table_description *description, GError **error)
{
    g_autoptr(GMutexLocker) locker =
        recovery->has_send_lock ? NULL : g_mutex_locker_new(&table->send_lock);
    g_autoptr(fps_routing) current = fps_table_routing(table);
    if (current->run != routing->run) /* another thread has followed it */
        return true;
    if (!fps_table_set_routing(table, NULL, description, error))
        return false;
    bool has_lost = table->version > description->saved_version;
    table->is_unflushed = false;
    if (has_lost)
        table->version = description->saved_version;
    if (has_lost && table->spec.sync == FLEXPS_BARRIER && table->member.joined)
        table->rollback = FPS_ROLLBACK_UNTOLD;
    else if (has_lost)
        table->unfinished = FPS_AWAIT_NOTHING;
    return !has_lost || table->rollback != FPS_NO_ROLLBACK || fps_fail_rolled_back(error);
}

static bool is_transient(const GError *error)
{
    enum fps_status status = fps_error_status(error);
    return status == FPS_UNREACHABLE || status == FPS_STALE || status == FPS_MOVED;
}

bool fps_recover(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                 GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    bool first = recovery->until_us == 0, has_moved = fps_error_status(*error) == FPS_MOVED;
    if (first)
        recovery->until_us = now_us + table->cluster->retry_timeout_ms * FPS_US_PER_MS;
    if (!is_transient(*error) || now_us >= recovery->until_us)
        return false;
    g_clear_error(error);
    if (!first)
        g_usleep((has_moved ? MOVED_PAUSE_MS : PAUSE_MS) * FPS_US_PER_MS);
    struct fps_table_query query = {table->name, table->id, .run = routing->run,
                                    .version = table->version};
    struct fps_table_description description = {0};
    int left_ms = (int)((recovery->until_us - now_us) / FPS_US_PER_MS) + 1;
    if (!fps_client_call(table->cluster->coordinator, FPS_TABLES_OPEN, &query, &description,
                         left_ms, error)) {
        if (is_transient(*error))
            g_clear_error(error);
        return *error == NULL;
    }
    bool ok = description.run != routing->run
                  ? follow_run(table, routing, recovery, &description, error)
                  : description.map.version == routing->map.version ||
                        fps_table_set_routing(table, routing, &description, error);
    fps_wire_clear(&fps_table_description_schema, &description);
    return ok;
}
