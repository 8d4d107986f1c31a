/* The optimizer's state moves as rows do, under a type and a width of its own. */
#include "proto/library/state.h"

#include "proto/library/library.h"

static bool move_state(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    struct flexps_spec shape = fps_state_shape(&table->spec);
    struct flexps_rows rows = {op->rows.keys, op->rows.first, op->rows.count, shape.width,
                               shape.type};
    if (!fps_check_rows(&table->spec, &op->rows, error))
        return false;
    if (op->pushed != NULL ? fps_push_rows(table, &rows, op->pushed, NULL, true, error)
                           : fps_pull_rows(table, &rows, op->pulled, false, error))
        return true;
    if (fps_error_status(*error) == FPS_INVALID)
        g_prefix_error(error, "a server refuses to move the optimizer's state; is it older? ");
    return false;
}

flexps_status fps_pull_state(flexps_table *table, const struct flexps_rows *rows, void *state)
{
    return fps_async_op_run(table, (struct fps_async_op){move_state, false, *rows, .pulled = state},
                            NULL);
}

flexps_status fps_assign_state(flexps_table *table, const struct flexps_rows *rows,
                               const void *state)
{
    return fps_async_op_run(table, (struct fps_async_op){move_state, true, *rows, .pushed = state},
                            NULL);
}
