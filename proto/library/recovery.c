/* Recovery after a failed call: waiting for the servers, following a table that has moved, and
 * checking that its checkpoint has every push that was acknowledged to this handle. */
#include "common/base/clock.h"
#include "proto/library/library.h"

enum {
    PAUSE_MS = 20
};

void fps_recovery_clear(fps_recovery *recovery)
{
    fps_wire_clear(&fps_table_description_schema, &recovery->description);
}

static uint64_t count_parts(const struct fps_receipt *receipt)
{
    uint64_t count = 0;
    for (uint64_t part = 0; part < 8 * g_bytes_get_size(receipt->parts); part++)
        count += fps_receipt_has(receipt, part);
    return count;
}

static bool is_checkpointed(const struct fps_unflushed *unflushed, size_t server,
                            const struct fps_table_description *description)
{
    FPS_EACH (receipt, description->receipts)
        if (receipt->server == server)
            return receipt->taken >= unflushed->staged &&
                   (receipt->sequence > unflushed->sequence ||
                    (receipt->sequence == unflushed->sequence &&
                     count_parts(receipt) >= unflushed->parts));
    return unflushed->sequence == 0 && unflushed->staged == 0;
}

/* The caller holds the send lock. */
static bool follow_move(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                        GError **error)
{
    if (table->routing != routing) /* another thread has followed it */
        return true;
    bool whole = true;
    for (size_t server = 0; server < routing->partitioner.servers; server++)
        whole &= is_checkpointed(&table->unflushed[server], server, &recovery->description);
    if (!fps_table_set_routing(table, &recovery->description, error))
        return false;
    memset(table->unflushed, 0, sizeof table->unflushed);
    fps_list_clear(table->step_pushes);
    if (!whole)
        table->unfinished = FPS_AWAIT_NOTHING;
    return whole ||
           fps_fail(
               error, FPS_DATA_LOST,
               "it was opened again, as after a restart or a new limit, from a checkpoint that "
               "lacks some or all of this handle's pushes since its last flush");
}

static bool is_transient(const GError *error)
{
    return fps_error_status(error) == FPS_UNREACHABLE || fps_error_status(error) == FPS_STALE;
}

bool fps_recover(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                 GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    bool first = recovery->until_us == 0;
    if (first)
        recovery->until_us = now_us + table->cluster->retry_timeout_ms * FPS_US_PER_MS;
    if (!is_transient(*error) || now_us >= recovery->until_us)
        return false;
    g_clear_error(error);
    if (!first)
        g_usleep(PAUSE_MS * FPS_US_PER_MS);
    fps_recovery_clear(recovery);
    struct fps_table_query query = {table->name, table->id, .run = routing->run,
                                    .sender = table->sender};
    int left_ms = (int)((recovery->until_us - now_us) / FPS_US_PER_MS) + 1;
    bool answered = fps_client_call(table->cluster->coordinator, FPS_TABLES_OPEN, &query,
                                    &recovery->description, left_ms, error);
    recovery->moved = answered && recovery->description.run != routing->run;
    if (!answered && is_transient(*error))
        g_clear_error(error);
    if (!recovery->moved)
        return *error == NULL;
    g_autoptr(GMutexLocker) locker =
        recovery->has_send_lock ? NULL : g_mutex_locker_new(&table->send_lock);
    return follow_move(table, routing, recovery, error);
}
