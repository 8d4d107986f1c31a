#include "apps/learn/memory.h"

#include "apps/learn/pipeline/memory.h"
#include "apps/learn/pipeline/pipeline.h"
#include "apps/learn/solvers/least_squares.h"
#include "apps/learn/update.h"
#include "common/model/row_sums.h"

#include <math.h>

#define PASS_BYTES 0x1p20 /* the blocks of records in kernels_f64.c, unless they are wide */
#define MIN_PASS_RECORDS 16

struct learner {
    const fps_job *job;
    const struct fps_learner_params *params;
    const struct fps_plan *plan;
    struct fps_net net;
    struct fps_unit_shape unit; /* as the learner gets it */
    double units, busy_threads;
    double local_rows;
};

/* Records are dealt to units in turn, and so are those that are held out. A site may have all. */
static struct fps_unit_shape input_shape(const fps_job *job, const struct fps_plan *plan)
{
    struct fps_unit_sizes largest = fps_unit_sizes_of(plan, FPS_GROUP_TRAINING);
    double training = fps_plan_metadata(plan, FPS_META_TRAINING);
    double growth = 1 + fps_plan_metadata(plan, FPS_META_TEST) / training;
    double features = fps_plan_metadata(plan, job->pipeline != NULL ? FPS_META_INPUT_FEATURES
                                                                    : FPS_META_FEATURES);
    if (fps_plan_is_federated(plan))
        return (struct fps_unit_shape){2 * training, 2 * training * features, features, true};
    double columns = fps_plan_metadata(plan, FPS_META_UNIT_COLUMNS);
    struct fps_unit_shape shape = {growth * largest.parameters + 1, growth * largest.records,
                                   fmin(features, columns > 0 ? columns : largest.input_bytes / 4),
                                   .may_be_dense = true};
    /* A dense unit has at least a byte for each cell. */
    shape.may_be_dense = largest.parameters * shape.columns <= largest.input_bytes;
    return shape;
}

static double local_cells(const struct learner *l)
{
    return l->local_rows * l->net.widths[0];
}

static double sgd_thread_bytes(const struct learner *l)
{
    size_t term_rows = fps_local_sgd_term_rows(&l->net, l->plan, (size_t)fmax(l->local_rows, 1));
    return local_cells(l) * sizeof(float) * (l->params->proximal > 0 ? 2 : 1) +
           (double)term_rows * l->net.widths[0] * sizeof(double) +
           fps_f32_kernels_bytes(&l->net, &l->unit, (double)l->params->batch) +
           l->unit.records * sizeof(uint32_t);
}

/* The local model and its terms, of which a matrix product takes aligned copies. k-means copies a
 * unit's values to take their factors out. */
static double exact_thread_bytes(const struct learner *l)
{
    double width = l->net.widths[0], dense_columns = l->unit.may_be_dense ? l->unit.columns : 0;
    double cells = 2 * local_cells(l) + (width > 1 ? 2 * dense_columns * width : 0) +
                   MIN_PASS_RECORDS * (dense_columns + 2 * width) + 2 * l->unit.columns;
    bool copies_values = l->net.loss == FPS_LOSS_NEAREST && l->plan->row_scales.count > 0;
    return PASS_BYTES + cells * sizeof(double) +
           (copies_values ? l->unit.entries * sizeof(float) : 0);
}

/* The widest matrix that OpenBLAS gets, or 0 if the net does without it. */
static double blas_side(const struct learner *l)
{
    double side = 0;
    for (size_t layer = 0; layer < l->net.layers; layer++)
        side = fmax(side, l->net.widths[layer]);
    return side > 1 ? fmax(side, l->unit.may_be_dense ? fmin(l->unit.columns, 1024) : 0) : 0;
}

static double summing_units(const struct learner *l)
{
    if (fps_plan_is_federated(l->plan))
        return fmax((double)l->plan->initial_sites, (double)l->job->min_workers);
    if (l->params->solver != FPS_SOLVER_SGD || l->job->select.policy == FPS_SELECT_ALL)
        return l->units;
    return (double)fps_draw_count(l->job, l->plan->units.count, l->params->optimizer);
}

/* What a push of SGD has for each of its terms. */
static double packed_term_bytes(const struct learner *l)
{
    const struct fps_compress *compress = &l->job->compress;
    if (compress->method == FPS_COMPRESS_TOPK)
        return fmin(compress->fraction * 2, 1) * sizeof(int64_t);
    if (compress->method == FPS_COMPRESS_QSGD)
        return (double)compress->bits / 8 + 1 / 32.0;
    return compress->method == FPS_COMPRESS_FP16 ? sizeof(uint16_t) : sizeof(int64_t);
}

/* The sums of the gradient, on a worker and on their way to the servers. */
static struct fps_memory_needs gradient_needs(const struct learner *l)
{
    const struct fps_table *weights = l->plan->tables.at;
    struct fps_sharding sharding = fps_sharding_of(weights, FPS_MAX_PAYLOAD_BYTES);
    double units = summing_units(l), width = (double)weights->width;
    double rows = fmin(units * l->local_rows, (double)weights->rows);
    double cells = (double)fps_table_cells(weights), row_bytes = packed_term_bytes(l) * width + 4;
    double push_bytes = fmin(packed_term_bytes(l) * cells, 2 * rows * row_bytes);
    return (struct fps_memory_needs){
        .rows_bytes = fps_cached_tables_bytes(l->plan),
        .output_bytes = fps_row_sums_bytes(&sharding, units * l->local_rows),
        .sums_bytes = fmin(sizeof(int64_t) * cells, 4 * rows * sizeof(int64_t) * width),
        .push_bytes = push_bytes,
        .unit_push_bytes = l->job->compress.method == FPS_COMPRESS_TOPK
                               ? push_bytes
                               : fmin(push_bytes, 2 * l->local_rows * row_bytes),
        .summing_units = units,
    };
}

/* A task gathers up to half of the rows, and otherwise caches the table. The round that scores the
 * model has no sums, but all units. */
static void add_lazy_table(const struct learner *l, struct fps_memory_needs *needs)
{
    const struct fps_table *weights = l->plan->tables.at;
    struct fps_sharding sharding = fps_sharding_of(weights, FPS_MAX_PAYLOAD_BYTES);
    double half = (double)weights->rows / 2;
    double drawn = fmin(needs->summing_units * l->local_rows, half);
    needs->output_bytes = fmax(needs->output_bytes + fps_gathered_rows_bytes(weights, drawn),
                               fps_gathered_rows_bytes(weights, half) - needs->rows_bytes);
    needs->unit_output_bytes = fps_gathered_rows_bytes(weights, l->local_rows) +
                               fps_listed_sums_bytes(&sharding, l->local_rows);
}

/* One worker keeps the Cholesky factors. */
static void add_least_squares(const struct learner *l, struct fps_memory_needs *needs)
{
    struct fps_gram gram = fps_least_squares_gram(l->params, l->net.features);
    double gram_bytes = (double)fps_table_bytes(&l->plan->tables.at[FPS_TABLE_GRAM]);
    needs->scratch_bytes += fps_gram_scratch_bytes(gram, &l->unit, l->busy_threads) +
                            fps_gram_unpacked_bytes(gram) +
                            (double)fps_table_bytes(l->plan->tables.at);
    needs->assigned_bytes += (double)fps_table_bytes(&l->plan->tables.at[FPS_TABLE_SEARCH]);
    needs->output_bytes += gram_bytes;
    needs->sums_bytes += gram_bytes;
    needs->push_bytes += gram_bytes;
    needs->unit_push_bytes += gram_bytes;
    needs->constant_bytes += gram_bytes;
}

static struct fps_memory_needs solver_needs(const struct learner *l)
{
    const struct fps_solver *solver = fps_solver_of(l->job, l->params);
    struct fps_memory_needs needs = gradient_needs(l);
    bool is_sgd = l->params->solver == FPS_SOLVER_SGD;
    needs.scratch_bytes = l->busy_threads * (is_sgd ? sgd_thread_bytes(l) : exact_thread_bytes(l));
    if (blas_side(l) > 0)
        needs.scratch_bytes +=
            fps_blas_bytes(l->busy_threads, blas_side(l), fps_cell_bytes(l->plan->tables.at));
    if (solver->solve != NULL || fps_learner_sweeps(l->params))
        needs.assigned_bytes = (double)fps_table_bytes(l->plan->tables.at);
    if (solver->kinds == (FPS_KIND_BIT(SUM) | FPS_KIND_BIT(SOLVE))) /* one pass fits the model */
        needs.constant_bytes = 2 * needs.assigned_bytes;
    if (solver == &fps_least_squares_solver)
        add_least_squares(l, &needs);
    if (l->plan->tables.at->lazy && l->job->pipeline == NULL)
        add_lazy_table(l, &needs);
    needs.output_bytes += needs.assigned_bytes;
    return needs;
}

struct fps_memory_needs fps_learner_memory(const fps_job *job, const struct fps_plan *plan,
                                           unsigned threads)
{
    struct learner l = {job, job->params, plan, fps_net_of(job, plan),
                        .unit = input_shape(job, plan)};
    l.units = (double)(plan->units.count - (fps_plan_is_federated(plan) ? FPS_MAX_SITES - 1 : 0));
    l.busy_threads = fmin(threads, l.units);
    struct fps_memory_needs fitting = {0};
    if (job->pipeline != NULL)
        fitting = fps_pipeline_memory(job, plan, l.busy_threads, &l.unit);
    l.local_rows = l.unit.columns + (double)fps_net_tail_rows(&l.net);
    struct fps_memory_needs needs = solver_needs(&l);
    needs.scratch_bytes += fitting.scratch_bytes;
    needs.cache_bytes = fitting.cache_bytes;
    needs.constant_bytes += fitting.constant_bytes;
    needs.output_bytes = fmax(needs.output_bytes, fitting.output_bytes);
    needs.assigned_bytes = fmax(needs.assigned_bytes, fitting.assigned_bytes);
    needs.sums_bytes = fmax(needs.sums_bytes, fitting.sums_bytes);
    needs.push_bytes = fmax(needs.push_bytes, fitting.sums_bytes);
    needs.unit_push_bytes = fmax(needs.unit_push_bytes, fitting.sums_bytes);
    needs.summing_units = fitting.sums_bytes >= needs.sums_bytes ? l.units : needs.summing_units;
    return needs;
}
