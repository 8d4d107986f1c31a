#include "apps/learn/pipeline/profile.h"

#include "apps/learn/tabular/tabular.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"

enum {
    SAMPLE_RECORDS = 256,
    RESULTS_VERSION = 1, /* raise it when a step would find other cells in the same data */
    STAND_IN_PASSES = 2,
};

/* What is needed only while rehearsing. */
typedef struct stagehand {
    fps_pipeline_profile *rehearsal;
    const fps_job *job;
    const fps_fitted *earlier;
    fps_plan_builder *draft;
    unsigned threads;
    fps_tabular_schema *schema;
    fps_pipeline *stand_in;     /* the same, but that pca is quick */
    void *cells[FPS_MAX_NODES]; /* the stand-in's */
    fps_featurizer *featurizer;
    struct fps_stage_meter meter;
    struct fps_examples sample;
} stagehand;

static void clear_stagehand(stagehand *hand)
{
    g_clear_pointer(&hand->featurizer, fps_featurizer_free);
    g_clear_pointer(&hand->stand_in, fps_pipeline_free);
    g_clear_pointer(&hand->schema, fps_tabular_schema_free);
    for (size_t i = 0; i < FPS_MAX_NODES; i++)
        g_aligned_free(hand->cells[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stagehand, clear_stagehand)

void fps_pipeline_profile_free(fps_pipeline_profile *rehearsal)
{
    g_clear_pointer(&rehearsal->sample, fps_features_unref);
    g_clear_pointer(&rehearsal->pipeline, fps_pipeline_free);
    for (size_t i = 0; i < FPS_MAX_NODES; i++)
        g_bytes_unref(rehearsal->cells[i]);
    g_bytes_unref(rehearsal->unit);
    g_free(rehearsal);
}

static struct fps_digest digest_data(const stagehand *hand)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, (const uint64_t[]){RESULTS_VERSION, hand->job->seed},
                   2 * sizeof(uint64_t));
    FPS_EACH (attachment, hand->draft->plan.artifacts)
        if (hand->earlier != NULL || strcmp(attachment->name, FPS_SCHEMA_ARTIFACT) == 0)
            fps_hasher_add(&hasher, &attachment->digest, sizeof attachment->digest);
    FPS_EACH (unit, hand->draft->plan.units)
        fps_hasher_add(&hasher, &unit->digest, sizeof unit->digest);
    for (size_t i = 1; hand->earlier != NULL && i < hand->earlier->pipeline->count; i++)
        fps_hasher_add(&hasher, hand->earlier->cells[i],
                       fps_table_bytes(&hand->earlier->pipeline->nodes[i].cells));
    return fps_hasher_finish(&hasher);
}

struct fps_digest fps_pipeline_profile_key(const fps_pipeline_profile *rehearsal,
                                           const fps_node *node, const char *what)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, &rehearsal->data, sizeof rehearsal->data);
    fps_hasher_add(&hasher, &node->signature, sizeof node->signature);
    fps_hasher_add(&hasher, what, strlen(what));
    return fps_hasher_finish(&hasher);
}

static GBytes *get_unit(const stagehand *hand, size_t index, GError **error)
{
    const struct fps_plan *plan = &hand->draft->plan;
    g_autoptr(GBytes) unit = fps_plan_builder_unit(hand->draft, index, error);
    return unit != NULL &&
                   fps_examples_check(g_bytes_get_data(unit, NULL), g_bytes_get_size(unit),
                                      fps_tabular_feature_count(hand->schema),
                                      (uint64_t)fps_plan_metadata(plan, FPS_META_CLASSES), error)
               ? g_steal_pointer(&unit)
               : NULL;
}

struct scan {
    stagehand *hand;
    const fps_node *target;
    fps_batch_fn *see;
    void *const *contexts;
};

static bool scan_unit(void *context, size_t index, unsigned thread, GError **error)
{
    const struct scan *scan = context;
    g_autoptr(GBytes) unit = get_unit(scan->hand, index, error);
    if (unit == NULL)
        return false;
    struct fps_featurize_request job = {fps_examples_view(g_bytes_get_data(unit, NULL)),
                                        scan->target, (const void *const *)scan->hand->cells,
                                        .thread = thread};
    g_autoptr(fps_features) features = fps_featurize(scan->hand->featurizer, &job, error);
    g_auto(fps_batch) scratch = {0};
    if (features != NULL)
        scan->see(scan->contexts[thread],
                  (fps_batch[]){fps_batch_unpack(&features->examples, &scan->target->type, 0,
                                                 job.input.records, &scratch)});
    return features != NULL;
}

static bool scan_all(const struct fps_stats_pass *study, fps_batch_fn *see, void *const *contexts,
                     GError **error)
{
    stagehand *hand = study->self;
    struct scan scan = {hand, &hand->stand_in->nodes[study->node->inputs.at[0]->index], see,
                        contexts};
    return fps_parallel_for(hand->draft->plan.units.count, hand->threads, scan_unit, &scan, error);
}

static bool study(stagehand *hand, const fps_node *node, GBytes **cells, GError **error)
{
    struct fps_stats_pass study = {
        node,          hand->schema, fps_node_random(node, hand->job->seed, UINT64_MAX),
        hand->threads, scan_all,     hand};
    return *cells != NULL || node->op->collect_stats == NULL ||
           (*cells = node->op->collect_stats(&study, error)) != NULL;
}

static GBytes *inherit(const fps_fitted *earlier, const fps_node *node)
{
    for (size_t i = 1; i < earlier->pipeline->count; i++)
        if (earlier->cells[i] != NULL &&
            fps_digest_equal(&earlier->pipeline->nodes[i].signature, &node->signature))
            return g_bytes_new(earlier->cells[i],
                               fps_table_bytes(&earlier->pipeline->nodes[i].cells));
    return NULL;
}

/* Only a vocabulary takes long to find. */
static GBytes *recall(stagehand *hand, const fps_node *node)
{
    struct fps_digest key = fps_pipeline_profile_key(hand->rehearsal, node, "cells"), stored;
    if (node->op != &fps_op_vocabulary || hand->job->optimize != FPS_OPTIMIZE_FULL ||
        !fps_plan_builder_get_ref(hand->draft, &key, &stored))
        return NULL;
    return hand->draft->blobs.get(hand->draft->blobs.self, &stored, NULL);
}

static bool cast(stagehand *hand, fps_node *node, GError **error)
{
    fps_pipeline_profile *rehearsal = hand->rehearsal;
    GBytes **cells = &rehearsal->cells[node->index];
    *cells = hand->earlier != NULL ? inherit(hand->earlier, node) : recall(hand, node);
    rehearsal->is_reused[node->index] = *cells != NULL;
    if (node->op->count != NULL) {
        if (!study(hand, node, cells, error))
            return false;
        node->found_bytes = g_bytes_get_size(*cells);
        node->found_count = node->op->count(*cells);
    }
    if (!fps_node_bind(node, error) ||
        !(fps_check_memory(fps_table_bytes(&node->cells), "this machine",
                           hand->draft->mem_budget.where != NULL
                               ? hand->draft->mem_budget.memory_bytes / 4
                               : UINT64_MAX,
                           error) ||
          fps_fail_within(error, "%s (%s): ", node->path, node->op->name)) ||
        !study(hand, node, cells, error))
        return false;
    rehearsal->is_final[node->index] = node->passes == 0 || rehearsal->is_reused[node->index];
    return *cells == NULL || g_bytes_get_size(*cells) == fps_table_bytes(&node->cells) ||
           fps_fail(error, FPS_INVALID,
                    "%s (%s): it was fitted to other features; init needs the same columns and "
                    "categories",
                    node->path, node->op->name);
}

static fps_features *run_sample(stagehand *hand, const fps_node *target, double *bytes,
                                GError **error)
{
    return fps_featurize(hand->featurizer,
                         &(struct fps_featurize_request){hand->sample, target,
                                                         (const void *const *)hand->cells,
                                                         .bytes = bytes},
                         error);
}

static bool fit_on_sample(stagehand *hand, const fps_node *node, GError **error)
{
    g_autoptr(fps_features) input = run_sample(hand, node->inputs.at[0], NULL, error);
    struct fps_node_profile *profile = &hand->rehearsal->profiles[node->index];
    size_t size_bytes = fps_table_bytes(&node->cells);
    bool ok = input != NULL;
    for (uint64_t pass = 0; ok && pass < node->passes; pass++) {
        g_autofree double *sums = g_new0(double, node->sums);
        g_autofree void *next = g_malloc(size_bytes);
        struct fps_fit_context fitting = {node,
                                          hand->cells[node->index],
                                          pass,
                                          hand->sample.records,
                                          &input->examples,
                                          0,
                                          1,
                                          fps_node_random(node, hand->job->seed, 0),
                                          {.array = sums},
                                          sums,
                                          next};
        double began = fps_thread_seconds();
        ok = node->op->add(&fitting, error);
        profile->add_seconds = (fps_thread_seconds() - began) / hand->sample.records;
        began = fps_thread_seconds();
        ok = ok && node->op->solve(&fitting, error);
        profile->solve_seconds = fps_thread_seconds() - began;
        memcpy(hand->cells[node->index], next, ok ? size_bytes : 0);
    }
    return ok || fps_fail_within(error, "%s (%s): ", node->path, node->op->name);
}

static bool stand_in_for(stagehand *hand, const fps_node *node, GError **error)
{
    fps_node *twin = &hand->stand_in->nodes[node->index];
    bool is_final = hand->rehearsal->is_final[node->index],
         is_quick = node->op == &fps_op_pca && !is_final;
    twin->found_bytes = node->found_bytes;
    twin->found_count = node->found_count;
    if (is_quick) {
        twin->params.method = FPS_PCA_RANDOMIZED;
        twin->params.passes = STAND_IN_PASSES;
    }
    GBytes *real = hand->rehearsal->cells[node->index];
    g_autoptr(GBytes) first = real != NULL && !is_quick ? g_bytes_ref(real) : NULL;
    if (!fps_node_bind(twin, error) || !study(hand, twin, &first, error))
        return false;
    if (twin->cells.rows > 0)
        hand->cells[node->index] = g_aligned_alloc0(1, fps_table_bytes(&twin->cells), 64);
    if (first != NULL)
        memcpy(hand->cells[node->index], g_bytes_get_data(first, NULL), g_bytes_get_size(first));
    return is_final || fit_on_sample(hand, twin, error);
}

/* The faster of two runs, since the first also makes room for its results. */
static bool time_sample(stagehand *hand, GError **error)
{
    fps_pipeline_profile *rehearsal = hand->rehearsal;
    for (int run = 0; run < 2; run++) {
        double bytes[FPS_MAX_NODES] = {0};
        hand->meter = (struct fps_stage_meter){0};
        g_clear_pointer(&rehearsal->sample, fps_features_unref);
        if ((rehearsal->sample = run_sample(hand, hand->stand_in->last, bytes, error)) == NULL)
            return false;
        for (size_t i = 1; i < hand->stand_in->count; i++) {
            struct fps_node_profile *profile = &rehearsal->profiles[i];
            double seconds = fps_stage_meter_take(&hand->meter, i) / hand->sample.records;
            profile->seconds = run == 0 ? seconds : MIN(seconds, profile->seconds);
            profile->bytes = bytes[i] / hand->sample.records;
        }
    }
    return true;
}

static bool set_stage(stagehand *hand, const json_t *steps, GError **error)
{
    fps_pipeline_profile *rehearsal = hand->rehearsal;
    GBytes *schema = fps_plan_builder_artifact(hand->draft, FPS_SCHEMA_ARTIFACT, error);
    if (schema == NULL || (hand->schema = fps_tabular_schema_parse(schema, error)) == NULL ||
        (rehearsal->unit = get_unit(hand, 0, error)) == NULL ||
        (rehearsal->pipeline = fps_job_pipeline(hand->job, steps, error)) == NULL ||
        !fps_pipeline_load(rehearsal->pipeline, error))
        return false;
    hand->stand_in = fps_job_pipeline(hand->job, steps, NULL);
    hand->featurizer = fps_featurizer_new(hand->stand_in, hand->threads, &hand->meter);
    fps_pipeline_bind_input(rehearsal->pipeline, &hand->draft->plan);
    fps_pipeline_bind_input(hand->stand_in, &hand->draft->plan);
    hand->sample = fps_examples_view(g_bytes_get_data(rehearsal->unit, NULL));
    rehearsal->profiles->bytes =
        (double)g_bytes_get_size(rehearsal->unit) / (hand->sample.records + hand->sample.held_out);
    hand->sample.records = MIN(hand->sample.records, SAMPLE_RECORDS);
    hand->sample.held_out = 0;
    rehearsal->data = digest_data(hand);
    return true;
}

fps_pipeline_profile *fps_pipeline_profile_new(const fps_job *job, const json_t *steps,
                                               const fps_fitted *earlier, fps_plan_builder *builder,
                                               unsigned threads, GError **error)
{
    g_autoptr(fps_pipeline_profile) rehearsal = g_new0(fps_pipeline_profile, 1);
    g_auto(stagehand) hand = {rehearsal, job, earlier, builder, .threads = threads};
    if (!set_stage(&hand, steps, error))
        return NULL;
    for (fps_node *node = rehearsal->pipeline->nodes + 1;
         node < rehearsal->pipeline->nodes + rehearsal->pipeline->count; node++)
        if (!cast(&hand, node, error) || !stand_in_for(&hand, node, error))
            return NULL;
    return time_sample(&hand, error) ? g_steal_pointer(&rehearsal) : NULL;
}
