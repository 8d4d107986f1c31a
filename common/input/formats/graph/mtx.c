/* The format `mtx`: a square Matrix Market matrix in coordinate form. Entry (i, j) is an arc
 * from i to j, and every row is a vertex. */
#include "common/input/formats/graph/arc_buffer.h"
#include "common/input/formats/mtx/matrix_market.h"

#include <inttypes.h>

static uint64_t max_vertices(void)
{
    return MIN(fps_max_declared_rows(), FPS_MAX_IDS);
}

static bool check_size(const struct fps_mtx_file *matrix, GError **error)
{
    if (!fps_mtx_file_check_square(matrix, "a graph", error))
        return false;
    return matrix->sizes[0] <= max_vertices() ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": %" PRIu64 " vertices are declared, and this machine's memory "
                    "can hold at most %" PRIu64,
                    matrix->name, matrix->size_line, matrix->sizes[0], max_vertices());
}

static bool on_entry(void *state, const struct fps_layout *layout, const struct fps_record *record,
                     GError **error)
{
    struct fps_arc_buffer *arcs = state;
    const struct fps_mtx_file *matrix = arcs->context;
    uint64_t indices[2];
    if (!fps_mtx_file_indices(matrix, record, indices, error))
        return false;
    struct fps_cell value = {record, 2, "value", NULL};
    float weight = 1;
    double number = 0;
    if (!matrix->pattern && (!fps_cell_real(value, layout, &number, error) ||
                             (arcs->weighted && !fps_cell_weight(value, number, &weight, error))))
        return false;
    uint32_t *arc = fps_arc_buffer_add(arcs, weight, error);
    if (arc == NULL)
        return false;
    arc[0] = (uint32_t)(indices[0] - 1);
    arc[1] = (uint32_t)(indices[1] - 1);
    return true;
}

static bool read_file(struct fps_graph_reader *ctx, size_t file, GError **error)
{
    struct fps_mtx_file matrix;
    if (!fps_mtx_file_open(&matrix, ctx->source, ctx->reader, file, error) ||
        !check_size(&matrix, error))
        return false;
    ctx->declared_vertices = MAX(ctx->declared_vertices, (uint32_t)matrix.sizes[0]);
    if (matrix.pattern == ctx->options->weighted)
        fps_reader_note(ctx->reader, "%s",
                        matrix.pattern ? "pattern entries have weight 1"
                                       : "values are ignored, since params.weighted is false");
    if (matrix.symmetric)
        fps_reader_decide(ctx->reader, "edges are undirected, since the matrix is symmetric");
    if (!fps_arc_buffers_begin_file(ctx, &matrix,
                                    matrix.symmetric || fps_graph_is_undirected(ctx, false), error))
        return false;
    struct fps_record_handler handler = {on_entry, fps_arc_buffer_end_block, ctx->arcs};
    return fps_mtx_file_read(&matrix, ctx->reader, &handler, error);
}

bool fps_mtx_read(struct fps_graph_reader *ctx, GError **error)
{
    for (size_t file = 0; file < fps_source_file_count(ctx->source); file++)
        if (!read_file(ctx, file, error))
            return false;
    return true;
}
