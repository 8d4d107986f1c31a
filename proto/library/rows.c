/* The public calls that move rows. Their arguments are fully checked before anything is sent. */
#include "proto/library/library.h"

#include <stdlib.h>

static bool check_call(const flexps_table *table, const struct flexps_rows *rows,
                       const void *values, GError **error)
{
    return fps_check_rows(&table->spec, rows, error) &&
           (values != NULL || rows->count == 0 ||
            fps_fail(error, FPS_INVALID, "the values are NULL"));
}

static bool pull(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return check_call(table, &op->rows, op->pulled, error) &&
           fps_pull_rows(table, &op->rows, op->pulled, false, error);
}

static bool check_values(const flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return check_call(table, &op->rows, op->pushed, error) &&
           fps_check_values(&op->rows, op->pushed, error);
}

static bool check_push(const flexps_table *table, const struct fps_async_op *op, GError **error)
{
    if (table->spec.sync == FLEXPS_BARRIER && !table->member.joined)
        return fps_fail(error, FPS_INVALID, "in barrier mode, a client joins before it pushes");
    if (table->compressor.method == FLEXPS_TOPK && op->rows.keys != NULL)
        return fps_fail(error, FPS_INVALID, "top-k compression takes ranges, and not keys");
    return (table->spec.sync != FLEXPS_BARRIER || fps_check_no_wait(table, error)) &&
           check_values(table, op, error);
}

static bool push(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return check_push(table, op, error) &&
           fps_push_rows(table, &op->rows, op->pushed, NULL, false, error);
}

static bool push_pull(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    const struct flexps_rows *rows = &op->rows;
    if (!check_call(table, rows, op->pulled, error) || !check_push(table, op, error))
        return false;
    if (table->spec.sync != FLEXPS_BARRIER)
        return fps_push_rows(table, rows, op->pushed, op->pulled, false, error);
    return fps_push_rows(table, rows, op->pushed, NULL, false, error) &&
           fps_end_step(table, error) && fps_pull_rows(table, rows, op->pulled, true, error);
}

static bool assign(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return check_values(table, op, error) &&
           fps_push_rows(table, &op->rows, op->pushed, NULL, true, error);
}

static flexps_status move_rows(flexps_table *table, const struct flexps_rows *rows,
                               struct fps_async_op op, flexps_ticket **ticket)
{
    if (rows != NULL)
        op.rows = *rows;
    return fps_async_op_run(rows != NULL ? table : NULL, op, ticket);
}

flexps_status flexps_pull(flexps_table *table, const struct flexps_rows *rows, void *values,
                          flexps_ticket **ticket)
{
    return move_rows(table, rows, (struct fps_async_op){pull, .pulled = values}, ticket);
}

flexps_status flexps_push(flexps_table *table, const struct flexps_rows *rows, const void *values,
                          flexps_ticket **ticket)
{
    return move_rows(table, rows, (struct fps_async_op){push, true, .pushed = values}, ticket);
}

flexps_status flexps_push_pull(flexps_table *table, const struct flexps_rows *rows,
                               const void *pushed, void *pulled, flexps_ticket **ticket)
{
    return move_rows(table, rows,
                     (struct fps_async_op){push_pull, true, .pushed = pushed, .pulled = pulled},
                     ticket);
}

flexps_status flexps_assign(flexps_table *table, const struct flexps_rows *rows, const void *values,
                            flexps_ticket **ticket)
{
    return move_rows(table, rows, (struct fps_async_op){assign, true, .pushed = values}, ticket);
}

struct key_list {
    uint64_t *at;
    size_t count, capacity;
};

static bool append_keys(struct key_list *list, GBytes *keys, GError **error)
{
    size_t count = g_bytes_get_size(keys) / sizeof *list->at;
    if (list->count + count >= list->capacity) {
        list->capacity = 2 * (list->count + count) + 1;
        uint64_t *grown = reallocarray(list->at, list->capacity, sizeof *grown);
        if (grown == NULL)
            return fps_fail(error, FPS_FULL, "no memory for %zu keys", list->capacity);
        list->at = grown;
    }
    if (count > 0)
        memcpy(list->at + list->count, g_bytes_get_data(keys, NULL), count * sizeof *list->at);
    list->count += count;
    return true;
}

static bool list_keys(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    struct key_list *list = op->pulled;
    g_auto(fps_recovery) recovery = {.has_send_lock = true};
    for (size_t server = 0, first = 0;;) {
        g_autoptr(fps_routing) routing = fps_table_routing(table);
        if (server == routing->partitioner.servers)
            return true;
        struct fps_rows_reply reply = {0};
        if (!fps_client_call(routing->clients[server], FPS_ROWS_KEYS,
                             &(struct fps_rows_call){routing->run, .first = list->count - first},
                             &reply, fps_reply_timeout_ms(table, routing), error)) {
            if (!fps_recover(table, routing, &recovery, error))
                return false;
            if (recovery.moved)
                server = first = list->count = 0;
            continue;
        }
        recovery.until_us = 0;
        bool ok = append_keys(list, reply.keys, error), last = g_bytes_get_size(reply.keys) == 0;
        fps_wire_clear(&fps_rows_reply_schema, &reply);
        if (!ok)
            return false;
        server += last;
        first = last ? list->count : first;
    }
}

flexps_status flexps_keys(flexps_table *table, uint64_t **keys, uint64_t *count)
{
    struct key_list list = {0};
    flexps_status status =
        fps_async_op_run(keys != NULL && count != NULL ? table : NULL,
                         (struct fps_async_op){list_keys, true, .pulled = &list}, NULL);
    if (status != FLEXPS_OK || keys == NULL || count == NULL) {
        free(list.at);
        return status;
    }
    *keys = list.at;
    *count = list.count;
    return FLEXPS_OK;
}
