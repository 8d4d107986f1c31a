/* Synchronization (join, clock and barrier): a handle as a member of its table's group. A thread
 * renews the handle's lease, so that a long step is not taken for a crash. */
#include "common/base/clock.h"
#include "proto/library/library.h"

enum {
    RENEWALS_PER_LEASE = 4,
    POLL_MS = 1000,
    LEAVE_MS = 1000,
};

/* The caller holds either lock. */
static struct fps_sync_request sync_request_of(const flexps_table *table, uint64_t run)
{
    const struct fps_group_member *member = &table->member;
    return (struct fps_sync_request){table->name,
                                     table->id,
                                     run,
                                     table->sender,
                                     fps_process_id(),
                                     member->rank,
                                     member->clients,
                                     member->joined,
                                     member->clocks,
                                     .barriers = member->barriers};
}

/* If the table has been opened anew, the routing is left for the handle's next call to update,
 * since that call can report lost pushes. */
static void renew(flexps_table *table, struct fps_sync_request request, int deadline_ms)
{
    fps_client *coordinator = table->cluster->coordinator;
    struct fps_table_description reopened = {0};
    struct fps_sync_reply reply = {0};
    g_autoptr(GError) error = NULL;
    if (!fps_client_call(coordinator, FPS_GROUP_WAIT, &request, &reply, deadline_ms, &error) &&
        fps_error_status(error) == FPS_STALE &&
        fps_client_call(coordinator, FPS_TABLES_OPEN,
                        &(struct fps_table_query){table->name, .id = table->id}, &reopened,
                        FPS_BULK_MS, NULL)) {
        request.run = reopened.run;
        fps_client_call(coordinator, FPS_GROUP_WAIT, &request, &reply, deadline_ms, NULL);
    }
    fps_wire_clear(&fps_table_description_schema, &reopened);
    g_free(reply.awaited);
}

static void *lease_loop(void *data)
{
    flexps_table *table = data;
    g_mutex_lock(&table->lock);
    while (!table->closing || table->finished < table->issued) {
        int lease_ms = table->routing->lease_ms;
        int64_t due_us = g_get_monotonic_time() + lease_ms / RENEWALS_PER_LEASE * FPS_US_PER_MS;
        struct fps_sync_request request = sync_request_of(table, table->routing->run);
        g_mutex_unlock(&table->lock);
        if (request.joined)
            renew(table, request, lease_ms);
        g_mutex_lock(&table->lock);
        while ((!table->closing || table->finished < table->issued) &&
               g_cond_wait_until(&table->changed, &table->lock, due_us))
            ;
    }
    g_mutex_unlock(&table->lock);
    return NULL;
}

static void set_membership(flexps_table *table, struct fps_group_member member)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    table->member = member;
}

/* After the lease ran out. The pushes of the current step are lost, and the caller gets that
 * error. */
static void reset_membership(flexps_table *table)
{
    set_membership(table, (struct fps_group_member){.progress = table->member.progress});
    table->unfinished = FPS_AWAIT_NOTHING;
    table->rollback = FPS_NO_ROLLBACK;
    fps_forget_step(table);
}

/* Leaves `reply->passed` false if the caller must poll again. */
static bool poll_group(flexps_table *table, enum fps_awaited awaits, fps_recovery *recovery,
                       struct fps_sync_reply *reply, GError **error)
{
    g_autoptr(fps_routing) routing = fps_table_routing(table);
    if (!fps_restage_step(table, routing->run, error))
        return false;
    struct fps_sync_request request = sync_request_of(table, routing->run);
    g_autofree uint64_t *sequences = g_new(uint64_t, table->step_pushes.count + 1);
    for (size_t i = 0; i < table->step_pushes.count; i++)
        sequences[i] = table->step_pushes.at[i]->head.sequence;
    request.awaits = awaits;
    request.pushes.at = sequences;
    request.pushes.count = table->step_pushes.count;
    request.rolled_back = table->rollback != FPS_NO_ROLLBACK;
    request.wait_ms = (uint64_t)MIN(MIN(routing->lease_ms / RENEWALS_PER_LEASE, POLL_MS),
                                    ceil(table->cluster->wait_seconds * 1000));
    if (fps_client_call(table->cluster->coordinator, FPS_GROUP_WAIT, &request, reply,
                        fps_reply_timeout_ms(table, routing), error)) {
        recovery->until_us = 0;
        return true;
    }
    if (fps_error_status(*error) == FPS_DATA_LOST)
        reset_membership(table);
    return fps_recover(table, routing, recovery, error);
}

bool fps_check_no_wait(const flexps_table *table, GError **error)
{
    return table->unfinished == FPS_AWAIT_NOTHING ||
           fps_fail(error, FPS_INVALID, "the others count on a %s that failed; repeat that first",
                    table->unfinished == FPS_AWAIT_CLOCK ? "clock" : "barrier");
}

bool fps_check_no_rollback(flexps_table *table, GError **error)
{
    if (table->rollback != FPS_ROLLBACK_UNTOLD)
        return true;
    table->rollback = FPS_ROLLBACK_TOLD;
    return fps_fail_rolled_back(error);
}

/* The wait has been passed, whatever this returns. */
static bool report_rollback(flexps_table *table, enum fps_awaited awaits,
                            const struct fps_sync_reply *reply, GError **error)
{
    if (!reply->rolled_back)
        return awaits != FPS_AWAIT_BARRIER || fps_check_no_rollback(table, error);
    bool was_told = table->rollback == FPS_ROLLBACK_TOLD;
    table->rollback = FPS_NO_ROLLBACK;
    return was_told || fps_fail_rolled_back(error);
}

static bool await(flexps_table *table, enum fps_awaited awaits, GError **error)
{
    if (awaits != FPS_AWAIT_ALL && !table->member.joined)
        return fps_fail(error, FPS_INVALID, "a client joins before it calls clock or barrier");
    if (table->unfinished != FPS_AWAIT_NOTHING && table->unfinished != awaits)
        return fps_check_no_wait(table, error);
    table->unfinished = table->member.joined ? awaits : FPS_AWAIT_NOTHING;
    double until = fps_wall_seconds() + table->cluster->wait_seconds;
    fps_recovery recovery = {.has_send_lock = true};
    struct fps_sync_reply reply = {0};
    while (!reply.passed) {
        if (!poll_group(table, awaits, &recovery, &reply, error))
            return false;
        g_autofree char *awaited = g_steal_pointer(&reply.awaited);
        if (!reply.passed && table->closing)
            return fps_fail(error, FPS_CANCELLED, "it was closed during a wait");
        if (!reply.passed && awaited != NULL && fps_wall_seconds() >= until)
            return fps_fail(error, FPS_TIMEOUT, "still waiting for %s after %g s", awaited,
                            table->cluster->wait_seconds);
    }
    table->unfinished = FPS_AWAIT_NOTHING;
    set_membership(
        table, (struct fps_group_member){true,
                                         table->member.rank,
                                         table->member.clients,
                                         reply.clocks,
                                         reply.barriers,
                                         {reply.clocks, reply.slowest, .clients = reply.clients}});
    if (awaits != FPS_AWAIT_ALL)
        fps_note_push(table, reply.version);
    fps_forget_step(table);
    return report_rollback(table, awaits, &reply, error);
}

bool fps_end_step(flexps_table *table, GError **error)
{
    return await(table, FPS_AWAIT_CLOCK, error);
}

void fps_leave_group(flexps_table *table)
{
    g_clear_pointer(&table->lease_thread, g_thread_join);
    if (table->member.clients > 0) {
        struct fps_sync_request request = sync_request_of(table, table->routing->run);
        fps_client_call(table->cluster->coordinator, FPS_GROUP_LEAVE, &request, NULL, LEAVE_MS,
                        NULL);
    }
}

static bool join(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    if (table->member.joined)
        return fps_fail(error, FPS_INVALID, "this handle has joined already");
    if (table->lease_thread == NULL &&
        (table->lease_thread = fps_start_thread("flexps-lease", lease_loop, table, error)) == NULL)
        return false;
    set_membership(table, (struct fps_group_member){.rank = op->rank, .clients = op->clients});
    return await(table, FPS_AWAIT_ALL, error);
}

flexps_status flexps_join(flexps_table *table, uint64_t rank, uint64_t clients,
                          flexps_ticket **ticket)
{
    return fps_async_op_run(
        table, (struct fps_async_op){join, true, .rank = rank, .clients = clients}, ticket);
}

static bool run_clock(flexps_table *table, G_GNUC_UNUSED const struct fps_async_op *op,
                      GError **error)
{
    return fps_end_step(table, error);
}

flexps_status flexps_clock(flexps_table *table, flexps_ticket **ticket)
{
    return fps_async_op_run(table, (struct fps_async_op){run_clock, .takes_send_lock = true},
                            ticket);
}

static bool run_barrier(flexps_table *table, G_GNUC_UNUSED const struct fps_async_op *op,
                        GError **error)
{
    g_autoptr(GError) ignored = NULL;
    if (table->step_pushes.count == 0 || fps_end_step(table, error))
        return await(table, FPS_AWAIT_BARRIER, error);
    if (table->step_pushes.count == 0 && table->member.joined) /* the step was passed */
        await(table, FPS_AWAIT_BARRIER, &ignored);
    return false;
}

flexps_status flexps_barrier(flexps_table *table, flexps_ticket **ticket)
{
    return fps_async_op_run(table, (struct fps_async_op){run_barrier, .takes_send_lock = true},
                            ticket);
}

flexps_status flexps_progress_of(flexps_table *table, struct flexps_progress *progress)
{
    flexps_status refusal = fps_check_handle(progress != NULL ? table : NULL);
    if (refusal != FLEXPS_OK || progress == NULL)
        return refusal;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    *progress = table->member.progress;
    return FLEXPS_OK;
}
