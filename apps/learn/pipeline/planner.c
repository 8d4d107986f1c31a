#include "apps/learn/pipeline/planner.h"

#include "apps/learn/pipeline/cache_policy.h"
#include "apps/learn/pipeline/rounds.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define CALIBRATION_SECONDS 0.004
#define STORING_STEPS 0.4  /* scattered additions for each cached byte, whose pages are new */
#define EIGEN_OPERATIONS 6 /* times the cube of the side, at the speed of a product */

enum {
    DEFAULT_CACHE_DIVISOR = 2 /* the cache gets a worker's memory divided by this */
};

void fps_planner_free(fps_planner *planner)
{
    g_clear_pointer(&planner->profile, fps_pipeline_profile_free);
    g_hash_table_unref(planner->pca_alternatives);
    g_free(planner);
}

static double metadata(const fps_planner *planner, const char *name)
{
    return fps_plan_metadata(&planner->builder->plan, name);
}

struct fps_data_size fps_planner_data_size(const fps_planner *planner, const fps_node *node)
{
    struct fps_data_size data_size = {metadata(planner, FPS_META_TRAINING),
                                      (double)planner->builder->plan.units.count,
                                      .width = (double)node->type.width};
    data_size.entries =
        node->op == NULL ? metadata(planner, FPS_META_ENTRIES)
                         : planner->profile->nodes[node->index].bytes / (node->type.sparse ? 8 : 4);
    data_size.dense = 4 * data_size.entries >= data_size.width;
    data_size.entries = data_size.dense ? data_size.width : data_size.entries;
    data_size.columns = fmin(data_size.width, data_size.entries * data_size.records /
                                                      data_size.units / (data_size.dense ? 1 : 2) +
                                                  data_size.entries);
    return data_size;
}

static uint64_t budget_of(const fps_planner *planner)
{
    if (planner->job->optimize != FPS_OPTIMIZE_FULL || planner->job->pipeline == NULL)
        return 0;
    return planner->job->cache_bytes.is_set ? planner->job->cache_bytes.value
                                            : planner->cluster.memory_bytes / DEFAULT_CACHE_DIVISOR;
}

static struct fps_workload workload_of(const fps_planner *planner, double learner_passes)
{
    const fps_pipeline_profile *profile = planner->profile;
    double records = metadata(planner, FPS_META_TRAINING),
           all = records + metadata(planner, FPS_META_TEST);
    struct fps_workload workload = {profile->pipeline, .learner_passes = learner_passes,
                                    .storing_seconds = planner->storing_seconds};
    for (size_t i = 0; i < profile->pipeline->count; i++) {
        workload.seconds[i] =
            profile->nodes[i].seconds * (budget_of(planner) > 0 ? all : records) / planner->speedup;
        workload.bytes[i] = profile->nodes[i].bytes * all;
        workload.fit_passes[i] = profile->is_final[i] || planner->is_stored[i]
                                     ? 0
                                     : (double)profile->pipeline->nodes[i].passes;
    }
    return workload;
}

static struct fps_cache_policy cache_policy_for(const fps_planner *planner,
                                                const struct fps_workload *workload)
{
    return fps_cache_policy_choose(workload, (double)budget_of(planner) * planner->cluster.workers);
}

double fps_planner_seconds(const fps_planner *planner, double learner_passes)
{
    struct fps_workload workload = workload_of(planner, learner_passes);
    return cache_policy_for(planner, &workload).seconds;
}

/* The time to fit a node, not counting the runs of the steps before it. */
static double fitting_seconds(const fps_planner *planner, const fps_node *node, bool exact_pca)
{
    const struct fps_cluster_capacity *cluster = &planner->cluster;
    const struct fps_node_profile *profile = &planner->profile->nodes[node->index];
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
    struct fps_alternative *alternatives = g_new0(struct fps_alternative, FPS_PCA_ALTERNATIVES);
    struct fps_workload workload = workload_of(planner, 1);
    workload.fit_passes[node->index] = 0;
    double others_seconds = cache_policy_for(planner, &workload).seconds;
    alternatives[0] = (struct fps_alternative){
        "exact", .passes = 1, .infeasible = fps_pca_infeasible(planner, node, true)};
    alternatives[1] =
        (struct fps_alternative){"randomized", .passes = (double)node->passes,
                                 .infeasible = fps_pca_infeasible(planner, node, false)};
    for (size_t i = 0; i < FPS_PCA_ALTERNATIVES; i++) {
        workload.fit_passes[node->index] = alternatives[i].passes;
        alternatives[i].own_seconds =
            alternatives[i].infeasible == NULL ? fitting_seconds(planner, node, i == 0) : NAN;
        alternatives[i].seconds = alternatives[i].own_seconds +
                                  cache_policy_for(planner, &workload).seconds - others_seconds;
    }
    bool may_optimize = planner->job->optimize != FPS_OPTIMIZE_NONE;
    set_method(node,
               alternatives[may_optimize ? fps_alternatives_best(alternatives, FPS_PCA_ALTERNATIVES)
                                         : alternatives[0].infeasible != NULL]
                   .name);
    g_hash_table_insert(planner->pca_alternatives, g_strdup(node->path), alternatives);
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

/* Choosing the methods of pca can make more steps equal, so the pipeline is then profiled again. */
static bool profile_pipeline(fps_planner *planner, const fps_fitted *earlier, unsigned threads,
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

static bool find_stored(const fps_planner *planner, const fps_node *node, const char *what,
                        struct fps_table *table)
{
    if (planner->job->optimize != FPS_OPTIMIZE_FULL)
        return false;
    table->key = fps_pipeline_profile_key(planner->profile, node, what);
    return fps_plan_builder_get_ref(planner->builder, &table->key, &table->initial);
}

bool fps_planner_reuse_table(const fps_planner *planner, const char *what, struct fps_table *table)
{
    return find_stored(planner, planner->profile->pipeline->last, what, table);
}

/* The norm is measured on the sample, and rounded so that timing or a last bit cannot change it. */
static void describe_result(fps_planner *planner)
{
    struct fps_plan *plan = &planner->builder->plan;
    const struct fps_record_type *type = &planner->profile->pipeline->last->type;
    struct fps_examples_stats stats =
        fps_examples_compute_stats(&planner->profile->sample->examples);
    double norm = stats.squares / (double)stats.records;
    fps_plan_set_metadata(plan, FPS_META_FEATURES, (double)type->width);
    fps_plan_set_metadata(plan, FPS_META_VALUE_BOUND, exp2(ceil(log2(type->norm) / 2)));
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
    /* In CPU time, as the profile is. */
    struct fps_calibration own = fps_calibrate_cpu(CALIBRATION_SECONDS);
    planner->cluster = fps_plan_builder_cluster_capacity(builder, own);
    planner->speedup = sqrt(planner->cluster.calibration.flops / own.flops *
                            planner->cluster.calibration.scatter_rate / own.scatter_rate);
    /* Scaled like the steps' times, so that load on the workers cannot tip the cache policy. */
    planner->storing_seconds = STORING_STEPS / own.scatter_rate / planner->speedup;
    fps_plan_set_metadata(&builder->plan, FPS_META_INPUT_FEATURES,
                          metadata(planner, FPS_META_FEATURES));
    fps_plan_set_metadata(&builder->plan, FPS_META_INPUT_NORM, metadata(planner, FPS_META_NORM));
    if (!profile_pipeline(planner, earlier, threads, error) || !fps_planner_check(planner, error))
        return NULL;
    const fps_pipeline_profile *profile = planner->profile;
    for (size_t i = 1; i < profile->pipeline->count; i++) {
        const fps_node *node = &profile->pipeline->nodes[i];
        if (node->op->count != NULL) {
            fps_node_set_metadata(node, &builder->plan, "found_bytes", (double)node->found_bytes);
            fps_node_set_metadata(node, &builder->plan, "found_count", (double)node->found_count);
        }
        planner->tables[i] = node->cells;
        planner->tables[i].in_model = true;
        if (node->passes > 0 || node->op == &fps_op_vocabulary)
            planner->is_stored[i] = find_stored(planner, node, "cells", &planner->tables[i]);
    }
    if (job->pipeline != NULL)
        describe_result(planner);
    return g_steal_pointer(&planner);
}

static bool add_tables(fps_planner *planner, const struct fps_workload *workload, GError **error)
{
    fps_plan_builder *builder = planner->builder;
    const fps_pipeline_profile *profile = planner->profile;
    uint64_t sums = 0;
    for (size_t i = 1; i < profile->pipeline->count; i++) {
        const fps_node *node = &profile->pipeline->nodes[i];
        g_autofree char *name = fps_node_table_name(node);
        sums = MAX(sums, workload->fit_passes[i] > 0 ? fps_node_sum_cells(node) : 0);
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

bool fps_planner_finish(fps_planner *planner, const struct fps_alternative *alternatives,
                        size_t count, size_t chosen, GError **error)
{
    struct fps_plan *plan = &planner->builder->plan;
    struct fps_workload workload = workload_of(planner, alternatives[chosen].passes);
    struct fps_cache_policy policy = cache_policy_for(planner, &workload);
    g_autoptr(json_t) explain = fps_explain_new(planner, budget_of(planner));
    for (size_t i = 0; i < workload.pipeline->count; i++) {
        const fps_node *node = &workload.pipeline->nodes[i];
        double seconds = policy.runs[i] * workload.seconds[i] +
                         policy.shares[i] * workload.bytes[i] * workload.storing_seconds;
        if (workload.fit_passes[i] > 0)
            seconds += fitting_seconds(
                planner, node, node->op == &fps_op_pca && node->params.method == FPS_PCA_EXACT);
        fps_explain_add_node(explain, planner, node, seconds, &workload, &policy);
    }
    fps_explain_add_learner(explain, planner->job->app->name, alternatives, count, chosen);
    plan->explain = json_dumps(explain, JSON_COMPACT);
    fps_workload_store(&workload, plan);
    fps_plan_set_metadata(plan, FPS_META_CACHE_BYTES, (double)budget_of(planner));
    return add_tables(planner, &workload, error);
}
