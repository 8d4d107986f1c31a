/* The format `mtx`: a square Matrix Market matrix in coordinate form. Entry (i, j) is an arc
 * from i to j, and every row is a vertex. */
#include "common/input/arcs.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    /* What the client needs for one vertex: its id, its place in units and its result. */
    BYTES_PER_VERTEX = 64
};

#define BANNER "%%MatrixMarket matrix coordinate real general"

static const char *const comments[] = {"%", "#", NULL};

struct matrix {
    const char *name; /* of the part */
    bool pattern, symmetric;
    uint64_t size, entries;
    uint64_t size_line;
};

static bool says(const struct fps_record *record, size_t column, const char *word)
{
    struct fps_field field = fps_record_field(record, column);
    return field.size == strlen(word) && g_ascii_strncasecmp(field.text, word, field.size) == 0;
}

static bool refuse_word(const struct matrix *matrix, const struct fps_record *banner, size_t column,
                        const char *expected, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": expected %s, not \"%s\"", matrix->name,
                    banner->line, expected, fps_field_show(fps_record_field(banner, column)).text);
}

static bool read_banner(struct matrix *matrix, const struct fps_block *head, GError **error)
{
    g_auto(fps_cursor) cursor;
    fps_cursor_start(&cursor, &(struct fps_dialect){" ", (const char *const[]){NULL}}, head);
    if (!fps_cursor_next(&cursor))
        return fps_fail(error, FPS_INVALID, "%s: no records", matrix->name);
    const struct fps_record *banner = &cursor.record;
    if (!says(banner, 0, "%%MatrixMarket") && !says(banner, 0, "%MatrixMarket"))
        return refuse_word(matrix, banner, 0, "a first line such as \"" BANNER "\"", error);
    if (!says(banner, 1, "matrix"))
        return refuse_word(matrix, banner, 1, "\"matrix\"", error);
    if (!says(banner, 2, "coordinate"))
        return refuse_word(matrix, banner, 2, "a sparse matrix (\"coordinate\")", error);
    matrix->pattern = says(banner, 3, "pattern");
    if (!matrix->pattern && !says(banner, 3, "real") && !says(banner, 3, "double") &&
        !says(banner, 3, "integer"))
        return refuse_word(matrix, banner, 3, "\"pattern\", \"real\" or \"integer\"", error);
    matrix->symmetric = says(banner, 4, "symmetric");
    return matrix->symmetric || says(banner, 4, "general") ||
           refuse_word(matrix, banner, 4, "\"general\" or \"symmetric\"", error);
}

static uint64_t most_vertices(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return MIN(memory / BYTES_PER_VERTEX, FPS_MOST_IDS);
}

static bool read_size(struct matrix *matrix, const struct fps_record *record, GError **error)
{
    uint64_t columns = 0;
    if (record->count != 3 || !fps_field_count(record->fields[0], &matrix->size) ||
        !fps_field_count(record->fields[1], &columns) ||
        !fps_field_count(record->fields[2], &matrix->entries))
        return fps_fail(error, FPS_INVALID, "\"%s\" is not the counts of rows, columns and entries",
                        fps_record_show(record).text);
    if (matrix->size != columns)
        return fps_fail(error, FPS_INVALID,
                        "a graph needs a square matrix, not %" PRIu64 " by %" PRIu64, matrix->size,
                        columns);
    if (matrix->size > most_vertices())
        return fps_fail(error, FPS_INVALID,
                        "%" PRIu64 " vertices are declared, and this machine's memory can hold at "
                        "most %" PRIu64,
                        matrix->size, most_vertices());
    return true;
}

/* Reads up to the first entry, which layout->start then points at. */
static bool read_preamble(struct matrix *matrix, fps_lines *lines, struct fps_layout *layout,
                          GError **error)
{
    for (bool whole = false; !whole;) {
        struct fps_block head;
        if (!fps_lines_peek(lines, &head, &whole, error))
            return false;
        if ((head.end > head.start || whole) && !read_banner(matrix, &head, error))
            return false;
        g_auto(fps_cursor) cursor;
        fps_cursor_start(&cursor, &layout->dialect, &head);
        if (fps_cursor_next(&cursor)) {
            layout->start = cursor.at;
            matrix->size_line = cursor.record.line;
            return read_size(matrix, &cursor.record, error) ||
                   fps_fail_within(error, "%s:%" PRIu64 ": ", matrix->name, matrix->size_line);
        }
    }
    return fps_fail(error, FPS_INVALID, "%s: the counts of rows, columns and entries are missing",
                    matrix->name);
}

static bool read_index(const struct matrix *matrix, struct fps_cell cell, uint32_t *vertex,
                       GError **error)
{
    uint64_t index = 0;
    if (fps_field_count(fps_cell_field(cell), &index) && index >= 1 && index <= matrix->size) {
        *vertex = (uint32_t)(index - 1);
        return true;
    }
    g_autofree char *cause = g_strdup_printf("is not an index from 1 to %" PRIu64, matrix->size);
    return fps_cell_fail(cell, cause, error);
}

static bool take_entry(void *state, const struct fps_layout *layout,
                       const struct fps_record *record, GError **error)
{
    struct fps_arcs *arcs = state;
    const struct matrix *matrix = arcs->context;
    uint32_t row = 0, column = 0;
    if (!read_index(matrix, (struct fps_cell){record, 0, "row index", NULL}, &row, error) ||
        !read_index(matrix, (struct fps_cell){record, 1, "column index", NULL}, &column, error))
        return false;
    struct fps_cell value = {record, 2, "value", NULL};
    float weight = 1;
    double unused = 0;
    if (!matrix->pattern && !(arcs->weighted ? fps_cell_weight(value, layout, &weight, error)
                                             : fps_cell_real(value, layout, &unused, error)))
        return false;
    uint32_t *arc = fps_arcs_add(arcs, weight, error);
    if (arc == NULL)
        return false;
    arc[0] = row;
    arc[1] = column;
    return true;
}

static bool read_part(struct fps_graph_reading *reading, size_t part, GError **error)
{
    struct matrix matrix = {.name = fps_source_part(reading->source, part)->name};
    struct fps_layout layout = {.dialect = {" ", comments}, .most_fields = SIZE_MAX};
    fps_lines *lines = fps_reader_open(reading->reader, part, error);
    if (lines == NULL || !read_preamble(&matrix, lines, &layout, error))
        return false;
    reading->declared_vertices = MAX(reading->declared_vertices, (uint32_t)matrix.size);
    fps_reader_note(reading->reader, "a %s matrix%s", matrix.symmetric ? "symmetric" : "general",
                    matrix.symmetric ? ": entries off the diagonal are mirrored" : "");
    if (matrix.pattern == reading->options->weighted)
        fps_reader_note(reading->reader, "%s",
                        matrix.pattern ? "pattern entries have weight 1"
                                       : "values are ignored, since params.weighted is false");
    for (unsigned thread = 0; thread < reading->threads; thread++) {
        struct fps_arcs *arcs = reading->arcs[thread];
        if (!fps_arcs_flush(arcs, error))
            return false;
        arcs->context = &matrix;
        arcs->mirrored = matrix.symmetric || reading->options->undirected;
    }
    struct fps_taker taker = {take_entry, fps_arcs_end_block, reading->arcs, NULL};
    uint64_t count = 0;
    if (!fps_reader_read_rest(reading->reader, &layout, &taker, &count, error))
        return false;
    return count == matrix.entries ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the header declares %" PRIu64 " entries, but the file has "
                    "%" PRIu64,
                    matrix.name, matrix.size_line, matrix.entries, count);
}

bool fps_mtx_read(struct fps_graph_reading *reading, GError **error)
{
    static const char *const refused[] = {"header",  "separator", "comment",
                                          "missing", "columns",   NULL};
    if (!fps_input_refuse(fps_source_input(reading->source), refused,
                          "Matrix Market has a fixed layout", error))
        return false;
    for (size_t part = 0; part < fps_source_part_count(reading->source); part++)
        if (!read_part(reading, part, error))
            return false;
    return true;
}
