#include "apps/learn/pipeline/memory.h"

#include "apps/learn/pipeline/cache_policy.h"
#include "apps/learn/pipeline/featurizer.h"
#include "apps/learn/pipeline/rounds.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define SAMPLE_MARGIN 1.15
#define SPARSE_ENTRY_BYTES 8
#define MAX_CELLS_PER_ENTRY 4     /* sparse features at least this full are made dense */
#define GROWTH 2                  /* of a buffer that doubles, with those that it has outgrown */
#define RENUMBERED_ENTRY_BYTES 40 /* to trim a unit's entries and to sort them by column */
#define FITTED_COLUMN_BYTES 28    /* in fps_sums_add_powers */
#define OPENED_FEATURE_BYTES 8    /* what most steps make of their cells, for each input feature */
#define VOCABULARY_WORD_BYTES 64  /* in a hash table */

struct sizing {
    const fps_pipeline *pipeline;
    const struct fps_plan *plan;
    struct fps_workload workload;
    struct fps_unit_shape input;
    double records; /* of all units */
    double threads;
};

static bool is_dense(const fps_node *node)
{
    return !node->type.sparse && !fps_record_type_is_text(&node->type);
}

/* The size of one record of a node's output, in a batch. */
static double record_bytes(const struct sizing *s, const fps_node *node)
{
    if (is_dense(node))
        return (double)node->type.width * sizeof(float);
    if (node->op == NULL)
        return node->type.sparse ? SPARSE_ENTRY_BYTES * s->input.entries / s->input.records : 0;
    return SAMPLE_MARGIN * s->workload.bytes[node->index] / s->records + sizeof(uint32_t);
}

static struct fps_unit_shape shape_of(const struct sizing *s, const fps_node *node)
{
    if (node->op == NULL)
        return s->input;
    double width = (double)node->type.width, records = s->input.records;
    double entries = is_dense(node) ? width : record_bytes(s, node) / SPARSE_ENTRY_BYTES;
    bool may_be_dense = width <= MAX_CELLS_PER_ENTRY * entries;
    return (struct fps_unit_shape){records, records * (may_be_dense ? width : entries),
                                   fmin(width, records * entries), may_be_dense};
}

/* A unit's features as they are kept. */
static double features_bytes(const struct sizing *s, const fps_node *node)
{
    struct fps_unit_shape shape = shape_of(s, node);
    if (fps_record_type_is_text(&node->type))
        return shape.records * (record_bytes(s, node) + sizeof(double));
    return shape.columns * sizeof(uint32_t) + shape.records * sizeof(double) +
           fmax(shape.records * record_bytes(s, node),
                shape.may_be_dense ? shape.entries * sizeof(float) : 0);
}

/* The same while they are collected. */
static double collecting_bytes(const struct sizing *s, const fps_node *node)
{
    if (node->op == NULL || is_dense(node))
        return node->op != NULL ? features_bytes(s, node) : 0;
    return GROWTH * features_bytes(s, node) +
           (node->type.sparse ? RENUMBERED_ENTRY_BYTES * shape_of(s, node).entries : 0);
}

/* Whether the featurizer holds a whole batch of a node's output, and not just one record. */
static bool is_batched(const struct sizing *s, const fps_node *node, const bool *by_record)
{
    bool batched = !by_record[node->index] || node == s->pipeline->last;
    for (const fps_node *user = node + 1; user <= s->pipeline->last; user++)
        FPS_EACH (input, user->inputs)
            batched |= *input == node && (!by_record[user->index] || user->passes > 0);
    return batched;
}

/* A thread's batch of each node, and the copy of an input that a step needs in the other layout. */
static double batches_bytes(const struct sizing *s)
{
    bool by_record[FPS_MAX_NODES] = {false};
    fps_choose_by_record(s->pipeline, s->pipeline->last, by_record);
    double batch = fmin(FPS_BATCH_RECORDS, s->input.records), size_bytes = 0, converted_bytes = 0;
    for (const fps_node *node = s->pipeline->nodes; node <= s->pipeline->last; node++) {
        size_bytes += (is_batched(s, node, by_record) ? batch + 1 : 2) * record_bytes(s, node) *
                      (is_dense(node) && !by_record[node->index] ? 1 : GROWTH);
        const struct fps_record_type *given = node->op != NULL ? fps_node_input(node) : NULL;
        if (given != NULL &&
            node->op->input_layout == (given->sparse ? FPS_DENSE : FPS_SPARSE_ENTRIES))
            converted_bytes = fmax(converted_bytes, (by_record[node->index] ? 1 : batch) *
                                                        (double)given->width * SPARSE_ENTRY_BYTES);
    }
    return size_bytes + converted_bytes;
}

/* What a step keeps for the length of a run, and what it takes to apply it. */
static double applying_bytes(const struct sizing *s, const fps_node *node)
{
    double width = (double)node->type.width;
    if (node->op == &fps_op_vocabulary)
        return (double)fps_table_bytes(&node->cells) + VOCABULARY_WORD_BYTES * width;
    if (node->op == &fps_op_convolve)
        return fps_blas_bytes(s->threads, 1024, sizeof(float)) +
               s->threads * sizeof(float) *
                   (width + (double)(node->type.rows * node->type.columns * node->cells.rows));
    if (node->op->depends_on_batch)
        return fps_blas_bytes(s->threads, (double)node->cells.width, sizeof(float));
    return node->op->open != NULL ? OPENED_FEATURE_BYTES * (double)fps_node_input(node)->width : 0;
}

/* What all threads take to add to a step's sums, or one to solve for its cells. */
static double fitting_bytes(const struct sizing *s, const fps_node *node)
{
    struct fps_unit_shape input = shape_of(s, node->inputs.at[0]);
    double size_bytes = node->op->fitting_bytes != NULL
                            ? node->op->fitting_bytes(node, &input, s->threads)
                            : s->threads * FITTED_COLUMN_BYTES * input.columns;
    return size_bytes + (node->has_wide_sums ? (double)node->sums * sizeof(double) : 0);
}

/* The nodes that a worker with all units could cache. Whether a cheap one is worth storing depends
 * on measured speeds, which differ between `check` and `run`, so it counts either way. */
static uint64_t cacheable_nodes(const struct sizing *s, uint64_t budget_bytes)
{
    struct fps_workload free_storage = s->workload;
    free_storage.storing_seconds = 0;
    return fps_cache_policy_caching(&s->workload, budget_bytes, 1).nodes |
           fps_cache_policy_caching(&free_storage, budget_bytes, 1).nodes;
}

/* Adds those nodes' features, and returns what it takes to collect them for one unit. The cache
 * that is planned for a smaller share is held to the same size. */
static double add_cache(const struct sizing *s, struct fps_memory_needs *needs)
{
    double budget_bytes = fmin(fmax(fps_plan_metadata(s->plan, FPS_META_CACHE_BYTES), 0), 0x1p62);
    uint64_t nodes = cacheable_nodes(s, (uint64_t)budget_bytes);
    double size_bytes = 0, unit_bytes = 0;
    for (const fps_node *node = s->pipeline->nodes + 1; node <= s->pipeline->last; node++) {
        if ((nodes >> node->index & 1) == 0)
            continue;
        size_bytes += (double)s->plan->units.count * features_bytes(s, node);
        unit_bytes += node != s->pipeline->last ? collecting_bytes(s, node) : 0;
    }
    needs->cache_bytes = fmin(size_bytes, budget_bytes);
    return unit_bytes;
}

static struct fps_memory_needs needs_of(const struct sizing *s)
{
    struct fps_memory_needs needs = {0};
    double peak_bytes = s->threads * collecting_bytes(s, s->pipeline->last);
    for (const fps_node *node = s->pipeline->nodes + 1; node <= s->pipeline->last; node++) {
        double cells_bytes = (double)fps_table_bytes(&node->cells);
        needs.scratch_bytes += applying_bytes(s, node);
        needs.constant_bytes += s->workload.fit_passes[node->index] == 0 ? cells_bytes : 0;
        if (s->workload.fit_passes[node->index] == 0)
            continue;
        peak_bytes = fmax(peak_bytes, s->threads * collecting_bytes(s, node->inputs.at[0]) +
                                          fitting_bytes(s, node));
        needs.assigned_bytes = fmax(needs.assigned_bytes, cells_bytes);
        needs.sums_bytes =
            fmax(needs.sums_bytes, (double)fps_node_sum_cells(node) * sizeof(double));
    }
    needs.output_bytes = needs.sums_bytes + needs.assigned_bytes;
    double thread_bytes = batches_bytes(s) + add_cache(s, &needs);
    needs.scratch_bytes += peak_bytes + s->threads * thread_bytes;
    return needs;
}

struct fps_memory_needs fps_pipeline_memory(const fps_job *job, const struct fps_plan *plan,
                                            double threads, struct fps_unit_shape *unit)
{
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, NULL);
    struct sizing s = {pipeline,
                       plan,
                       fps_workload_of(pipeline, plan),
                       *unit,
                       fps_plan_metadata(plan, FPS_META_TRAINING) +
                           fps_plan_metadata(plan, FPS_META_TEST),
                       threads};
    *unit = shape_of(&s, pipeline->last);
    return needs_of(&s);
}
