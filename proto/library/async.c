/* Asynchronous calls. A handle's I/O thread performs them in the order of their tickets. */
#include "proto/library/library.h"

#include <signal.h>

/* Reference-counted, since it may outlast its table, or be freed as soon as it is ready. */
struct flexps_ticket {
    struct fps_async_op op;
    GMutex lock;
    GCond changed;
    bool ready;
    GError *error;
};

/* Signals belong to the host program, so our threads block them all. */
GThread *fps_start_thread(const char *name, GThreadFunc body, void *data, GError **error)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    GThread *thread = g_thread_try_new(name, body, data, error);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (thread == NULL)
        fps_error_recode(error, FPS_FULL);
    return thread;
}

static GError *run_op(flexps_table *table, const struct fps_async_op *op)
{
    g_autoptr(GMutexLocker) locker =
        op->takes_send_lock ? g_mutex_locker_new(&table->send_lock) : NULL;
    GError *error = NULL;
    if (!op->perform(table, op, &error))
        g_prefix_error(&error, "table %s: ", table->name);
    return error;
}

static void finish(flexps_ticket *ticket, GError *error)
{
    g_mutex_lock(&ticket->lock);
    ticket->error = error;
    ticket->ready = true;
    g_cond_broadcast(&ticket->changed);
    g_mutex_unlock(&ticket->lock);
    g_atomic_rc_box_release(ticket);
}

static void *io_loop(void *data)
{
    flexps_table *table = data;
    g_mutex_lock(&table->lock);
    while (!table->closing || table->tickets.length > 0) {
        flexps_ticket *ticket = g_queue_pop_head(&table->tickets);
        if (ticket == NULL) {
            g_cond_wait(&table->changed, &table->lock);
            continue;
        }
        g_mutex_unlock(&table->lock);
        finish(ticket, run_op(table, &ticket->op));
        g_mutex_lock(&table->lock);
        table->finished++;
        g_cond_broadcast(&table->changed);
    }
    g_mutex_unlock(&table->lock);
    return NULL;
}

static flexps_status enqueue(flexps_table *table, struct fps_async_op op, flexps_ticket **ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    GError *error = NULL;
    if (table->io_thread == NULL &&
        (table->io_thread = fps_start_thread("flexps-io", io_loop, table, &error)) == NULL)
        return fps_status_from_error(table->name, error);
    *ticket = g_atomic_rc_box_new0(flexps_ticket);
    (*ticket)->op = op;
    g_queue_push_tail(&table->tickets, g_atomic_rc_box_acquire(*ticket));
    table->issued++;
    g_cond_broadcast(&table->changed);
    return FLEXPS_OK;
}

flexps_status fps_async_op_run(flexps_table *table, struct fps_async_op op, flexps_ticket **ticket)
{
    if (ticket != NULL)
        *ticket = NULL;
    flexps_status refusal = fps_check_handle(table);
    if (refusal != FLEXPS_OK || (refusal = fps_report_losses(table)) != FLEXPS_OK)
        return refusal;
    if (ticket != NULL)
        return enqueue(table, op, ticket);
    g_mutex_lock(&table->lock);
    for (uint64_t earlier = table->issued; table->finished < earlier;)
        g_cond_wait(&table->changed, &table->lock);
    g_mutex_unlock(&table->lock);
    return fps_status_from_error(NULL, run_op(table, &op));
}

int flexps_ready(flexps_ticket *ticket, double seconds)
{
    if (fps_check_handle(ticket) != FLEXPS_OK)
        return 1; /* waiting will say what is wrong */
    int64_t until_us =
        g_get_monotonic_time() + (int64_t)(seconds > 0 ? MIN(seconds, 1e9) * 1e6 : 0);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ticket->lock);
    while (!ticket->ready && g_cond_wait_until(&ticket->changed, &ticket->lock, until_us))
        ;
    return ticket->ready;
}

flexps_status flexps_wait(flexps_ticket *ticket)
{
    flexps_status refusal = fps_check_handle(ticket);
    if (refusal != FLEXPS_OK)
        return refusal;
    while (!flexps_ready(ticket, INFINITY))
        ;
    GError *error = ticket->error;
    g_atomic_rc_box_release(ticket);
    return fps_status_from_error(NULL, error);
}
