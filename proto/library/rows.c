/* The public calls that move rows. Their arguments are fully checked before anything is sent. */
#include "proto/library/internal.h"
#include "proto/library/library.h"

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
           fps_push_rows(table, op, (struct fps_chunk){0}, false, error);
}

static bool push_pull(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    const struct flexps_rows *rows = &op->rows;
    if (!check_call(table, rows, op->pulled, error) || !check_push(table, op, error))
        return false;
    return fps_push_rows(table, op, (struct fps_chunk){0}, false, error) &&
           (table->spec.sync != FLEXPS_BARRIER ||
            (fps_end_step(table, error) && fps_pull_rows(table, rows, op->pulled, true, error)));
}

static bool assign(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return check_values(table, op, error) &&
           fps_push_rows(table, op, (struct fps_chunk){0}, true, error);
}

static bool erase(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    return fps_check_rows(&table->spec, &op->rows, error) &&
           fps_push_rows(table, op, (struct fps_chunk){.encoding = FPS_REMOVAL}, true, error);
}

static bool assign_state(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    struct fps_chunk model = {.column = 1,
                              .more_columns = fps_sharding_columns(table->shardings.at) - 2};
    return fps_check_rows(&table->spec, &op->rows, error) &&
           fps_push_rows(table, op, model, true, error);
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

flexps_status flexps_erase(flexps_table *table, const struct flexps_rows *rows,
                           flexps_ticket **ticket)
{
    return move_rows(table, rows, (struct fps_async_op){erase, .takes_send_lock = true}, ticket);
}

flexps_status fps_assign_state(flexps_table *table, const struct flexps_rows *rows,
                               const void *state)
{
    return move_rows(table, rows, (struct fps_async_op){assign_state, true, .pushed = state}, NULL);
}
