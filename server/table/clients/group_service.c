/* The methods group.wait and group.leave: the shell around a named table's group. */
#include "server/table/clients/table_directory.h"

/* Called and returns with the lock held. Returns whether there was a step to commit. If that fails
 * the run is over, which is what the members are told. */
static bool commit_step(fps_named_table *table)
{
    struct fps_commit commit = {0};
    uint64_t clock = 0;
    if (table->is_committing || !fps_group_next_step(&table->group, &commit, &clock))
        return false;
    fps_table_run *run = fps_table_run_ref(table->run);
    uint64_t id = run->id;
    table->is_committing = true;
    g_mutex_unlock(&table->service->lock);
    g_autoptr(GError) ignored = NULL;
    bool ok = fps_table_client_commit(&run->client, &commit, NULL, &ignored);
    fps_table_run_unref(run);
    g_mutex_lock(&table->service->lock);
    table->is_committing = false;
    if (ok && table->run != NULL && table->run->id == id)
        fps_group_end_step(&table->group, clock, commit.round + 1);
    fps_wire_clear(&fps_commit_schema, &commit);
    g_cond_broadcast(&table->changed);
    return true;
}

static void break_cycles(fps_named_table *table, size_t rank)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->service->tables);
    for (const GList *link = all; link != NULL; link = link->next) {
        fps_named_table *other = link->data;
        uint64_t before = other->group.changes;
        if (other != table && (table->group.has_rejoined || other->group.has_rejoined))
            fps_group_break_cycles(&table->group, rank, &other->group);
        if (other->group.changes != before)
            g_cond_broadcast(&other->changed);
    }
}

/* Holds a member's call until its wait is over, or its time. The first member that finds a step due
 * has the servers commit it. */
static bool await(fps_named_table *table, const fps_request *request, struct fps_sync_reply *reply,
                  GError **error)
{
    const struct fps_sync_request *member = request->body;
    int64_t until_us = fps_request_hold_until_us(request, member->wait_ms);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    for (bool last = false; fps_named_table_check(table, member->id, MAX(member->run, 1), error);) {
        uint64_t before = table->group.changes;
        g_clear_pointer(&reply->awaited, g_free);
        if (!fps_group_hear(&table->group, member, request->arrived_us, g_get_monotonic_time(),
                            reply, error))
            return false;
        if (!reply->passed)
            break_cycles(table, member->rank);
        if (table->group.changes != before)
            g_cond_broadcast(&table->changed);
        if (reply->passed || last)
            return true;
        if (!commit_step(table) && table->group.changes == before)
            last = !g_cond_wait_until(&table->changed, &table->service->lock, until_us);
    }
    return false;
}

void fps_group_service_serve(void *self, fps_request *request)
{
    fps_table_service *service = self;
    struct fps_sync_reply reply = {0};
    GError *error = NULL;
    g_autoptr(fps_named_table) table = fps_table_directory_acquire_for(
        service, &request->caller, ((const struct fps_sync_request *)request->body)->name,
        FPS_MAY_WRITE, false, &error);
    if (table != NULL && request->method == FPS_GROUP_WAIT) {
        await(table, request, &reply, &error);
    } else if (table != NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
        fps_group_leave(&table->group, request->body);
        g_cond_broadcast(&table->changed);
    }
    fps_request_finish(request, &reply, error);
    g_free(reply.awaited);
}
