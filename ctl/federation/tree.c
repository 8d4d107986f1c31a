/* flexpsctl tree, which reads a federation's model tree from a folder. It needs no replica, and
 * every verb verifies the whole tree first. */
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/federation/output.h"
#include "ctl/job/output.h"
#include "ctl/ui/print.h"

#include <math.h>
#include <string.h>

#define USAGE                                                                                      \
    "usage: flexpsctl tree [show] DIR | verify DIR [--members FILE] | export DIR NODE --output "   \
    "DIR | return DIR NODE"

struct context {
    fps_ctl *ctl;
    const fps_tree *tree;
    const fps_job *job;
    size_t node; /* the index of the node that the command names */
};

static const char *fate_of(const fps_tree *tree, size_t tree_node)
{
    if (tree_node == tree->head)
        return "head";
    if (tree->nodes.at[tree_node].was_head)
        return "was head";
    return tree_node >= tree->fresh && tree->latest->next == FPS_PHASE_VOTE ? "on the ballot"
                                                                            : "outvoted";
}

static json_t *node_json(const fps_tree *tree, size_t index)
{
    const struct fps_tree_node *tree_node = &tree->nodes.at[index];
    struct fps_digest_text id = fps_digest_text(&tree_node->id);
    struct fps_digest_text parent = fps_digest_text(&tree_node->model.parent);
    struct fps_digest_text weights = fps_digest_text(&tree_node->model.weights);
    return json_pack("{ss ss? so ss? so so ss ss sb}", "id", id.hex, "parent",
                     index > 0 ? parent.hex : NULL, "round", fps_json_count(tree_node->model.round),
                     "rule", index > 0 ? fps_aggregate_names[tree_node->model.rule] : NULL,
                     "updates", fps_json_count(tree_node->updates), "loss_change",
                     fps_json_real(tree_node->change), "fate", fate_of(tree, index), "weights",
                     weights.hex, "kept", fps_tree_has(tree, &tree_node->model.weights));
}

static json_t *rounds_json(const fps_tree *tree)
{
    json_t *rounds = json_array();
    FPS_EACH (round, tree->rounds) {
        struct fps_digest_text head = fps_digest_text(&tree->nodes.at[round->head].id);
        json_array_append_new(rounds,
                              json_pack("{ss so sb so}", "head", head.hex, "ballots",
                                        fps_json_count(round->ballots), "returned",
                                        round->rolled_back, "loss", fps_json_real(round->loss)));
    }
    return rounds;
}

static void print_nodes(const json_t *nodes)
{
    fps_grid *grid = fps_grid_new(">ROUND NODE PARENT RULE >UPDATES >LOSS-CHANGE FATE WEIGHTS");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i), *change = fps_json_at(node, "loss_change");
        fps_grid_add(grid, "%.0f", fps_json_number_at(node, "round"));
        fps_grid_add(grid, "%.12s", fps_json_text_at(node, "id"));
        fps_grid_add(grid, "%.12s", fps_json_text_at(node, "parent"));
        fps_grid_add(grid, "%s", fps_json_text_at(node, "rule"));
        fps_grid_add(grid, "%.0f", fps_json_number_at(node, "updates"));
        if (json_is_number(change))
            fps_grid_add(grid, "%+.3g", json_number_value(change));
        else
            fps_grid_add(grid, "%s", "");
        fps_grid_add(grid, "%s", fps_json_text_at(node, "fate"));
        fps_grid_add(grid, "%s", json_is_true(fps_json_at(node, "kept")) ? "kept" : "");
    }
    fps_grid_print(grid);
}

static bool show(const struct context *context, G_GNUC_UNUSED GError **error)
{
    const fps_tree *tree = context->tree;
    g_autoptr(json_t) summary = fps_tree_output_summary(tree, context->job, FPS_NO_NODE);
    g_autoptr(json_t) nodes = json_array();
    for (size_t tree_node = 0; tree_node < tree->nodes.count; tree_node++)
        json_array_append_new(nodes, node_json(tree, tree_node));
    if (context->ctl->options.json) {
        fps_print_json(
            json_pack("{sO sO so}", "job", summary, "nodes", nodes, "rounds", rounds_json(tree)));
        return true;
    }
    fps_print_line("%s (%s), %s after %zu round%s", context->job->name,
                   fps_json_text_at(summary, "id"), fps_json_text_at(summary, "state"),
                   tree->rounds.count, fps_plural(tree->rounds.count));
    print_nodes(nodes);
    FPS_EACH (round, tree->rounds)
        if (round->rolled_back)
            fps_print_line("in round %td the sites voted to return to %s",
                           round - tree->rounds.at + 1,
                           fps_job_id(&tree->nodes.at[round->head].id).hex);
    return true;
}

static bool verify_blobs(const fps_tree *tree, size_t *count, GError **error)
{
    fps_digests blobs = fps_tree_blobs(tree, true);
    bool ok = true;
    FPS_EACH (digest, blobs) {
        if (!ok || !fps_tree_has(tree, digest))
            continue;
        g_autoptr(GBytes) blob = fps_tree_get(tree, digest, error);
        ok = blob != NULL;
        ++*count;
    }
    fps_list_clear(blobs);
    return ok;
}

/* A truncated tree is valid as far as it goes, so only summary.json can show that blocks are
 * missing. */
static bool verify_end(const fps_tree *tree, GError **error)
{
    g_autoptr(json_t) summary = fps_output_dir_summary(tree->folder);
    const char *last = fps_json_text_at(summary, "federation.last_decision");
    return *last == '\0' || strcmp(last, fps_digest_text(&tree->last).hex) == 0 ||
           fps_fail(error, FPS_INVALID, "%s: the tree does not end where summary.json says",
                    tree->folder);
}

static bool verify(const struct context *context, GError **error)
{
    const fps_tree *tree = context->tree;
    const char *path = context->ctl->options.members;
    g_auto(fps_members) members = {0};
    size_t blobs = 0;
    if ((path != NULL && !(fps_members_load(&members, path, error) &&
                           fps_signed_job_check_members(tree->signed_job, &members, error))) ||
        !verify_blobs(tree, &blobs, error) || !verify_end(tree, error))
        return false;
    if (context->ctl->options.json) {
        fps_print_json(json_pack("{so so so sb sb}", "decisions",
                                 fps_json_count(tree->latest->height), "nodes",
                                 fps_json_count(tree->nodes.count), "blobs", fps_json_count(blobs),
                                 "ended", fps_tree_is_over(tree), "members_checked", path != NULL));
        return true;
    }
    fps_print_line("verified: decisions %" G_GUINT64_FORMAT ", nodes %zu, blobs %zu; the job %s",
                   tree->latest->height, tree->nodes.count, blobs,
                   fps_tree_is_over(tree) ? "has ended" : "had not ended");
    if (path == NULL)
        fps_print_line(
            "The signatures were checked against the members that the tree itself lists; "
            "add --members to check that those are yours.");
    return true;
}

static bool export(const struct context *context, GError **error)
{
    const fps_tree *tree = context->tree;
    const struct fps_tree_node *tree_node = &tree->nodes.at[context->node];
    const char *path = context->ctl->options.output;
    if (!fps_tree_has(tree, &tree_node->model.weights))
        return fps_fail(error, FPS_NOT_FOUND,
                        "%s does not have the weights of node %s; federation.keep says how many "
                        "heads keep theirs",
                        tree->folder, fps_job_id(&tree_node->id).hex);
    g_autoptr(GString) headline = g_string_new(NULL);
    g_autoptr(json_t) summary = fps_tree_output_summary(tree, context->job, context->node);
    struct fps_digest_text id = fps_digest_text(&tree_node->id);
    json_object_set_new(json_object_get(summary, "federation"), "node", json_string(id.hex));
    g_autoptr(fps_output_dir) folder = fps_output_dir_begin(path, error);
    if (folder == NULL ||
        !fps_tree_output_write(tree, context->node, context->job, folder, headline, error) ||
        !fps_tree_copy(tree, fps_output_dir_staging(folder), error) ||
        !fps_output_dir_finish(folder, summary, error))
        return false;
    if (context->ctl->options.json)
        fps_print_json(json_incref(summary));
    else
        fps_print_line("The model of node %.12s, from round %" G_GUINT64_FORMAT ", is in %s",
                       id.hex, tree_node->model.round, path);
    return true;
}

static bool request_rollback(const struct context *context, GError **error)
{
    const fps_tree *tree = context->tree;
    struct fps_job_id id = fps_job_id(&tree->nodes.at[context->node].id);
    if (fps_tree_is_over(tree))
        return fps_fail(error, FPS_INVALID, "the job has ended; tree export gives a node's model");
    if (context->node != tree->head && !fps_tree_can_roll_back_to(tree, context->node))
        return fps_fail(error, FPS_INVALID,
                        "node %s is not an ancestor of the head that still has its weights",
                        id.hex);
    if (!fps_tree_request_rollback(tree, context->node, error))
        return false;
    size_t needed = tree->signed_job->spec.sites.count / 2 + 1;
    if (context->ctl->options.json)
        fps_print_json(
            json_pack("{ss so}", "node", id.hex, "sites_needed", fps_json_count(needed)));
    else
        fps_print_line(
            "the site that keeps this tree will vote to return to %s; it takes %zu site%s", id.hex,
            needed, fps_plural(needed));
    return true;
}

/* An id, a unique prefix of one, or "head". */
static bool find_node(const fps_tree *tree, const char *reference, size_t *found, GError **error)
{
    size_t count = 0;
    for (size_t tree_node = 0; tree_node < tree->nodes.count; tree_node++) {
        struct fps_digest_text id = fps_digest_text(&tree->nodes.at[tree_node].id);
        bool matches = g_str_equal(reference, "head") ? tree_node == tree->head
                                                      : g_str_has_prefix(id.hex, reference);
        if (matches && count++ == 0)
            *found = tree_node;
    }
    return count == 1 || fps_fail(error, count == 0 ? FPS_NOT_FOUND : FPS_INVALID,
                                  "%s has an id that starts with \"%s\"",
                                  count == 0 ? "no node" : "more than one node", reference);
}

static const struct verb {
    const char *name;
    bool (*run)(const struct context *context, GError **error);
    guint arguments;
} verbs[] = {{"show", show, 1},
             {"verify", verify, 1},
             {"export", export, 2},
             {"return", request_rollback, 2}};

bool fps_command_tree(fps_ctl *ctl, GError **error)
{
    char **arguments = ctl->arguments;
    const struct verb *verb = arguments[1] == NULL ? verbs : NULL;
    for (size_t i = 0; arguments[1] != NULL && i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(verbs[i].name, arguments[0]))
            verb = &verbs[i];
    arguments += arguments[1] != NULL;
    if (verb == NULL || g_strv_length(arguments) != verb->arguments ||
        (verb->run == export) != (ctl->options.output != NULL) ||
        (verb->run != verify && ctl->options.members != NULL))
        return fps_fail(error, FPS_INVALID, USAGE);
    g_autofree char *log = g_build_filename(arguments[0], FPS_TREE_LOG, NULL);
    if (!g_file_test(log, G_FILE_TEST_IS_REGULAR))
        return fps_fail(error, FPS_INVALID,
                        "%s has no " FPS_TREE_LOG "; name the output folder of a federation's job, "
                        "or a folder under trees/ in a member's state folder",
                        arguments[0]);
    g_autoptr(fps_tree) tree = fps_tree_open_readonly(arguments[0], error);
    g_autoptr(fps_job) job = tree != NULL ? fps_job_parse(tree->signed_job->spec.job, error) : NULL;
    struct context context = {ctl, tree, job, FPS_NO_NODE};
    return job != NULL &&
           (arguments[1] == NULL || find_node(tree, arguments[1], &context.node, error)) &&
           verb->run(&context, error);
}
