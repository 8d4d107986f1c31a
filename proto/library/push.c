/* A push, applied exactly once. Each shard knows which pushes it has applied, also after it has
 * moved or been restored, so whatever is in doubt is simply sent again.
 *
 * Keys that take several messages are staged and then applied, so that a limit refuses all of them
 * or none, and the optimizer sees each key once. In barrier mode a handle keeps the pushes of its
 * step, and stages them anew if the table is reopened, so that the step has those of all clients.
 */
#include "proto/library/library.h"

enum {
    WITHDRAW_MS = 1000
};

/* With a NULL `error` it withdraws the push, on the servers that can be reached. */
static bool apply_or_withdraw(fps_transfer *transfer, const fps_routing *routing, GError **error)
{
    flexps_table *table = transfer->table;
    struct fps_apply apply = {routing->run, routing->map.version, table->sender,
                              transfer->head.sequence, .withdraw = error == NULL};
    struct fps_pending_call calls[FPS_MAX_SERVERS];
    for (size_t server = 0; server < routing->map.servers.count; server++)
        if (transfer->touched[server])
            calls[server] =
                fps_client_send(routing->clients[server], FPS_TABLE_APPLY, &apply,
                                error != NULL ? fps_reply_timeout_ms(table, routing) : WITHDRAW_MS);
    bool ok = true;
    for (size_t server = 0; server < routing->map.servers.count; server++) {
        struct fps_rows_reply reply = {0};
        if (!transfer->touched[server])
            continue;
        if (!fps_client_receive(&calls[server], &reply, ok ? error : NULL))
            ok = false;
        else if (error != NULL)
            fps_note_push(table, reply.round + 1);
        fps_chunks_clear(&reply.chunks);
    }
    return ok;
}

/* What was staged in an earlier run is gone, and in this one may have moved. */
static void follow(fps_transfer *transfer, const fps_routing *routing)
{
    bool is_new_run = transfer->run != 0 && transfer->run != routing->run;
    if (is_new_run && transfer->head.mode == FPS_AWAIT_SENDER)
        fps_transfer_clear(transfer);
    if (is_new_run && transfer->head.mode == FPS_AWAIT_ROUND)
        fps_list_clear(transfer->outbox.done);
    if (is_new_run || (transfer->run != 0 && transfer->map_version != routing->map.version))
        memset(transfer->touched, true, sizeof transfer->touched);
    transfer->run = routing->run;
    transfer->map_version = routing->map.version;
}

/* Sent in one message to each, a push could be applied by one server and refused by another. */
static void stage_if_spread(fps_transfer *transfer, const fps_routing *routing)
{
    if (!transfer->is_one_message || routing->map.servers.count == 1)
        return;
    fps_transfer_clear(transfer);
    transfer->is_one_message = false;
    transfer->head.mode = FPS_AWAIT_SENDER;
    transfer->pulled = NULL;
}

static bool deliver(fps_transfer *transfer, GError **error)
{
    flexps_table *table = transfer->table;
    fps_recovery recovery = {.has_send_lock = true};
    for (;;) {
        g_autoptr(fps_routing) routing = fps_table_routing(table);
        follow(transfer, routing);
        stage_if_spread(transfer, routing);
        if (fps_transfer_run(transfer, routing, error) &&
            (transfer->head.mode != FPS_AWAIT_SENDER ||
             apply_or_withdraw(transfer, routing, error)))
            return true;
        recovery.until_us = transfer->progressed ? 0 : recovery.until_us;
        if (fps_recover(table, routing, &recovery, error))
            continue;
        if (transfer->head.mode != FPS_APPLY_NOW && fps_error_status(*error) != FPS_UNREACHABLE)
            apply_or_withdraw(transfer, routing, NULL);
        return false;
    }
}

static void choose_mode(fps_transfer *transfer)
{
    flexps_table *table = transfer->table;
    bool may_be_refused =
        table->spec.rows == 0 && transfer->pushed != NULL && transfer->rows.count > 1;
    if (table->spec.sync == FLEXPS_BARRIER && !transfer->head.assign)
        transfer->head.mode = FPS_AWAIT_ROUND;
    else if (transfer->rows.keys != NULL &&
             transfer->rows.count > fps_transfer_batch_rows(transfer))
        transfer->head.mode = FPS_AWAIT_SENDER;
    else
        transfer->is_one_message = may_be_refused;
}

static void free_transfer(void *transfer)
{
    fps_transfer_clear(transfer);
    g_free(transfer);
}

bool fps_push_rows(flexps_table *table, const struct fps_async_op *op, struct fps_chunk model,
                   bool assign, GError **error)
{
    if (op->rows.count == 0)
        return true;
    fps_transfer *transfer = g_new(fps_transfer, 1);
    *transfer = (fps_transfer){table, op->rows, op->pushed, .model = model,
                               .head = {table->sender, ++table->sequence, .assign = assign,
                                        .learning_rate = table->learning_rate}};
    choose_mode(transfer);
    transfer->pulled = transfer->head.mode == FPS_APPLY_NOW ? op->pulled : NULL;
    bool ok = deliver(transfer, error);
    uint64_t mode = transfer->head.mode;
    if (ok && mode == FPS_AWAIT_ROUND)
        *fps_list_add(table->step_pushes) = transfer;
    else
        free_transfer(transfer);
    return ok && (mode != FPS_AWAIT_SENDER || op->pulled == NULL ||
                  fps_pull_rows(table, &op->rows, op->pulled, true, error));
}

bool fps_restage_step(flexps_table *table, uint64_t run, GError **error)
{
    FPS_EACH (transfer, table->step_pushes)
        if ((*transfer)->run != run && !deliver(*transfer, error)) {
            (*transfer)->run = 1; /* which is no run, so that it is staged again in full */
            return false;
        }
    return true;
}

void fps_forget_step(flexps_table *table)
{
    FPS_EACH (transfer, table->step_pushes)
        free_transfer(*transfer);
    fps_list_clear(table->step_pushes);
}
