#include "ctl/stream/edge_state.h"

GBytes *fps_edge_copy_rows(const fps_edge *edge, size_t count)
{
    struct fps_samples rows = edge->model.recent.rows;
    rows.count -= (size_t)(fps_samples_at(rows, rows.count - 1)->number - edge->last_ready_row);
    rows = fps_samples_last(rows, count);
    return g_bytes_new(rows.cells, fps_samples_bytes(rows));
}
