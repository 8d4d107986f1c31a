#include "apps/learn/pipeline/pipeline.h"

#include "common/base/text.h"

enum {
    MAX_STEPS = 1024, /* before merging */
    MAX_DEPTH = 8,
};

struct parser {
    fps_pipeline *pipeline;
    bool merges;
    size_t steps, depth;
};

static void clear_node(fps_node *node)
{
    if (node->op != NULL)
        fps_settings_clear(node->op->settings, &node->params);
    g_free(node->path);
    g_clear_pointer(&node->steps, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_node, clear_node)

void fps_pipeline_free(fps_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++)
        clear_node(&pipeline->nodes[i]);
    json_decref(pipeline->steps);
    g_free(pipeline);
}

static const struct fps_operator *find_operator(const json_t *step, const char *path,
                                                GError **error)
{
    const char *asked = fps_json_text_at(step, "op");
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const struct fps_operator *const *op = fps_operators; *op != NULL; op++) {
        if (strcmp((*op)->name, asked) == 0)
            return *op;
        g_ptr_array_add(names, (char *)(*op)->name);
    }
    g_autofree char *advice = fps_text_suggest(asked, (const char *const *)names->pdata);
    if (*asked == '\0')
        fps_set_error(error, FPS_INVALID, "%s: expected a step such as {\"op\": \"tokenize\"}",
                      path);
    else
        fps_set_error(error, FPS_INVALID, "%s: unknown op \"%.60s\"; %s", path, asked, advice);
    return NULL;
}

static char *describe_kinds(unsigned takes)
{
    if ((takes & FPS_TAKES_NUMBERS) == FPS_TAKES_NUMBERS)
        return g_strdup(fps_record_kind_names[FPS_RECORD_VECTORS]);
    GString *text = g_string_new(NULL);
    for (enum fps_record_kind kind = 0; kind < FPS_RECORD_KINDS; kind++)
        if (takes >> kind & 1)
            g_string_append_printf(text, "%s%s", text->len > 0 ? " or " : "",
                                   fps_record_kind_names[kind]);
    return g_string_free(text, FALSE);
}

static bool check_type(const char *path, const char *consumer, unsigned takes,
                       const fps_node *input, GError **error)
{
    static const char *const remedies[FPS_RECORD_KINDS] = {
        [FPS_RECORD_TEXT] = "; tokenize and then tfidf make vectors of it",
        [FPS_RECORD_TOKENS] = "; tfidf, vocabulary or hash make vectors of them"};
    if (takes >> input->type.kind & 1)
        return true;
    g_autofree char *wanted = describe_kinds(takes);
    g_autofree char *producer = input->op != NULL
                                    ? g_strdup_printf("%s (%s) gives", input->path, input->op->name)
                                    : g_strdup("the input is");
    const char *remedy = (takes & FPS_TAKES(VECTORS)) != 0 ? remedies[input->type.kind] : NULL;
    if (takes == FPS_TAKES(TEXT) && input->op == NULL)
        remedy = input->type.kind == FPS_RECORD_COLUMNS
                     ? "; name its column of text in input.columns.text"
                     : "; set input.format to \"labelled-text\" for a label, a tab and a text on "
                       "each line, or to \"csv\" and name the column in input.columns.text";
    return fps_fail(error, FPS_INVALID, "%s: %s takes %s, but %s %s%s", path, consumer, wanted,
                    producer, fps_record_kind_names[input->type.kind],
                    remedy != NULL ? remedy : "");
}

static struct fps_digest signature_of(const fps_node *node, const json_t *resolved)
{
    g_autoptr(json_t) own = json_deep_copy(resolved);
    json_object_del(own, "branches");
    g_autofree char *text = json_dumps(own, JSON_SORT_KEYS);
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, text, strlen(text));
    FPS_EACH (input, node->inputs)
        fps_hasher_add(&hasher, &(*input)->signature, sizeof(struct fps_digest));
    return fps_hasher_finish(&hasher);
}

/* Moves `new_node` into the pipeline, unless it can be merged with an equal node (common
 * subexpression elimination). */
static fps_node *add_node(struct parser *parser, fps_node *new_node, json_t *resolved,
                          GError **error)
{
    fps_pipeline *pipeline = parser->pipeline;
    new_node->signature = signature_of(new_node, resolved);
    fps_node *node = pipeline->nodes + 1, *end = pipeline->nodes + pipeline->count;
    while (node < end &&
           !(parser->merges && fps_digest_equal(&node->signature, &new_node->signature)))
        node++;
    if (node == pipeline->nodes + FPS_MAX_NODES || ++parser->steps > MAX_STEPS) {
        fps_set_error(error, FPS_INVALID, "pipeline: at most %d steps can be run",
                      FPS_MAX_NODES - 1);
        return NULL;
    }
    if (node == end) {
        *node = *new_node;
        *new_node = (fps_node){0};
        node->index = pipeline->count++;
        node->steps = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    }
    g_ptr_array_add(node->steps, json_incref(resolved));
    return node;
}

static fps_node *parse_steps(struct parser *parser, const json_t *steps, const char *path,
                             fps_node *input, json_t *resolved, GError **error);

static bool parse_branches(struct parser *parser, fps_node *new_node, fps_node *input,
                           json_t *resolved, GError **error)
{
    size_t count = json_array_size(new_node->params.branches);
    if (count == 0 || count > FPS_MAX_BRANCHES || parser->depth == MAX_DEPTH)
        return fps_fail(error, FPS_INVALID,
                        "%s.branches: expected from 1 to %d lists of steps, at most %d deep",
                        new_node->path, FPS_MAX_BRANCHES, MAX_DEPTH);
    json_t *branches = json_array();
    json_object_set_new(resolved, "branches", branches);
    for (size_t b = 0; b < count; b++) {
        g_autofree char *path = g_strdup_printf("%s.branches[%zu]", new_node->path, b);
        json_array_append_new(branches, json_array());
        parser->depth++;
        fps_node *end = parse_steps(parser, json_array_get(new_node->params.branches, b), path,
                                    input, json_array_get(branches, b), error);
        parser->depth--;
        if (end == NULL)
            return false;
        new_node->inputs.at[new_node->inputs.count++] = end;
    }
    return true;
}

static fps_node *parse_step(struct parser *parser, const json_t *step, const char *path,
                            fps_node *input, json_t *list, GError **error)
{
    g_auto(fps_node) new_node = {find_operator(step, path, error), .path = g_strdup(path)};
    if (new_node.op == NULL ||
        !fps_settings_parse(new_node.op->settings, (json_t *)step,
                            &(struct fps_setting_origin){.key = path}, &new_node.params, error))
        return NULL;
    g_autoptr(json_t) resolved = fps_settings_dump(new_node.op->settings, &new_node.params);
    json_array_append(list, resolved);
    if (new_node.op == &fps_op_tfidf && input->type.kind == FPS_RECORD_TOKENS) {
        g_autoptr(json_t) implied = json_pack("{ss}", "op", fps_op_vocabulary.name);
        if ((input = parse_step(parser, implied, path, input, NULL, error)) == NULL)
            return NULL;
    }
    if (new_node.op != &fps_op_concat)
        new_node.inputs.at[new_node.inputs.count++] = input;
    else if (!parse_branches(parser, &new_node, input, resolved, error))
        return NULL;
    FPS_EACH (each, new_node.inputs)
        if (!check_type(path, new_node.op->name,
                        new_node.params.shape != NULL ? FPS_TAKES_NUMBERS : new_node.op->takes,
                        *each, error))
            return NULL;
    new_node.type.kind = new_node.op->gives;
    if (new_node.op->gives == FPS_SAME_RECORD_KIND)
        new_node.type.kind =
            input->type.kind == FPS_RECORD_IMAGES ? FPS_RECORD_IMAGES : FPS_RECORD_VECTORS;
    return add_node(parser, &new_node, resolved, error);
}

static fps_node *parse_steps(struct parser *parser, const json_t *steps, const char *path,
                             fps_node *input, json_t *resolved, GError **error)
{
    if (steps != NULL && !json_is_array(steps)) {
        fps_set_error(error, FPS_INVALID, "%s: expected a list of steps", path);
        return NULL;
    }
    for (size_t i = 0; input != NULL && i < json_array_size(steps); i++) {
        g_autofree char *inner = g_strdup_printf("%s[%zu]", path, i);
        input = parse_step(parser, json_array_get(steps, i), inner, input, resolved, error);
    }
    return input;
}

fps_pipeline *fps_pipeline_parse(const json_t *steps, enum fps_record_kind input, bool merges,
                                 GError **error)
{
    g_autoptr(fps_pipeline) pipeline = g_new0(fps_pipeline, 1);
    pipeline->nodes[pipeline->count++].type.kind = input;
    pipeline->steps = json_array();
    pipeline->last = parse_steps(&(struct parser){pipeline, .merges = merges}, steps, "pipeline",
                                 pipeline->nodes, pipeline->steps, error);
    return pipeline->last != NULL ? g_steal_pointer(&pipeline) : NULL;
}

bool fps_pipeline_check_end(const fps_pipeline *pipeline, const char *learner, GError **error)
{
    return check_type("pipeline", learner, FPS_TAKES_NUMBERS, pipeline->last, error);
}

bool fps_node_keeps_columns(const fps_node *node)
{
    while (node->op == &fps_op_onehot || node->op == &fps_op_impute)
        node = node->inputs.at[0];
    return node->op == NULL;
}
