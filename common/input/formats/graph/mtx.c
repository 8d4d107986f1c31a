/* The format `mtx`: a square Matrix Market matrix in coordinate form. Entry (i, j) is an arc
 * from i to j, and every row is a vertex. */
#include "common/input/formats/graph/arc_buffer.h"
#include "common/input/formats/mtx/matrix_market.h"

#include <inttypes.h>

static uint64_t most_vertices(void)
{
    return MIN(fps_max_declared_rows(), FPS_MAX_IDS);
}

static bool check_size(const struct fps_mtx_file *matrix, GError **error)
{
    if (!fps_mtx_file_check_square(matrix, "a graph", error))
        return false;
    return matrix->sizes[0] <= most_vertices() ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": %" PRIu64 " vertices are declared, and this machine's memory "
                    "can hold at most %" PRIu64,
                    matrix->name, matrix->size_line, matrix->sizes[0], most_vertices());
}

static bool take_entry(void *state, const struct fps_layout *layout,
                       const struct fps_record *record, GError **error)
{
    struct fps_arc_buffer *arcs = state;
    const struct fps_mtx_file *matrix = arcs->context;
    uint64_t indices[2];
    if (!fps_mtx_file_indices(matrix, record, indices, error))
        return false;
    struct fps_cell value = {record, 2, "value", NULL};
    float weight = 1;
    double unused = 0;
    if (!matrix->pattern && !(arcs->weighted ? fps_cell_weight(value, layout, &weight, error)
                                             : fps_cell_real(value, layout, &unused, error)))
        return false;
    uint32_t *arc = fps_arc_buffer_add(arcs, weight, error);
    if (arc == NULL)
        return false;
    arc[0] = (uint32_t)(indices[0] - 1);
    arc[1] = (uint32_t)(indices[1] - 1);
    return true;
}

static bool read_part(struct fps_graph_reader *reading, size_t part, GError **error)
{
    struct fps_mtx_file matrix;
    if (!fps_mtx_file_open(&matrix, reading->source, reading->reader, part, error) ||
        !check_size(&matrix, error))
        return false;
    reading->declared_vertices = MAX(reading->declared_vertices, (uint32_t)matrix.sizes[0]);
    if (matrix.pattern == reading->options->weighted)
        fps_reader_note(reading->reader, "%s",
                        matrix.pattern ? "pattern entries have weight 1"
                                       : "values are ignored, since params.weighted is false");
    for (unsigned thread = 0; thread < reading->threads; thread++) {
        struct fps_arc_buffer *arcs = reading->arcs[thread];
        if (!fps_arc_buffer_flush(arcs, error))
            return false;
        arcs->context = &matrix;
        arcs->both_directions = matrix.symmetric || reading->options->undirected;
    }
    struct fps_record_handler handler = {take_entry, fps_arc_buffer_end_block, reading->arcs, NULL};
    return fps_mtx_file_read(&matrix, reading->reader, &handler, error);
}

bool fps_mtx_read(struct fps_graph_reader *reading, GError **error)
{
    for (size_t part = 0; part < fps_source_file_count(reading->source); part++)
        if (!read_part(reading, part, error))
            return false;
    return true;
}
