/* A push, applied exactly once despite retries.
 *
 * Keys that take several messages are staged and then committed, so that a limit refuses all of
 * them or none, and the optimizer sees each key once. If the table moves meanwhile, the
 * checkpoint's receipts say which parts it has, and the others form a new push. */
#include "proto/library/library.h"

enum {
    ABORT_MS = 1000
};

static bool waits_for_round(const flexps_table *table, bool assign)
{
    return table->spec.sync == FLEXPS_BARRIER && !assign;
}

static bool needs_commit(const flexps_table *table, const struct flexps_rows *rows)
{
    struct fps_partitioner partitioner = table->routing->partitioner;
    return rows->keys != NULL &&
           (rows->count > fps_batch_rows(&table->spec, partitioner.servers) ||
            (partitioner.sparse && partitioner.servers > 1 && rows->count > 1));
}

/* Commits the staged push. With a NULL `error` it aborts the push instead, on the servers that can
 * be reached. */
static bool commit_or_abort(fps_transfer *transfer, GError **error)
{
    flexps_table *table = transfer->table;
    const fps_routing *routing = transfer->routing;
    struct fps_pending_call calls[FPS_MAX_SERVERS];
    for (size_t server = 0; server < routing->partitioner.servers; server++) {
        struct fps_push_commit commit = {routing->run, table->sender, transfer->common.sequence,
                                         error != NULL ? transfer->parts[server] : 0};
        if (transfer->touched[server])
            calls[server] =
                fps_client_send(routing->clients[server], FPS_ROWS_COMMIT, &commit,
                                error != NULL ? fps_reply_timeout_ms(table, routing) : ABORT_MS);
    }
    bool ok = true;
    for (size_t server = 0; server < routing->partitioner.servers; server++) {
        if (!transfer->touched[server])
            continue;
        if (!fps_client_receive(&calls[server], NULL, ok ? error : NULL))
            ok = false;
        else if (error != NULL)
            table->unflushed[server] = (struct fps_unflushed){transfer->common.sequence, 1,
                                                              table->unflushed[server].staged};
    }
    return ok;
}

static bool has_part(const fps_transfer *transfer, const struct fps_table_description *description,
                     size_t server, uint64_t part)
{
    FPS_EACH (receipt, description->receipts)
        if (receipt->server == server && receipt->sequence == transfer->common.sequence)
            return fps_receipt_has(receipt, part);
    return false;
}

static bool resend_range(const fps_transfer *transfer,
                         const struct fps_table_description *description, GError **error)
{
    struct fps_partitioner partitioner = transfer->routing->partitioner;
    struct flexps_rows rows = transfer->rows, rest = rows;
    size_t row_bytes = fps_bytes_per_row(&transfer->rows);
    uint64_t end = rows.first + rows.count;
    for (uint64_t first = rows.first, part = 0, next; rest.first < end; first = next, part++) {
        next = MIN(((first >> partitioner.shift) + 1) << partitioner.shift, end);
        if (first < end &&
            !has_part(transfer, description, fps_partitioner_owner(partitioner, first), part))
            continue;
        rest.count = first - rest.first;
        if (!fps_push_rows(transfer->table, &rest,
                           transfer->pushed + (rest.first - rows.first) * row_bytes, NULL,
                           transfer->common.assign, error))
            return false;
        rest.first = next;
    }
    return true;
}

static bool resend_keys(const fps_transfer *transfer,
                        const struct fps_table_description *description, GError **error)
{
    struct fps_partitioner partitioner = transfer->routing->partitioner;
    struct flexps_rows rest = transfer->rows;
    bool has[FPS_MAX_SERVERS], any = false;
    for (size_t server = 0; server < partitioner.servers; server++)
        any |= has[server] = has_part(transfer, description, server, 0);
    if (!any)
        return fps_push_rows(transfer->table, &rest, transfer->pushed, NULL,
                             transfer->common.assign, error);
    size_t row_bytes = fps_bytes_per_row(&transfer->rows);
    g_autofree uint64_t *keys = g_try_new(uint64_t, rest.count);
    g_autofree char *values = g_try_malloc_n(rest.count, row_bytes);
    if (keys == NULL || values == NULL)
        return fps_fail(error, FPS_DATA_LOST,
                        "the table moved during a push, and there is no memory to send the rest");
    rest = (struct flexps_rows){keys, 0, 0, rest.width, rest.type};
    for (size_t i = 0; i < transfer->rows.count; i++) {
        keys[rest.count] = fps_key_at(transfer->rows.keys, i);
        if (!has[fps_partitioner_owner(partitioner, keys[rest.count])])
            memcpy(values + rest.count++ * row_bytes, transfer->pushed + i * row_bytes, row_bytes);
    }
    return fps_push_rows(transfer->table, &rest, values, NULL, transfer->common.assign, error);
}

static void record_staged(const fps_transfer *transfer)
{
    flexps_table *table = transfer->table;
    *fps_list_add(table->step_pushes) = transfer->common.sequence;
    for (size_t server = 0; server < transfer->routing->partitioner.servers; server++)
        if (transfer->touched[server])
            table->unflushed[server].staged = transfer->common.sequence;
}

bool fps_push_rows(flexps_table *table, const struct flexps_rows *rows, const void *pushed,
                   void *pulled, bool assign, GError **error)
{
    if (rows->count == 0)
        return true;
    bool for_round = waits_for_round(table, assign), stage = for_round || needs_commit(table, rows);
    g_auto(fps_transfer) transfer = {table, fps_table_routing(table), *rows, pushed,
                                     .pulled = stage ? NULL : pulled};
    transfer.common = (struct fps_rows_call){transfer.routing->run,
                                             rows->type,
                                             rows->width,
                                             .sender = table->sender,
                                             .sequence = ++table->sequence,
                                             .assign = assign,
                                             .stage = stage,
                                             .clock = table->member.clocks,
                                             .pull = transfer.pulled != NULL,
                                             .learning_rate = table->learning_rate};
    g_auto(fps_recovery) recovery = {.has_send_lock = true};
    while (!recovery.moved && !(fps_transfer_run(&transfer, error) &&
                                (!stage || for_round || commit_or_abort(&transfer, error)))) {
        if (transfer.progressed)
            recovery.until_us = 0;
        if (fps_recover(table, transfer.routing, &recovery, error))
            continue;
        if (stage && !recovery.moved && fps_error_status(*error) != FPS_UNREACHABLE)
            commit_or_abort(&transfer, NULL);
        return false;
    }
    if (recovery.moved &&
        !(rows->keys != NULL ? resend_keys : resend_range)(&transfer, &recovery.description, error))
        return false;
    if (for_round && !recovery.moved)
        record_staged(&transfer);
    return pulled == NULL || (transfer.pulled != NULL && !recovery.moved) ||
           fps_pull_rows(table, rows, pulled, true, error);
}
