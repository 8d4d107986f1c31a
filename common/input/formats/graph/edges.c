/* The format `edges`: a source, a target and perhaps a weight on each line. */
#include "common/input/formats/graph/declarations.h"
#include "common/input/formats/graph/id_lists.h"
#include "common/input/formats/graph/plain_edges.h"
#include "common/input/reader/role_reader.h"

enum {
    SOURCE,
    TARGET,
    WEIGHT,
    TYPE, /* Gephi's: Directed or Undirected */
    ROLES,
};

static const char *const source_names[] = {"source", "src", "from", NULL};
static const char *const target_names[] = {"target", "dst", "dest", "destination",
                                           "tgt",    "trg", "to",   NULL};
static const char *const weight_names[] = {"weight", "weights", NULL};

static const char *const source_hints[] = {"u",      "node1",  "id1",   "vertex1", "user1",
                                           "nodea",  "origin", "start", "sender",  "follower",
                                           "citing", "caller", NULL};
static const char *const target_hints[] = {"v",        "node2", "id2",      "vertex2",   "user2",
                                           "nodeb",    "end",   "receiver", "recipient", "followee",
                                           "followed", "cited", "callee",   NULL};
static const char *const weight_hints[] = {"w", "wt", "value", "count", "strength", NULL};

static const char *const type_names[] = {"type", NULL};

/* How the current file's edges are read. Later parts keep what an earlier one declares. */
struct edge_list {
    const struct fps_graph_reader *ctx;
    struct fps_graph_declarations declared;
    char *prefixes[2];   /* of the sources and targets of a bipartite graph; or NULL */
    bool has_attributes; /* the weight is NetworkX's, as in {'weight': 2} */
};

static struct fps_field with_prefix(struct fps_arc_buffer *arcs, const char *prefix,
                                    struct fps_field id)
{
    char text[sizeof(struct fps_excerpt) + 1 + FPS_MAX_ID_BYTES + FPS_PADDING_BYTES];
    char *end = mempcpy(stpcpy(text, prefix), id.text, id.size);
    memset(end, 0, FPS_PADDING_BYTES);
    if (arcs->texts == NULL)
        arcs->texts = g_string_chunk_new(1 << 16);
    return (struct fps_field){
        g_string_chunk_insert_len(arcs->texts, text, end - text + FPS_PADDING_BYTES),
        (size_t)(end - text)};
}

/* An edge without the attribute weighs 1, as it does in NetworkX. */
static bool parse_attributes(struct fps_cell cell, double *value, GError **error)
{
    struct fps_field field = fps_cell_field(cell);
    const char *key = memmem(field.text, field.size, "'weight':", strlen("'weight':"));
    if (key == NULL)
        key = memmem(field.text, field.size, "\"weight\":", strlen("'weight':"));
    *value = 1;
    if (key == NULL)
        return field.size == 0 || *field.text == '{' ||
               fps_cell_fail(cell, "is not a number", error);
    const char *start = key + strlen("'weight':");
    start += strspn(start, " ");
    if (g_str_has_prefix(start, "np.")) /* as in np.float64(0.5) */
        start += strcspn(start, "(\n") + 1;
    return fps_field_real((struct fps_field){start, strcspn(start, ",)}\n")}, '.', value) ||
           fps_cell_fail(cell, "has a weight that is not a number", error);
}

static bool read_weight(const struct edge_list *list, const fps_column_batch *batch, size_t row,
                        float *weight, GError **error)
{
    struct fps_cell cell = fps_column_batch_cell(batch, WEIGHT, row);
    double value = 0;
    if (!list->has_attributes)
        value = fps_column_batch_number(batch, WEIGHT, row);
    else if (!parse_attributes(cell, &value, error))
        return false;
    return fps_cell_weight(cell, value, weight, error);
}

static bool says_undirected(struct fps_field type)
{
    return type.size > 0 && fps_field_among_any_case(type, FPS_WORDS("undirected", "mutual"));
}

static bool on_edges(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                     GError **error)
{
    struct fps_arc_buffer *arcs = state;
    const struct edge_list *list = arcs->context;
    for (; *row < end; ++*row) {
        struct fps_field source = fps_column_batch_text(batch, SOURCE, *row);
        struct fps_field target = fps_column_batch_text(batch, TARGET, *row);
        float weight = 1;
        if (source.size == 0 || target.size == 0) { /* the root of a tree */
            fps_lookups_add(&arcs->lookups, source.size > 0 ? source : target,
                            &arcs->lookups.discarded);
            continue;
        }
        if (list->prefixes[SOURCE] != NULL) {
            source = with_prefix(arcs, list->prefixes[SOURCE], source);
            target = with_prefix(arcs, list->prefixes[TARGET], target);
        }
        if ((arcs->weighted && !read_weight(list, batch, *row, &weight, error)) ||
            !fps_arc_buffer_add_ids(arcs, source, target, weight, error))
            return false;
        if (says_undirected(fps_column_batch_text(batch, TYPE, *row)) &&
            !fps_field_equal(source, target) &&
            !fps_arc_buffer_add_ids(arcs, target, source, weight, error))
            return false;
    }
    return true;
}

/* Whether the header names users and items, and both are numbered in the same range. */
static bool has_users_and_items(const fps_head *head, size_t source, size_t target)
{
    if (head->names == NULL || MAX(source, target) >= head->width)
        return false;
    const struct fps_column_profile *one = &head->profiles[source],
                                    *other = &head->profiles[target];
    return fps_names_are_sides(fps_text_field(head->names[source]),
                               fps_text_field(head->names[target])) &&
           one->integers > 0 && other->integers > 0 && one->min <= other->max &&
           other->min <= MAX(one->max, FPS_TYPE_RECORDS);
}

static void keep_sides_apart(struct edge_list *list, const fps_head *head,
                             const struct fps_column_request *requests)
{
    size_t source = requests[SOURCE].position, target = requests[TARGET].position;
    bool is_named =
        has_users_and_items(head, source, target) || has_users_and_items(head, target, source);
    if (list->prefixes[SOURCE] != NULL || !(is_named || list->declared.is_bipartite))
        return;
    list->prefixes[SOURCE] =
        g_strconcat(is_named ? fps_text_excerpt(head->names[source]).text : "left", ":", NULL);
    list->prefixes[TARGET] =
        g_strconcat(is_named ? fps_text_excerpt(head->names[target]).text : "right", ":", NULL);
    fps_reader_decide(list->ctx->reader,
                      "a bipartite graph, so its ids begin with \"%s\" or \"%s\"",
                      list->prefixes[SOURCE], list->prefixes[TARGET]);
}

/* Whether a column named Type may hold directions, and not kinds of relation. */
static bool has_directions(const fps_head *head, size_t column)
{
    for (size_t row = 0; row < head->sample.records.count; row++) {
        struct fps_field type = fps_record_sample_field(&head->sample, row, column);
        if (says_undirected(type) || fps_field_among_any_case(type, FPS_WORDS("directed")))
            return true;
    }
    return column < head->width && fps_column_profile_filled(&head->profiles[column]) == 0 &&
           head->sample.records.count >= FPS_TYPE_RECORDS;
}

/* The root of a tree has no parent. */
static void allow_roots(const fps_head *head, struct fps_column_request *requests)
{
    for (size_t end = SOURCE; head->names != NULL && end <= TARGET; end++) {
        if (requests[end].position < head->width &&
            fps_name_is_parent(head->names[requests[end].position])) {
            requests[end].is_required = false;
            return;
        }
    }
}

static bool begin_file(void *context, fps_head *head, struct fps_column_request *requests,
                       GError **error)
{
    struct edge_list *list = context;
    const struct fps_graph_options *options = list->ctx->options;
    struct fps_graph_declarations declared = fps_graph_declarations_of(&head->preamble);
    list->declared.is_bipartite |= declared.is_bipartite;
    list->declared.is_undirected |= declared.is_undirected || declared.is_bipartite;
    if (!fps_graph_check_no_lists(head, requests[SOURCE].position, requests[TARGET].position,
                                  error))
        return false;
    keep_sides_apart(list, head, requests);
    allow_roots(head, requests);
    list->has_attributes =
        head->sample.records.count > 0 &&
        *fps_record_sample_field(&head->sample, 0, requests[WEIGHT].position).text == '{';
    if (!options->weighted || list->has_attributes)
        requests[WEIGHT] = (struct fps_column_request){options->weighted ? requests[WEIGHT].position
                                                                         : FPS_NO_COLUMN,
                                                       "weight", .type = FPS_COLUMN_TEXT};
    bool by_type = !options->undirected.is_set && has_directions(head, requests[TYPE].position);
    if (by_type)
        fps_reader_decide(list->ctx->reader, "each edge is directed or not as its type says");
    else
        requests[TYPE].position = FPS_NO_COLUMN;
    head->layout.is_plain =
        !options->weighted && list->prefixes[SOURCE] == NULL &&
        fps_plain_edges_apply(head, requests[SOURCE].position, requests[TARGET].position);
    return fps_arc_buffers_begin_file(
        list->ctx, list,
        !by_type && fps_graph_is_undirected(list->ctx, list->declared.is_undirected), error);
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
        .roles = {[SOURCE] = {"source", FPS_ROLE_ID, asked->source, source_names,
                              .hints = source_hints},
                  [TARGET] = {"target", FPS_ROLE_ID, asked->target, target_names,
                              .hints = target_hints},
                  [WEIGHT] = {"weight", weighted ? FPS_ROLE_NUMBER : FPS_ROLE_EXTRA, asked->weight,
                              weight_names, weight_hints, .is_optional = !weighted},
                  [TYPE] = {"type", FPS_ROLE_EXTRA, .hints = type_names, .is_optional = true}},
        .role_count = ROLES,
        .needs_two_columns = true,
        .shares_ids = true,
        .width_advice = ", or give input.columns as numbers, or if each line has a vertex and its "
                        "neighbours, set input.format to \"adjacency\"",
    };
    struct edge_list list = {.ctx = ctx};
    struct fps_role_handler handler = {
        {on_edges, fps_arc_buffer_end_block, ctx->arcs, fps_plain_edges_parse}, begin_file, &list};
    bool ok = fps_roles_read(ctx->reader, &spec, &handler, error);
    g_free(list.prefixes[SOURCE]);
    g_free(list.prefixes[TARGET]);
    return ok;
}
