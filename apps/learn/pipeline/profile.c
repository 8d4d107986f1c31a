#include <config.h>

#include "apps/learn/pipeline/profile.h"

#include "apps/learn/tabular/tabular.h"
#include "apps/lib/aligned.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"

enum {
    SAMPLE_RECORDS = 256,
    RESULTS_VERSION = 2, /* raise it when a step would fit other cells to the same data */
    PROXY_PCA_PASSES = 2,
};

/* The state that is needed only while profiling. */
typedef struct profiler {
    fps_pipeline_profile *profile;
    const fps_job *job;
    const fps_fitted *earlier;
    fps_plan_builder *builder;
    unsigned threads;
    fps_tabular_schema *schema;
    fps_pipeline *proxy;        /* a copy of the pipeline in which pca is cheap to fit */
    void *cells[FPS_MAX_NODES]; /* of the proxy */
    fps_featurizer *featurizer;
    struct fps_stage_meter meter;
    struct fps_examples sample;
} profiler;

static void clear_profiler(profiler *p)
{
    g_clear_pointer(&p->featurizer, fps_featurizer_free);
    g_clear_pointer(&p->proxy, fps_pipeline_free);
    g_clear_pointer(&p->schema, fps_tabular_schema_free);
    for (size_t i = 0; i < FPS_MAX_NODES; i++)
        fps_aligned_free(p->cells[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(profiler, clear_profiler)

void fps_pipeline_profile_free(fps_pipeline_profile *profile)
{
    g_clear_pointer(&profile->sample, fps_features_unref);
    g_clear_pointer(&profile->pipeline, fps_pipeline_free);
    for (size_t i = 0; i < FPS_MAX_NODES; i++)
        g_bytes_unref(profile->cells[i]);
    g_bytes_unref(profile->unit);
    g_free(profile);
}

static struct fps_digest digest_data(const profiler *p)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, PACKAGE_VERSION, sizeof PACKAGE_VERSION);
    fps_hasher_add(&hasher, (const uint64_t[]){RESULTS_VERSION, p->job->seed},
                   2 * sizeof(uint64_t));
    FPS_EACH (artifact, p->builder->plan.artifacts)
        if (p->earlier != NULL || strcmp(artifact->name, FPS_SCHEMA_ARTIFACT) == 0)
            fps_hasher_add(&hasher, &artifact->digest, sizeof artifact->digest);
    FPS_EACH (unit, p->builder->plan.units)
        fps_hasher_add(&hasher, &unit->digest, sizeof unit->digest);
    for (size_t i = 1; p->earlier != NULL && i < p->earlier->pipeline->count; i++)
        fps_hasher_add(&hasher, p->earlier->cells[i],
                       fps_table_bytes(&p->earlier->pipeline->nodes[i].cells));
    return fps_hasher_finish(&hasher);
}

struct fps_digest fps_pipeline_profile_key(const fps_pipeline_profile *profile,
                                           const fps_node *node, const char *what)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, &profile->data, sizeof profile->data);
    fps_hasher_add(&hasher, &node->signature, sizeof node->signature);
    fps_hasher_add(&hasher, what, strlen(what));
    return fps_hasher_finish(&hasher);
}

static GBytes *get_unit(const profiler *p, size_t index, GError **error)
{
    const struct fps_plan *plan = &p->builder->plan;
    g_autoptr(GBytes) unit = fps_plan_builder_unit(p->builder, index, error);
    return unit != NULL &&
                   fps_examples_check(g_bytes_get_data(unit, NULL), g_bytes_get_size(unit),
                                      fps_tabular_feature_count(p->schema),
                                      (uint64_t)fps_plan_metadata(plan, FPS_META_CLASSES), error)
               ? g_steal_pointer(&unit)
               : NULL;
}

struct scan {
    profiler *profiler;
    const fps_node *target;
    fps_batch_fn *handle_batch;
    void *const *contexts;
};

static bool scan_unit(void *context, size_t index, unsigned thread, GError **error)
{
    const struct scan *scan = context;
    g_autoptr(GBytes) unit = get_unit(scan->profiler, index, error);
    if (unit == NULL)
        return false;
    struct fps_featurize_request request = {
        fps_examples_view(g_bytes_get_data(unit, NULL)), scan->target,
        (const void *const *)scan->profiler->cells, .thread = thread};
    g_autoptr(fps_features) features = fps_featurize(scan->profiler->featurizer, &request, error);
    g_auto(fps_batch) scratch = {0};
    if (features != NULL)
        scan->handle_batch(scan->contexts[thread],
                           (fps_batch[]){fps_batch_unpack(&features->examples, &scan->target->type,
                                                          0, request.input.records, &scratch)});
    return features != NULL;
}

static bool scan_all(const struct fps_stats_pass *pass, fps_batch_fn *handle_batch,
                     void *const *contexts, GError **error)
{
    profiler *p = pass->self;
    struct scan scan = {p, &p->proxy->nodes[pass->node->inputs.at[0]->index], handle_batch,
                        contexts};
    return fps_parallel_for(p->builder->plan.units.count, p->threads, scan_unit, &scan, error);
}

static bool collect_stats(profiler *p, const fps_node *node, GBytes **cells, GError **error)
{
    struct fps_stats_pass pass = {
        node, p->schema, fps_node_random(node, p->job->seed, UINT64_MAX), p->threads, scan_all, p};
    return *cells != NULL || node->op->collect_stats == NULL ||
           (*cells = node->op->collect_stats(&pass, error)) != NULL;
}

static GBytes *cells_from_init(const fps_fitted *earlier, const fps_node *node)
{
    for (size_t i = 1; i < earlier->pipeline->count; i++)
        if (earlier->cells[i] != NULL &&
            fps_digest_equal(&earlier->pipeline->nodes[i].signature, &node->signature))
            return g_bytes_new(earlier->cells[i],
                               fps_table_bytes(&earlier->pipeline->nodes[i].cells));
    return NULL;
}

/* The node's cells from an earlier job, or NULL. Only a vocabulary is slow enough to be worth
 * looking up. */
static GBytes *find_stored_cells(profiler *p, const fps_node *node)
{
    struct fps_digest key = fps_pipeline_profile_key(p->profile, node, "cells"), stored;
    if (node->op != &fps_op_vocabulary || p->job->optimize != FPS_OPTIMIZE_FULL ||
        !fps_plan_builder_get_ref(p->builder, &key, &stored))
        return NULL;
    return p->builder->blobs.get(p->builder->blobs.self, &stored, NULL);
}

static bool init_node(profiler *p, fps_node *node, GError **error)
{
    fps_pipeline_profile *profile = p->profile;
    GBytes **cells = &profile->cells[node->index];
    /* Otherwise the input has an encoding of its own, which fills its missing values. */
    bool inherits = p->earlier != NULL && !fps_pipeline_keeps_columns(profile->pipeline);
    *cells = inherits ? cells_from_init(p->earlier, node) : find_stored_cells(p, node);
    profile->is_reused[node->index] = *cells != NULL;
    if (node->op->count != NULL) {
        if (!collect_stats(p, node, cells, error))
            return false;
        node->found_bytes = g_bytes_get_size(*cells);
        node->found_count = node->op->count(*cells);
    }
    if (!fps_node_bind(node, error) ||
        !(fps_check_memory(fps_table_bytes(&node->cells), "this machine",
                           p->builder->mem_budget.where != NULL
                               ? p->builder->mem_budget.memory_bytes / 4
                               : UINT64_MAX,
                           error) ||
          fps_fail_within(error, "%s (%s): ", node->path, node->op->name)) ||
        !collect_stats(p, node, cells, error))
        return false;
    profile->is_final[node->index] = node->passes == 0 || profile->is_reused[node->index];
    return *cells == NULL || g_bytes_get_size(*cells) == fps_table_bytes(&node->cells) ||
           fps_fail(error, FPS_INVALID,
                    "%s (%s): it was fitted to other features; init needs the same columns and "
                    "categories",
                    node->path, node->op->name);
}

static fps_features *run_sample(profiler *p, const fps_node *target, double *bytes, GError **error)
{
    return fps_featurize(p->featurizer,
                         &(struct fps_featurize_request){
                             p->sample, target, (const void *const *)p->cells, .bytes = bytes},
                         error);
}

static bool fit_on_sample(profiler *p, const fps_node *node, GError **error)
{
    g_autoptr(fps_features) input = run_sample(p, node->inputs.at[0], NULL, error);
    struct fps_node_profile *node_profile = &p->profile->nodes[node->index];
    size_t size_bytes = fps_table_bytes(&node->cells);
    bool ok = input != NULL;
    for (uint64_t pass = 0; ok && pass < node->passes; pass++) {
        g_autofree double *sums = g_new0(double, node->sums);
        g_autofree void *next = g_malloc(size_bytes);
        struct fps_fit_context fitting = {node,
                                          p->cells[node->index],
                                          pass,
                                          p->sample.records,
                                          &input->examples,
                                          0,
                                          1,
                                          fps_node_random(node, p->job->seed, 0),
                                          {.array = sums},
                                          sums,
                                          next};
        double began = fps_thread_seconds();
        ok = node->op->add(&fitting, error);
        node_profile->add_seconds = (fps_thread_seconds() - began) / p->sample.records;
        began = fps_thread_seconds();
        ok = ok && node->op->solve(&fitting, error);
        node_profile->solve_seconds = fps_thread_seconds() - began;
        memcpy(p->cells[node->index], next, ok ? size_bytes : 0);
    }
    return ok || fps_fail_within(error, "%s (%s): ", node->path, node->op->name);
}

static bool init_proxy_node(profiler *p, const fps_node *node, GError **error)
{
    fps_node *proxy = &p->proxy->nodes[node->index];
    bool is_final = p->profile->is_final[node->index],
         is_quick = node->op == &fps_op_pca && !is_final;
    proxy->found_bytes = node->found_bytes;
    proxy->found_count = node->found_count;
    if (is_quick) {
        proxy->params.method = FPS_PCA_RANDOMIZED;
        proxy->params.passes = PROXY_PCA_PASSES;
    }
    GBytes *real = p->profile->cells[node->index];
    g_autoptr(GBytes) first = real != NULL && !is_quick ? g_bytes_ref(real) : NULL;
    if (!fps_node_bind(proxy, error) || !collect_stats(p, proxy, &first, error))
        return false;
    if (proxy->cells.rows > 0)
        p->cells[node->index] = fps_aligned_alloc0(1, fps_table_bytes(&proxy->cells));
    if (first != NULL)
        memcpy(p->cells[node->index], g_bytes_get_data(first, NULL), g_bytes_get_size(first));
    return is_final || fit_on_sample(p, proxy, error);
}

/* Takes the faster of two runs, since the first also allocates its buffers. */
static bool time_sample(profiler *p, GError **error)
{
    fps_pipeline_profile *profile = p->profile;
    for (int run = 0; run < 2; run++) {
        double bytes[FPS_MAX_NODES] = {0};
        p->meter = (struct fps_stage_meter){0};
        g_clear_pointer(&profile->sample, fps_features_unref);
        if ((profile->sample = run_sample(p, p->proxy->last, bytes, error)) == NULL)
            return false;
        for (size_t i = 1; i < p->proxy->count; i++) {
            struct fps_node_profile *node_profile = &profile->nodes[i];
            double seconds = fps_stage_meter_take(&p->meter, i) / p->sample.records;
            node_profile->seconds = run == 0 ? seconds : MIN(seconds, node_profile->seconds);
            node_profile->bytes = bytes[i] / p->sample.records;
        }
    }
    return true;
}

static bool init_profiler(profiler *p, const json_t *steps, GError **error)
{
    fps_pipeline_profile *profile = p->profile;
    GBytes *schema = fps_plan_builder_artifact(p->builder, FPS_SCHEMA_ARTIFACT, error);
    if (schema == NULL || (p->schema = fps_tabular_schema_parse(schema, error)) == NULL ||
        (profile->unit = get_unit(p, 0, error)) == NULL ||
        (profile->pipeline = fps_job_pipeline(p->job, steps, error)) == NULL ||
        !fps_pipeline_load(profile->pipeline, error))
        return false;
    p->proxy = fps_job_pipeline(p->job, steps, NULL);
    p->featurizer = fps_featurizer_new(p->proxy, p->threads, &p->meter);
    /* The vocabulary and weights of `init` are for words as that model split them. */
    if (fps_record_type_is_text(&p->proxy->nodes->type))
        fps_plan_set_metadata(&p->builder->plan, FPS_META_TEXT_VERSION,
                              p->earlier != NULL ? p->earlier->pipeline->nodes->text_version
                                                 : FPS_TEXT_VERSION);
    fps_pipeline_bind_input(profile->pipeline, &p->builder->plan);
    fps_pipeline_bind_input(p->proxy, &p->builder->plan);
    p->sample = fps_examples_view(g_bytes_get_data(profile->unit, NULL));
    profile->nodes->bytes =
        (double)g_bytes_get_size(profile->unit) / (p->sample.records + p->sample.held_out);
    p->sample.records = MIN(p->sample.records, SAMPLE_RECORDS);
    p->sample.held_out = 0;
    profile->data = digest_data(p);
    return true;
}

fps_pipeline_profile *fps_pipeline_profile_new(const fps_job *job, const json_t *steps,
                                               const fps_fitted *earlier, fps_plan_builder *builder,
                                               unsigned threads, GError **error)
{
    g_autoptr(fps_pipeline_profile) profile = g_new0(fps_pipeline_profile, 1);
    g_auto(profiler) p = {profile, job, earlier, builder, .threads = threads};
    if (!init_profiler(&p, steps, error))
        return NULL;
    for (fps_node *node = profile->pipeline->nodes + 1;
         node < profile->pipeline->nodes + profile->pipeline->count; node++)
        if (!init_node(&p, node, error) || !init_proxy_node(&p, node, error))
            return NULL;
    return time_sample(&p, error) ? g_steal_pointer(&profile) : NULL;
}
