/* The format `adjacency`: on each line a vertex, and then those that it links to. */
#include "common/input/formats/graph/arc_buffer.h"
#include "common/input/formats/graph/declarations.h"
#include "common/input/formats/graph/id_lists.h"

enum {
    MIN_NUMBERED_LINES = 8,
    MAX_LINES_OF_WORDS = 2, /* one above the lists, and one below */
};

static const char *const vertex_names[] = {"vertex", "node", "id", "source", "src", "from", NULL};
static const char *const neighbour_names[] = {
    "neighbors", "neighbours", "neighbor", "neighbour", "adjacent", "adjacency", "targets",
    "target",    "links",      "outlinks", "dst",       "to",       NULL};

/* As in "1<tab>2,3,4" or "1 [2, 3]", which has a second separator that was not split at. */
static bool is_unsplit_list(struct fps_field id)
{
    uint32_t plain = 0;
    if (fps_field_digits(id, &plain))
        return false;
    bool marked = false;
    for (size_t i = 0; i < id.size; i++) {
        if (g_ascii_isdigit(id.text[i]))
            continue;
        if (strchr(",;| \t[]{}()", id.text[i]) == NULL)
            return false;
        marked = true;
    }
    return marked;
}

static bool check_id(const struct fps_arc_buffer *arcs, struct fps_cell cell, GError **error)
{
    struct fps_field id;
    if (!fps_cell_id(cell, &id, error))
        return false;
    return arcs->input->separator != NULL || !is_unsplit_list(id) ||
           fps_cell_fail(cell,
                         "looks like a list; use one separator throughout, or set input.separator "
                         "if it is an id",
                         error);
}

/* "7: 1 2" and "7 : 1 2" are common spellings. Gives the column of the first neighbour. */
static size_t strip_colon(const struct fps_record *record, struct fps_field *vertex)
{
    *vertex = record->fields[0];
    if (fps_field_equal(fps_record_field(record, 1), (struct fps_field){":", 1}))
        return 2;
    if (vertex->size > 1 &&
        memchr(vertex->text, ':', vertex->size) == vertex->text + vertex->size - 1)
        vertex->size--;
    return 1;
}

static bool is_mostly_numbers(const struct fps_record *record)
{
    struct fps_field vertex;
    size_t first = strip_colon(record, &vertex), count = 1, numbers = fps_field_is_integer(vertex);
    for (size_t column = first; column < record->count && 2 * numbers <= record->count; column++) {
        count += record->fields[column].size > 0;
        numbers += fps_field_is_integer(record->fields[column]);
    }
    return 2 * numbers > count;
}

/* Whether the vertices are numbered, so that a line of words is a footer and no list. */
static bool has_numbered_vertices(const fps_head *head)
{
    size_t numbered = 0;
    FPS_EACH (record, head->sample.records)
        numbered += is_mostly_numbers(record);
    return head->input->separator == NULL && head->input->missing == NULL &&
           numbered >= MIN_NUMBERED_LINES &&
           head->sample.records.count - numbered <= MAX_LINES_OF_WORDS;
}

static bool on_list(void *state, G_GNUC_UNUSED const struct fps_layout *layout,
                    const struct fps_record *record, GError **error)
{
    struct fps_arc_buffer *arcs = state;
    if (!check_id(arcs, (struct fps_cell){record, 0, "vertex", arcs->input->missing}, error))
        return false;
    struct fps_field vertex;
    size_t first = strip_colon(record, &vertex);
    struct fps_cell cell = {record, first, "neighbour", arcs->input->missing};
    for (; cell.column < record->count; cell.column++)
        if (!fps_cell_is_empty(cell) && !check_id(arcs, cell, error))
            return false;
    const bool *is_numbered = arcs->context;
    if (*is_numbered && !is_mostly_numbers(record))
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" has words, and other lines have numbers; remove it, or set "
                        "input.separator if they are ids",
                        fps_record_excerpt(record).text);

    /* A vertex exists even if it has no arcs. */
    fps_lookups_add(&arcs->lookups, vertex, &arcs->lookups.discarded);
    for (cell.column = first; cell.column < record->count; cell.column++)
        if (!fps_cell_is_empty(cell) &&
            !fps_arc_buffer_add_ids(arcs, vertex, fps_cell_field(cell), 1, error))
            return false;
    return true;
}

static bool read_file(struct fps_graph_reader *ctx, size_t file, bool *is_declared, GError **error)
{
    static const struct fps_format_spec spec = {
        .roles = {{.key = "vertex", .names = vertex_names},
                  {.key = "neighbour", .names = neighbour_names}},
        .role_count = 2,
        .needs_two_columns = true,
        .is_ragged = true,
        .shares_ids = true,
    };
    g_auto(fps_head) head = {.spec = &spec};
    if (!fps_reader_open_head(ctx->reader, file, &head, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (head.keys != NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s: adjacency lists are not read from JSON Lines; write one edge on each "
                        "line, and leave input.format out",
                        head.name);
    if (!fps_graph_check_no_lists(&head, 0, 1, error))
        return fps_head_fail_at(&head, error);
    fps_reader_decide(ctx->reader, "%s: a vertex and its neighbours on each line",
                      head.names != NULL ? "a header" : "no header");
    *is_declared |= fps_graph_declarations_of(&head.preamble).is_undirected;
    head.layout.min_fields = 0;
    head.layout.max_fields = SIZE_MAX;
    struct fps_record_handler handler = {on_list, fps_arc_buffer_end_block, ctx->arcs};
    uint64_t count = 0;
    bool is_numbered = has_numbered_vertices(&head);
    return fps_arc_buffers_begin_file(ctx, &is_numbered, fps_graph_is_undirected(ctx, *is_declared),
                                      error) &&
           fps_reader_read_rest(ctx->reader, &head.layout, &handler, &count, error);
}

bool fps_adjacency_read(struct fps_graph_reader *ctx, GError **error)
{
    if (ctx->options->weighted)
        return fps_fail(error, FPS_INVALID,
                        "params.weighted: does not apply, because adjacency lists have no weights");
    bool is_declared = false;
    bool ok = fps_input_refuse(fps_source_input(ctx->source), FPS_WORDS("columns"),
                               "an adjacency list has no columns", error);
    for (size_t file = 0; ok && file < fps_source_file_count(ctx->source); file++)
        ok = read_file(ctx, file, &is_declared, error);
    return ok;
}
