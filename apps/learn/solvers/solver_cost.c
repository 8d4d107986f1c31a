/* One pass is timed on the sample, and the number of passes is estimated from the correlation of
 * the features. Conjugate gradients and L-BFGS take about √κ/4 steps to reduce the error by a
 * factor of e, where κ is the condition number of the Gram matrix after preconditioning by its
 * diagonal or its blocks. */
#include "apps/learn/solvers/solver_cost.h"

#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/solvers/correlation.h"
#include "apps/learn/solvers/least_squares.h"
#include "apps/lib/blas.h"
#include "common/base/clock.h"

#include <math.h>

/* These were fitted to the shapes of tests/bench/solvers.c and to pipelines on images. */
#define LBFGS_POWER 1.4 /* √κ grows with this power of the correlation */
#define BLOCK_POWER 0.8
#define SPARSE_LBFGS_ROOT 6.0 /* √κ for sparse data, where a sample cannot estimate it */
#define SPARSE_BLOCK_ROOT 1.0
#define OTHER_LOSS_FACTOR 2.0 /* other losses take this many times the steps of least squares */
#define MAX_BOUND 0x1p16      /* with larger values, a Gram matrix would lose the small ones */

#define FACTOR_STEPS 3.0  /* scattered additions in each solve: for a cell of the factors, */
#define VECTOR_STEPS 30.0 /* and for a cell of the weights */

enum {
    WINDOW = 5 /* steps that it takes to detect convergence */
};

static const uint64_t block_sizes[] = {256, 1024};
static const char *const block_names[] = {"block of 256", "block of 1024"};

struct estimate {
    const fps_planner *planner;
    const struct fps_learner_params *params;
    const struct fps_net *net;
    struct fps_data_size data_size;
    double cells;        /* of the weights */
    double pass_seconds; /* for a gradient, without the pipeline */
    double correlation;
};

bool fps_solver_reuse_gram(const fps_planner *planner, struct fps_gram gram,
                           struct fps_table *table)
{
    g_autofree char *what = g_strdup_printf("gram %" G_GUINT64_FORMAT, gram.block);
    return fps_planner_reuse_table(planner, what, table);
}

static double time_pass(const struct estimate *e)
{
    const struct fps_examples *sample = &e->planner->profile->sample->examples;
    const struct fps_cluster_capacity *cluster = &e->planner->cluster;
    struct fps_net net = *e->net;
    size_t cells = ((size_t)sample->columns + 1) * net.widths[0];
    double seconds = INFINITY;
    if (e->params->solver == FPS_SOLVER_SGD)
        return e->data_size.records *
               (6 * e->data_size.entries * net.widths[0] / (cluster->calibration.flops / 3) +
                20 * e->data_size.entries / cluster->calibration.scatter_rate /
                    (e->data_size.dense ? 20 : 1));
    g_autofree double *zeros = g_new0(double, 2 * cells);
    for (int run = 0; run < 3; run++) {
        double began = fps_thread_seconds();
        fps_f64_gradient(&net, sample, zeros, 1, zeros + cells, &(struct fps_score){0});
        seconds = fmin(seconds, fps_thread_seconds() - began);
    }
    return seconds / sample->records * e->data_size.records / e->planner->speedup +
           fps_cost_sums(cluster, &e->data_size, e->cells,
                         2 * e->data_size.columns * net.widths[0]);
}

/* `block` is 0 for L-BFGS. By the Marchenko-Pastur law, even independent features are
 * ill-conditioned if there are about as many features as records. */
static double count_steps(const struct estimate *e, uint64_t block)
{
    const struct fps_examples *sample = &e->planner->profile->sample->examples;
    double ratio = e->data_size.width / e->data_size.records,
           root = sqrt(fmin(fmin(ratio, 1 / ratio), 0.8));
    double left = fmax(e->correlation - (block > 0 ? fps_correlation(sample, block) : 0), 0);
    double condition_root =
        (1 + root) / (1 - root) *
        (e->data_size.dense ? pow(1 + left, block > 0 ? BLOCK_POWER : LBFGS_POWER)
         : block > 0        ? SPARSE_BLOCK_ROOT
                            : SPARSE_LBFGS_ROOT);
    if (block > 0 && ratio > 1) /* each block alone nearly fits the labels */
        condition_root *= 4 + 32 * (double)block / e->data_size.records;
    double steps = WINDOW + condition_root * log(1 / fmax(e->params->tolerance, 1e-16)) / 4;
    /* Solvers are compared at equal accuracy, so the comparison ignores the iteration limit. */
    return e->params->planner_chooses
               ? steps
               : fmin(steps * (e->net->loss == FPS_LOSS_SQUARED ? 1 : OTHER_LOSS_FACTOR),
                      (double)e->planner->job->iterations);
}

static struct fps_alternative estimate_passes(const struct estimate *e, const char *name,
                                              double passes, double extra_seconds)
{
    double own_seconds = passes * e->pass_seconds + extra_seconds;
    return (struct fps_alternative){name, own_seconds + fps_planner_seconds(e->planner, passes),
                                    own_seconds, .passes = passes};
}

static struct fps_alternative estimate_lbfgs(const struct estimate *e)
{
    const struct fps_cluster_capacity *cluster = &e->planner->cluster;
    double slots = (double)fps_lbfgs_slots((uint64_t)e->cells),
           steps = count_steps(e, 0) * (double)e->params->l2.count;
    struct fps_alternative alternative = estimate_passes(
        e, "lbfgs", steps + 3,
        steps * 1.5 * slots * e->cells * cluster->threads / cluster->calibration.scatter_rate);
    const struct fps_mem_budget *budget = &e->planner->builder->mem_budget;
    struct fps_table weights = {
        .type = FPS_F64, .rows = (uint64_t)e->cells, .width = 1, .slots = (uint64_t)slots};
    if (budget->where != NULL &&
        fps_table_memory_bytes(&weights, budget) + fps_table_bytes(&weights) > budget->memory_bytes)
        alternative.infeasible = "it does not fit in the servers' memory";
    return alternative;
}

static struct fps_alternative estimate_least_squares(const struct estimate *e, const char *name,
                                                     uint64_t block)
{
    const struct fps_cluster_capacity *cluster = &e->planner->cluster;
    struct fps_gram gram = {e->net->features, MIN(block, e->net->features)};
    const char *infeasible = fps_gram_infeasible(cluster, &e->planner->builder->mem_budget, gram);
    if (infeasible == NULL &&
        fps_plan_metadata(&e->planner->builder->plan, FPS_META_VALUE_BOUND) > MAX_BOUND)
        infeasible = FPS_TOO_LARGE;
    if (infeasible != NULL)
        return (struct fps_alternative){name, NAN, NAN, 2, .infeasible = infeasible};
    bool is_stored = fps_solver_reuse_gram(e->planner, gram, &(struct fps_table){0});
    double values = (double)e->params->l2.count, side = (double)gram.block;
    double steps = fps_gram_blocks(gram) == 1 ? 1 : count_steps(e, gram.block);
    double solving_seconds = (FACTOR_STEPS * side * e->data_size.width + VECTOR_STEPS * e->cells) *
                                 cluster->threads / cluster->calibration.scatter_rate +
                             fps_cost_single_thread(cluster, 4 * side * e->cells) +
                             fps_cost_round(cluster);
    double factoring_seconds =
        fps_cost_single_thread(cluster, e->data_size.width * side * side / 3) +
        4 * e->data_size.width * side * cluster->threads / cluster->calibration.scatter_rate;
    double gram_seconds =
        is_stored ? fps_cost_sums(cluster, &e->data_size, (double)fps_gram_cells(gram), 0) / 2
                  : fps_cost_gram(cluster, &e->data_size, gram);
    struct fps_alternative alternative = estimate_passes(
        e, name, values * (steps + 1),
        gram_seconds + values * (factoring_seconds + (steps + 1) * solving_seconds));
    alternative.reuses = is_stored;
    return alternative;
}

static struct fps_alternative requested_solver(const struct estimate *e)
{
    const fps_job *job = e->planner->job;
    const struct fps_solver *solver = fps_solver_of(job, e->params);
    switch (e->params->solver) {
    case FPS_SOLVER_LBFGS:
        return estimate_lbfgs(e);
    case FPS_SOLVER_EXACT:
        return estimate_least_squares(e, "exact", UINT64_MAX);
    case FPS_SOLVER_BLOCK:
        return estimate_least_squares(e, "block", e->params->block);
    case FPS_SOLVER_SGD:
        return estimate_passes(e, "sgd", (double)job->iterations + 1, 0);
    default:
        return estimate_passes(e, solver->name, solver->passes(job), 0);
    }
}

static void choose(struct fps_solver_choice *choice, const struct estimate *e,
                   struct fps_learner_params *params)
{
    choice->alternatives[choice->count++] = estimate_least_squares(e, "exact", UINT64_MAX);
    for (size_t i = 0; i < G_N_ELEMENTS(block_sizes) && 2 * block_sizes[i] <= e->net->features; i++)
        choice->alternatives[choice->count++] =
            estimate_least_squares(e, block_names[i], block_sizes[i]);
    choice->chosen = fps_alternatives_best(choice->alternatives, choice->count);
    params->solver = choice->chosen == 0   ? FPS_SOLVER_LBFGS
                     : choice->chosen == 1 ? FPS_SOLVER_EXACT
                                           : FPS_SOLVER_BLOCK;
    fps_plan_builder_choose(e->planner->builder, "params.solver",
                            json_string(fps_solver_names[params->solver]), true);
    if (params->solver != FPS_SOLVER_BLOCK)
        return;
    params->block = block_sizes[choice->chosen - 2];
    fps_plan_builder_choose(e->planner->builder, "params.block", fps_json_count(params->block),
                            true);
}

bool fps_solver_choose(struct fps_solver_choice *choice, const fps_planner *planner,
                       const struct fps_net *net, struct fps_learner_params *params, GError **error)
{
    if (fps_blas_load(error) == NULL)
        return false;
    struct estimate e = {planner, params, net,
                         fps_planner_data_size(planner, planner->profile->pipeline->last),
                         .cells = (double)(net->features + 1) * net->widths[0]};
    e.pass_seconds = time_pass(&e);
    e.correlation = fps_correlation(&planner->profile->sample->examples, net->features);
    *choice = (struct fps_solver_choice){{requested_solver(&e)}, .count = 1};
    if (params->planner_chooses)
        choose(choice, &e, params);
    const char *infeasible = choice->alternatives[choice->chosen].infeasible;
    return infeasible == NULL ||
           fps_fail(error, FPS_INVALID, "params.solver: cannot be %s, because %s",
                    choice->alternatives[choice->chosen].name, infeasible);
}
