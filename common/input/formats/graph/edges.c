/* The format `edges`: a source, a target and perhaps a weight on each line. */
#include "common/input/formats/graph/arc_buffer.h"

enum {
    SOURCE,
    TARGET,
    WEIGHT
};

static const char *const source_names[] = {"source", "src", "from", NULL};
static const char *const target_names[] = {"target", "dst", "dest", "destination",
                                           "tgt",    "trg", "to",   NULL};
static const char *const weight_names[] = {"weight", "weights", NULL};

static const char *const source_hints[] = {"u",      "node1",    "id1",    "vertex1",
                                           "user1",  "nodea",    "origin", "start",
                                           "sender", "follower", "citing", NULL};
static const char *const target_hints[] = {"v",        "node2", "id2",      "vertex2",   "user2",
                                           "nodeb",    "end",   "receiver", "recipient", "followee",
                                           "followed", "cited", NULL};
static const char *const weight_hints[] = {"w", "wt", "value", "count", "strength", NULL};

static bool on_edge(void *state, const struct fps_layout *layout, const struct fps_record *record,
                    GError **error)
{
    struct fps_arc_buffer *arcs = state;
    char *const *missing = arcs->input->missing;
    const size_t *columns = layout->columns;
    struct fps_field source, target;
    float weight = 1;
    if (!fps_cell_id((struct fps_cell){record, columns[SOURCE], "source", missing}, &source,
                     error) ||
        !fps_cell_id((struct fps_cell){record, columns[TARGET], "target", missing}, &target, error))
        return false;
    if (arcs->weighted &&
        !fps_cell_weight((struct fps_cell){record, columns[WEIGHT], "weight", missing}, layout,
                         &weight, error))
        return false;
    return fps_arc_buffer_add_ids(arcs, source, target, weight, error);
}

/* Reads a numeric id at `at`. Returns what follows it, or NULL if there is none. */
static inline const char *parse_numeric_id(const char *at, uint32_t *temp_id)
{
    uint64_t word = fps_load64(at);
    uint64_t others = fps_word_non_digits(word);
    size_t size = others != 0 ? (unsigned)__builtin_ctzll(others) / 8 : sizeof word;
    if (size == 0)
        return NULL;
    *temp_id = fps_word_value(word, size);
    return fps_is_numeric_id(at, size, *temp_id) ? at + size : NULL;
}

/* The fast path. The largest graphs are two small numbers a line, and are read twice as fast
 * without the tokenizer. */
static void parse_edges_fast(void *state, const struct fps_layout *layout,
                             struct fps_text_block *text)
{
    struct fps_arc_buffer *arcs = state;
    if (arcs->next == arcs->end)
        return;
    char separator = layout->dialect.separator[0];
    uint32_t *arc = arcs->next;
    const char *line = text->start;
    for (; arc != arcs->end && line < text->end; arc += 2) {
        const char *at = parse_numeric_id(line, &arc[0]);
        if (at == NULL || *at != separator || (at = parse_numeric_id(at + 1, &arc[1])) == NULL)
            break;
        if (*at != '\n' && (*at != '\r' || *++at != '\n'))
            break;
        line = at + 1;
    }
    size_t words = (size_t)(arc - arcs->next);
    fps_lookups_mark(&arcs->lookups, arcs->next, words);
    arcs->next = arc;
    text->start = line;
    text->line += words / 2;
}

bool fps_edges_read(struct fps_graph_reader *ctx, GError **error)
{
    const struct fps_columns *asked = &fps_source_input(ctx->source)->columns;
    bool weighted = ctx->options->weighted;
    if (!weighted && fps_column_is_set(&asked->weight))
        return fps_fail(error, FPS_INVALID,
                        "input.columns.weight: does not apply, because weights are only read if "
                        "params.weighted is true");
    struct fps_format_spec spec = {
        .roles =
            {[SOURCE] = {"source", asked->source, source_names, source_hints, .is_number = false},
             [TARGET] = {"target", asked->target, target_names, target_hints, .is_number = false},
             [WEIGHT] = {"weight", asked->weight, weight_names, weight_hints, .is_number = true}},
        .role_count = weighted ? 3 : 2,
    };
    struct fps_record_handler handler = {on_edge, fps_arc_buffer_end_block, ctx->arcs,
                                         weighted ? NULL : parse_edges_fast};
    return fps_reader_read_all(ctx->reader, &spec, &handler, error);
}
