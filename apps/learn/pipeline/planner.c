#include "apps/learn/pipeline/planner.h"

#include "apps/learn/pipeline/cache_policy.h"
#include "apps/learn/pipeline/rounds.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define OWN_GAUGE_SECONDS 0.004
#define STORING_STEPS 0.4  /* for each byte: the memory is new */
#define EIGEN_OPERATIONS 6 /* times the cube of the side, at the speed of a product */

enum {
    DEFAULT_CACHE_SHARE = 2 /* of a worker's memory */
};

void fps_planner_free(fps_planner *planner)
{
    g_clear_pointer(&planner->profile, fps_pipeline_profile_free);
    g_hash_table_unref(planner->pca_alternatives);
    g_free(planner);
}

static double fact(const fps_planner *planner, const char *name)
{
    return fps_plan_metadata(&planner->builder->plan, name);
}

struct fps_data_size fps_planner_data_size(const fps_planner *planner, const fps_node *node)
{
    struct fps_data_size extent = {fact(planner, FPS_META_TRAINING),
                                   (double)planner->builder->plan.units.count,
                                   .width = (double)node->type.width};
    extent.entries = node->op == NULL ? fact(planner, FPS_META_ENTRIES)
                                      : planner->profile->profiles[node->index].bytes /
                                            (node->type.sparse ? 8 : 4);
    extent.dense = 4 * extent.entries >= extent.width;
    extent.entries = extent.dense ? extent.width : extent.entries;
    extent.columns =
        fmin(extent.width, extent.entries * extent.records / extent.units / (extent.dense ? 1 : 2) +
                               extent.entries);
    return extent;
}

static uint64_t budget_of(const fps_planner *planner)
{
    if (planner->job->optimize != FPS_OPTIMIZE_FULL || planner->job->pipeline == NULL)
        return 0;
    return planner->job->cache_bytes.is_set ? planner->job->cache_bytes.value
                                            : planner->cluster.memory_bytes / DEFAULT_CACHE_SHARE;
}

static struct fps_workload workload_of(const fps_planner *planner, double learner_passes)
{
    const fps_pipeline_profile *profile = planner->profile;
    double records = fact(planner, FPS_META_TRAINING), all = records + fact(planner, FPS_META_TEST);
    struct fps_workload load = {profile->pipeline, .learner_passes = learner_passes,
                                .storing_seconds =
                                    STORING_STEPS / planner->cluster.calibration.scatter_rate};
    for (size_t i = 0; i < profile->pipeline->count; i++) {
        load.seconds[i] = profile->profiles[i].seconds * (budget_of(planner) > 0 ? all : records) /
                          planner->speedup;
        load.bytes[i] = profile->profiles[i].bytes * all;
        load.fit_passes[i] = profile->is_final[i] || planner->is_stored[i]
                                 ? 0
                                 : (double)profile->pipeline->nodes[i].passes;
    }
    return load;
}

static struct fps_cache_policy hoard_for(const fps_planner *planner,
                                         const struct fps_workload *load)
{
    return fps_cache_policy_choose(load, (double)budget_of(planner) * planner->cluster.workers);
}

double fps_planner_seconds(const fps_planner *planner, double learner_passes)
{
    struct fps_workload load = workload_of(planner, learner_passes);
    return hoard_for(planner, &load).seconds;
}

/* Without the runs of the steps before it. */
static double fitting_seconds(const fps_planner *planner, const fps_node *node, bool exact_pca)
{
    const struct fps_cluster_capacity *cluster = &planner->cluster;
    const struct fps_node_profile *profile = &planner->profile->profiles[node->index];
    struct fps_data_size input = fps_planner_data_size(planner, node->inputs.at[0]);
    if (exact_pca)
        return fps_cost_gram(cluster, &input,
                             (struct fps_gram){(uint64_t)input.width, (uint64_t)input.width}) +
               fps_cost_single_thread(cluster, EIGEN_OPERATIONS * pow(input.width, 3));
    double cells = (double)fps_node_sum_cells(node);
    return (double)node->passes *
           (profile->add_seconds * input.records / planner->speedup +
            profile->solve_seconds * cluster->threads / planner->speedup +
            fps_cost_sums(cluster, &input, cells, cells * input.columns / input.width) +
            fps_cost_round(cluster));
}

static void set_method(const fps_node *node, const char *method)
{
    for (unsigned i = 0; i < node->steps->len; i++) {
        json_object_set_new(node->steps->pdata[i], "method", json_string(method));
        if (strcmp(method, "exact") == 0) {
            json_object_del(node->steps->pdata[i], "passes");
            json_object_del(node->steps->pdata[i], "seed");
        }
    }
}

static void choose_method(fps_planner *planner, const fps_node *node)
{
    struct fps_alternative *options = g_new0(struct fps_alternative, FPS_PCA_ALTERNATIVES);
    struct fps_workload load = workload_of(planner, 1);
    load.fit_passes[node->index] = 0;
    double others_seconds = hoard_for(planner, &load).seconds;
    options[0] = (struct fps_alternative){"exact", .passes = 1,
                                          .infeasible = fps_pca_infeasible(planner, node, true)};
    options[1] = (struct fps_alternative){"randomized", .passes = (double)node->passes,
                                          .infeasible = fps_pca_infeasible(planner, node, false)};
    for (size_t i = 0; i < FPS_PCA_ALTERNATIVES; i++) {
        load.fit_passes[node->index] = options[i].passes;
        options[i].own_seconds =
            options[i].infeasible == NULL ? fitting_seconds(planner, node, i == 0) : NAN;
        options[i].seconds =
            options[i].own_seconds + hoard_for(planner, &load).seconds - others_seconds;
    }
    bool is_free = planner->job->optimize != FPS_OPTIMIZE_NONE;
    set_method(node, options[is_free ? fps_alternatives_best(options, FPS_PCA_ALTERNATIVES)
                                     : options[0].infeasible != NULL]
                         .name);
    g_hash_table_insert(planner->pca_alternatives, g_strdup(node->path), options);
}

static json_t *without_methods(json_t *json)
{
    if (strcmp(fps_json_text_at(json, "op"), fps_op_pca.name) == 0)
        for (const char *const *key = FPS_WORDS("method", "passes", "seed"); *key != NULL; key++)
            json_object_del(json, *key);
    json_t *list = json_is_array(json) ? json : json_object_get(json, "branches");
    for (size_t i = 0; i < json_array_size(list); i++)
        without_methods(json_array_get(list, i));
    return json;
}

static bool check_same_steps(const fps_job *job, const fps_fitted *earlier, GError **error)
{
    g_autoptr(json_t) ours = without_methods(json_deep_copy(job->pipeline));
    g_autoptr(json_t) theirs = without_methods(json_deep_copy(earlier->pipeline->steps));
    return json_equal(ours, theirs) ||
           fps_fail(error, FPS_INVALID,
                    "init: %s has another pipeline, so its weights are for other features",
                    job->init);
}

/* Once the methods are chosen, steps may merge that did not, so it is all rehearsed again. */
static bool rehearse(fps_planner *planner, const fps_fitted *earlier, unsigned threads,
                     GError **error)
{
    const fps_job *job = planner->job;
    if ((earlier != NULL && !check_same_steps(job, earlier, error)) ||
        (planner->profile = fps_pipeline_profile_new(
             job, earlier != NULL ? earlier->pipeline->steps : job->pipeline, earlier,
             planner->builder, threads, error)) == NULL)
        return false;
    fps_pipeline *pipeline = planner->profile->pipeline;
    for (fps_node *node = pipeline->nodes + 1; node < pipeline->nodes + pipeline->count; node++)
        if (node->op == &fps_op_pca && node->params.method == FPS_PCA_AUTO)
            choose_method(planner, node);
    g_autoptr(json_t) steps = json_incref(pipeline->steps);
    bool chose = g_hash_table_size(planner->pca_alternatives) > 0;
    if (chose || earlier != NULL)
        fps_plan_builder_choose(planner->builder, "pipeline", json_incref(steps),
                                chose && job->optimize != FPS_OPTIMIZE_NONE);
    if (!chose)
        return true;
    fps_pipeline_profile_free(planner->profile);
    return (planner->profile = fps_pipeline_profile_new(job, steps, NULL, planner->builder, threads,
                                                        error)) != NULL;
}

static bool recall(const fps_planner *planner, const fps_node *node, const char *what,
                   struct fps_table *table)
{
    if (planner->job->optimize != FPS_OPTIMIZE_FULL)
        return false;
    table->key = fps_pipeline_profile_key(planner->profile, node, what);
    return fps_plan_builder_get_ref(planner->builder, &table->key, &table->initial);
}

bool fps_planner_reuse_table(const fps_planner *planner, const char *what, struct fps_table *table)
{
    return recall(planner, planner->profile->pipeline->last, what, table);
}

/* The norm is measured on the sample, and rounded so that timing or a last bit cannot change it. */
static void describe_result(fps_planner *planner)
{
    struct fps_plan *plan = &planner->builder->plan;
    const struct fps_record_type *form = &planner->profile->pipeline->last->type;
    struct fps_examples_stats measures =
        fps_examples_compute_stats(&planner->profile->sample->examples);
    double norm = measures.squares / (double)measures.records;
    fps_plan_set_metadata(plan, FPS_META_FEATURES, (double)form->width);
    fps_plan_set_metadata(plan, FPS_META_VALUE_BOUND, exp2(ceil(log2(form->norm) / 2)));
    fps_plan_set_metadata(plan, FPS_META_NORM,
                          isfinite(norm) && norm > 0 ? exp2(round(4 * log2(norm)) / 4) : 1);
}

fps_planner *fps_planner_new(const fps_job *job, const fps_fitted *earlier,
                             fps_plan_builder *builder, unsigned threads, GError **error)
{
    g_autoptr(fps_planner) planner = g_new(fps_planner, 1);
    *planner = (fps_planner){job, builder,
                             .pca_alternatives =
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    struct fps_calibration own = fps_calibrate(1, OWN_GAUGE_SECONDS);
    planner->cluster = fps_plan_builder_cluster_capacity(builder, own);
    planner->speedup = sqrt(planner->cluster.calibration.flops / own.flops *
                            planner->cluster.calibration.scatter_rate / own.scatter_rate);
    fps_plan_set_metadata(&builder->plan, FPS_META_INPUT_FEATURES,
                          fact(planner, FPS_META_FEATURES));
    fps_plan_set_metadata(&builder->plan, FPS_META_INPUT_NORM, fact(planner, FPS_META_NORM));
    if (!rehearse(planner, earlier, threads, error) || !fps_planner_check(planner, error))
        return NULL;
    const fps_pipeline_profile *profile = planner->profile;
    for (size_t i = 1; i < profile->pipeline->count; i++) {
        const fps_node *node = &profile->pipeline->nodes[i];
        planner->tables[i] = node->cells;
        planner->tables[i].in_model = true;
        if (node->passes > 0 || node->op == &fps_op_vocabulary)
            planner->is_stored[i] = recall(planner, node, "cells", &planner->tables[i]);
    }
    if (job->pipeline != NULL)
        describe_result(planner);
    return g_steal_pointer(&planner);
}

static bool add_tables(fps_planner *planner, const struct fps_workload *load, GError **error)
{
    fps_plan_builder *builder = planner->builder;
    const fps_pipeline_profile *profile = planner->profile;
    uint64_t sums = 0;
    for (size_t i = 1; i < profile->pipeline->count; i++) {
        const fps_node *node = &profile->pipeline->nodes[i];
        g_autofree char *name = fps_node_table_name(node);
        sums = MAX(sums, load->fit_passes[i] > 0 ? fps_node_sum_cells(node) : 0);
        if (node->op->count != NULL) {
            fps_node_set_metadata(node, &builder->plan, "found_bytes", (double)node->found_bytes);
            fps_node_set_metadata(node, &builder->plan, "found_count", (double)node->found_count);
        }
        if (node->cells.rows > 0 &&
            (!fps_plan_builder_add_table(builder, name, planner->tables[i], error) ||
             (profile->cells[i] != NULL && !planner->is_stored[i] &&
              !fps_plan_builder_fill_table(builder, builder->plan.tables.count - 1,
                                           profile->cells[i], error))))
            return false;
    }
    return sums == 0 ||
           fps_plan_builder_add_table(builder, FPS_FITTING_TABLE, fps_sums_table(sums), error);
}

bool fps_planner_finish(fps_planner *planner, const struct fps_alternative *options, size_t count,
                        size_t chosen, GError **error)
{
    struct fps_plan *plan = &planner->builder->plan;
    struct fps_workload load = workload_of(planner, options[chosen].passes);
    struct fps_cache_policy policy = hoard_for(planner, &load);
    g_autoptr(json_t) forecast = fps_explain_new(planner, budget_of(planner));
    for (size_t i = 0; i < load.pipeline->count; i++) {
        const fps_node *node = &load.pipeline->nodes[i];
        double seconds = policy.runs[i] * load.seconds[i] +
                         policy.shares[i] * load.bytes[i] * load.storing_seconds;
        if (load.fit_passes[i] > 0)
            seconds += fitting_seconds(
                planner, node, node->op == &fps_op_pca && node->params.method == FPS_PCA_EXACT);
        fps_explain_add_node(forecast, planner, node, seconds, &load, &policy);
    }
    fps_explain_add_learner(forecast, planner->job->app->name, options, count, chosen);
    plan->explain = json_dumps(forecast, JSON_COMPACT);
    fps_workload_store(&load, plan);
    fps_plan_set_metadata(plan, FPS_META_CACHE_BYTES, (double)budget_of(planner));
    return add_tables(planner, &load, error);
}
