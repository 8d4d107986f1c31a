#include <config.h>

#include "ctl/federation/output.h"

#include "apps/api/outcome.h"
#include "apps/app.h"
#include "common/base/parallel.h"
#include "common/base/text.h"

#include <math.h>

static json_t *metrics_json(const fps_job *job, const double *values)
{
    json_t *metrics = json_object();
    for (size_t i = 0; job->app->metrics[i] != NULL; i++)
        if (!isnan(values[i]))
            json_object_set_new(metrics, job->app->metrics[i], fps_json_real(values[i]));
    return metrics;
}

static json_t *sites_json(const fps_tree *tree)
{
    json_t *sites = json_array();
    FPS_EACH (index, tree->signed_job->spec.sites) {
        const struct fps_member *member = &tree->signed_job->members.all.at[*index];
        const struct fps_participation *site = &tree->participation[*index];
        struct fps_digest_text key = fps_digest_text(&member->key);
        json_t *faults = site->errors == 0
                             ? NULL
                             : json_pack("{so so}", "count", fps_json_count(site->errors), "last",
                                         fps_json_text(site->last_error));
        json_array_append_new(sites, json_pack("{ss si so so s{ss} so*}", "name", member->name,
                                               "units", 1, "counted", fps_json_count(site->counted),
                                               "missed", fps_json_count(site->missed), "site",
                                               "key", key.hex, "faults", faults));
    }
    return sites;
}

static json_t *federation_json(const fps_tree *tree)
{
    struct fps_digest_text head = fps_digest_text(&tree->latest->head);
    struct fps_digest_text last = fps_digest_text(&tree->last);
    return json_pack("{so so so ss* ss}", "replicas",
                     fps_json_count(tree->signed_job->members.counts[FPS_REPLICA]), "nodes",
                     fps_json_count(tree->nodes.count), "decisions",
                     fps_json_count(tree->latest->height), "head",
                     tree->head != FPS_NO_NODE ? head.hex : NULL, "last_decision", last.hex);
}

static const char *state_of(const fps_tree *tree)
{
    if (!fps_tree_is_over(tree))
        return tree->latest->height == 0 ? "queued" : "running";
    return fps_tree_has_succeeded(tree)              ? "succeeded"
           : tree->latest->phase == FPS_PHASE_CANCEL ? "cancelled"
                                                     : "failed";
}

static json_t *seconds_json(const fps_tree *tree)
{
    g_autoptr(GDateTime) submitted =
        g_date_time_new_from_iso8601(tree->signed_job->spec.submitted, NULL);
    double train = tree->unix_seconds - tree->began_unix_seconds, total = 0;
    if (submitted != NULL)
        total = tree->unix_seconds - (double)g_date_time_to_unix(submitted) -
                g_date_time_get_microsecond(submitted) / 1e6;
    return json_pack("{so so}", "train", fps_json_seconds(train), "total",
                     fps_json_seconds(fmax(total, train)));
}

static bool load_plan(const fps_tree *tree, struct fps_plan *plan, GError **error)
{
    g_autoptr(GBytes) blob = fps_tree_get(tree, tree->artifacts.at, error);
    return blob != NULL && fps_plan_decode(blob, plan, error) &&
           (plan->tables.count == 1 ||
            fps_fail(error, FPS_INVALID, "the tree's plan has no model"));
}

static void add_plan(json_t *summary, const fps_tree *tree, size_t tree_node)
{
    struct fps_plan plan = {0};
    if (load_plan(tree, &plan, NULL)) {
        struct fps_digest digest =
            fps_plan_model_digest(&plan, &tree->nodes.at[tree_node].model.weights);
        struct fps_digest_text text = fps_digest_text(&digest);
        json_object_update_new(summary, json_pack("{ss so s{so so}}", "model_digest", text.hex,
                                                  "decisions", fps_decisions_json(&plan), "records",
                                                  "read", fps_json_count(plan.records_read),
                                                  "skipped", fps_json_count(plan.records_skipped)));
    }
    fps_plan_clear(&plan);
}

json_t *fps_tree_output_summary(const fps_tree *tree, const fps_job *job, size_t tree_node)
{
    const fps_signed_job *signed_job = tree->signed_job;
    const fps_block *latest = tree->latest;
    bool has_failed = latest->error != NULL && *latest->error != '\0';
    const char *stop_reason = fps_tree_has_succeeded(tree) ? latest->stop_reason : NULL;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"version", json_integer(1)},
        {"id", json_string(fps_job_id(&signed_job->digest).hex)},
        {"name", fps_json_text(job->name)},
        {"owner", fps_json_text(signed_job->members.all.at[signed_job->submitter].name)},
        {"app", fps_json_text(job->app->name)},
        {"submitted", fps_json_text(signed_job->spec.submitted)},
        {"flexps_version", fps_json_text(PACKAGE_VERSION)},
        {"state", json_string(state_of(tree))},
        {"waiting_for", json_null()},
        {"stop_reason", fps_json_text(stop_reason)},
        {"converged", fps_converged_json(job, stop_reason)},
        {"error", fps_json_text(has_failed ? latest->error : NULL)},
        {"bit_identical", json_false()},
        {"bit_identical_reason",
         json_string("it depends on which updates reached the replicas in time")},
        {"units", fps_json_count(signed_job->spec.sites.count)},
        {"max_iterations", fps_json_count(job->iterations)},
        {"iterations", fps_json_count(latest->iterations)},
        {"rounds", fps_json_count(tree->rounds.count)},
        {"model_digest", json_null()},
        {"metrics", tree_node == tree->head || tree_node == FPS_NO_NODE
                        ? metrics_json(job, latest->metrics)
                        : json_object()},
        {"seconds", seconds_json(tree)},
        {"workers", sites_json(tree)},
        {"federation", federation_json(tree)},
    };
    json_t *summary = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(summary, members[i].key, members[i].value);
    if (tree_node != FPS_NO_NODE && tree->artifacts.count > 0)
        add_plan(summary, tree, tree_node);
    return summary;
}

static GBytes *get(void *tree, const struct fps_digest *digest, GError **error)
{
    return fps_tree_get(tree, digest, error);
}

static bool write_model(const fps_tree *tree, size_t tree_node, const fps_job *job,
                        const char *folder, GString *headline, GError **error)
{
    g_autoptr(fps_plan_builder) builder =
        fps_plan_builder_new((struct fps_blobs){.get = get, .self = (void *)tree});
    if (!load_plan(tree, &builder->plan, error) ||
        !job->app->check_plan(job, &builder->plan, error))
        return false;
    g_autoptr(GBytes) weights = fps_tree_get(tree, &tree->nodes.at[tree_node].model.weights, error);
    return weights != NULL &&
           (fps_table_accepts(builder->plan.tables.at, weights) ||
            fps_fail(error, FPS_INVALID, "the node's weights do not fit the job's plan")) &&
           job->app->write(&(struct fps_model){job, builder, {weights}, fps_core_count()}, folder,
                           headline, error);
}

static char *list_rounds(const fps_tree *tree, const fps_job *job)
{
    GString *lines = g_string_new(NULL);
    double began = tree->began_unix_seconds;
    FPS_EACH (round, tree->rounds) {
        struct fps_digest_text head = fps_digest_text(&tree->nodes.at[round->head].id);
        json_t *metrics = metrics_json(job, round->metrics);
        if (!isnan(round->loss))
            json_object_set_new(metrics, "held_out_loss", fps_json_real(round->loss));
        g_autofree char *line = fps_json_line(
            json_pack("{sI so so so so ss s[]}", "round", (json_int_t)(round - tree->rounds.at) + 1,
                      "iteration", fps_json_count(round->iterations), "ended",
                      fps_json_seconds(round->unix_seconds), "seconds",
                      fps_json_seconds(round->unix_seconds - began), "metrics", metrics, "head",
                      head.hex, "workers"));
        g_string_append_printf(lines, "%s\n", line);
        began = round->unix_seconds;
    }
    return g_string_free(lines, FALSE);
}

bool fps_tree_output_write(const fps_tree *tree, size_t tree_node, const fps_job *job,
                           fps_output_dir *folder, GString *headline, GError **error)
{
    g_autofree char *rounds = list_rounds(tree, job);
    g_autofree char *text = g_strconcat(tree->signed_job->spec.job, "\n", NULL);
    return write_model(tree, tree_node, job, fps_output_dir_staging(folder), headline, error) &&
           fps_output_dir_write(folder, "rounds.jsonl", rounds, error) &&
           fps_output_dir_write(folder, "events.jsonl", "", error) &&
           fps_output_dir_write(folder, "job.json", text, error);
}
