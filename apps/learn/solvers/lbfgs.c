/* L-BFGS on the coordinator, with a backtracking line search under the Armijo condition. The
 * weights are the trial point, and the base is the last accepted point.
 *
 * The hinge loss and the l1 penalty of a pivot are not differentiable, so they are smoothed:
 * heavily at first, and less each time that the search converges. */
#include "apps/learn/solvers/lbfgs_history.h"
#include "apps/learn/solvers/pivot.h"
#include "apps/learn/solvers/solver.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define ARMIJO_FACTOR 1e-4 /* the required fraction of the decrease that the slope predicts */
#define SMOOTHING_DIVISOR 10
#define MIN_SMOOTHING 1e-3
#define ROUGH_TOLERANCE 1e-3 /* times the smoothing, until that is final */
#define LARGE_VALUE 4096     /* squares of larger values would leave no bits for small ones */
#define WIDE_FEATURE_FACTOR 0x1p-16
#define ROUNDING_ERROR 0x1p-44 /* of the objective; a restart that gains less is the last */
#define HEADROOM 16            /* for a gradient code's coefficients, and sites that join */

enum {
    WINDOW = 5, /* steps over which progress is measured */
    MAX_REJECTIONS = 20,
    MAX_VALLEY_STEPS = FPS_MAX_LBFGS_PAIRS, /* in which the history would have found a way on */
    SMALL_MODEL_FEATURES = FPS_MAX_LBFGS_PAIRS,
};

struct search {
    struct fps_lbfgs_history history;
    double objective;                 /* at the base, smoothed */
    double recent_objectives[WINDOW]; /* at the last bases, in a ring */
    double steps;                     /* since the objective function last changed */
    double rejections;                /* consecutive rejected steps */
    double max_loss, smoothing;
    double records;     /* that the base was evaluated on; 0 asks for a restart */
    double termination; /* during the last move: 1 if converged, 2 if out of iterations */
    double trials;
    double first_objective; /* since the last restart */
    double stalled_steps;   /* consecutive ones, at the final smoothing */
};

G_STATIC_ASSERT(sizeof(struct search) <= sizeof(((struct fps_learner_state *)NULL)->solver));

static struct search *search_of(const struct fps_solver_context *context)
{
    return (struct search *)context->state->solver;
}

/* A longer history saves passes over the data, but for a large model its vectors cost more than
 * those passes. */
uint64_t fps_lbfgs_slots(uint64_t cells)
{
    return fps_optimizer_slots(FPS_OPTIMIZER_TRY, cells <= 1 << 14   ? FPS_MAX_LBFGS_PAIRS
                                                  : cells <= 1 << 18 ? 16
                                                                     : 8);
}

/* The most fraction bits with which the sum of the units' terms cannot overflow. */
static int64_t fraction_bits(const struct fps_solver_context *context, double largest_term)
{
    double largest = HEADROOM * (double)context->plan->units.count * fmax(largest_term, 0x1p-500);
    return 61 - ilogb(fmin(largest, 0x1p500));
}

static void request_preconditioner(const struct fps_solver_context *context)
{
    struct fps_step *step = &context->driver->step;
    double bound = fps_solver_value_bound(context), squares = context->records * bound * bound;
    *step = fps_solver_step(context, FPS_KIND_SCALE, FPS_OPTIMIZER_SCALE);
    step->optimizer.pairs =
        (context->plan->tables.at[0].slots - fps_optimizer_slots(FPS_OPTIMIZER_TRY, 0)) / 2;
    step->optimizer.roots = bound > LARGE_VALUE;
    step->optimizer.rate = fps_loss_curvature(context->net.loss);
    if (step->optimizer.roots)
        step->optimizer.rate /= context->records / fps_typical_records(context->plan);
    step->tables[0].fraction_bits =
        fraction_bits(context, step->optimizer.roots ? sqrt(squares) : squares);
    search_of(context)->records = 0;
}

/* The step keeps the coefficients of the last move, in case the line search has to backtrack. */
static void request_trial(const struct fps_solver_context *context)
{
    const struct search *search = search_of(context);
    struct fps_step *step = &context->driver->step;
    struct fps_optimizer_step optimizer = step->optimizer;
    *step = fps_solver_step(context, FPS_KIND_TRY, FPS_OPTIMIZER_TRY);
    step->optimizer = optimizer;
    step->optimizer.kind = FPS_OPTIMIZER_TRY;
    step->optimizer.pair = (uint64_t)search->history.next;
    step->args[FPS_ARG_SMOOTHING] = search->smoothing;
    step->args[FPS_ARG_MAX_LOSS] = search->max_loss;
    double errors = context->net.loss == FPS_LOSS_SQUARED
                        ? sqrt(2 * search->max_loss * context->records)
                        : context->records;
    step->tables[0].fraction_bits =
        fraction_bits(context, errors * fps_solver_value_bound(context));
}

/* The returned move has zero coefficients, so it goes to the base unless the caller sets them. */
static struct fps_optimizer_step *request_move(const struct fps_solver_context *context,
                                               bool accept)
{
    struct fps_step *step = &context->driver->step;
    uint64_t pairs = step->optimizer.pairs;
    *step = fps_solver_step(context, FPS_KIND_MOVE, FPS_OPTIMIZER_MOVE);
    step->optimizer.pairs = pairs;
    step->optimizer.accept = accept;
    return &step->optimizer;
}

/* The search has converged at the point that is current once this step commits. Restarts with less
 * smoothing, or terminates. */
static void handle_convergence(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    if (search->smoothing > MIN_SMOOTHING * 2) {
        search->smoothing /= SMOOTHING_DIVISOR;
        search->records = 0;
    } else {
        search->termination = 1;
    }
}

/* Two features of a wide range, such as the start and the end of a trip, may be nearly collinear,
 * and their penalty adds no curvature. */
static bool has_wide_features(const struct fps_plan *plan)
{
    size_t count = 0;
    FPS_EACH (scale, plan->row_scales)
        count += scale->factor <= WIDE_FEATURE_FACTOR;
    return count > 1;
}

/* Slow progress may only be a narrow valley, so the preconditioned gradient must be small too. In a
 * valley it understates what is left to gain, so the test is far stricter where one is likely, and
 * for a small model, where superlinear convergence makes that cheap. The curvature of a smoothed
 * hinge is the preconditioner's over the smoothing. */
static bool is_near_optimum(const struct fps_solver_context *context, double tolerance)
{
    const struct search *search = search_of(context);
    bool is_strict =
        search->stalled_steps < MAX_VALLEY_STEPS &&
        (context->net.features < SMALL_MODEL_FEATURES || has_wide_features(context->plan));
    double gain = context->driver->optimizer_stats.gradient_norm / 2 *
                  (context->net.loss == FPS_LOSS_HINGE ? search->smoothing : 1);
    return gain <= (is_strict ? tolerance : 1) * tolerance * search->objective;
}

static bool has_converged(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    double tolerance = context->params->tolerance;
    bool is_rough = search->smoothing > MIN_SMOOTHING * 2;
    if (is_rough)
        tolerance = fmax(tolerance, ROUGH_TOLERANCE * search->smoothing);
    double *oldest = &search->recent_objectives[(size_t)search->steps % WINDOW];
    bool stalled =
        search->steps++ >= WINDOW && *oldest - search->objective < tolerance * search->objective;
    *oldest = search->objective;
    search->stalled_steps = stalled && !is_rough ? search->stalled_steps + 1 : 0;
    return (stalled && is_near_optimum(context, tolerance)) ||
           !(context->driver->optimizer_stats.gradient_norm > 0);
}

static bool is_out_of_iterations(const struct fps_solver_context *context)
{
    return context->driver->iterations >= context->job->iterations;
}

static void accept_step(const struct fps_solver_context *context, double objective)
{
    struct search *search = search_of(context);
    const struct fps_optimizer_stats *trial = &context->driver->optimizer_stats;
    double penalty = fps_solver_penalty(context);
    context->driver->metrics[FPS_METRIC_OBJECTIVE] = context->totals[FPS_TOTAL_LOSS] + penalty;
    struct fps_optimizer_step *move = request_move(context, true);
    if (search->records != 0)
        fps_lbfgs_history_add(&search->history, move->pairs, trial);
    else
        search->steps = search->history.count = 0;
    if (search->records == 0)
        search->first_objective = objective;
    search->objective = objective;
    search->max_loss = 2 * context->driver->metrics[FPS_METRIC_OBJECTIVE];
    search->records = context->totals[FPS_TOTAL_RECORDS];
    search->rejections = 0;
    if (has_converged(context))
        handle_convergence(context);
    else if (!is_out_of_iterations(context))
        fps_lbfgs_history_direction(&search->history, trial,
                                    fmin(objective / trial->gradient_norm, 1), move);
}

/* Backtracks to the minimum of the quadratic that fits the two objectives and the slope. */
static void reject_step(const struct fps_solver_context *context, double objective)
{
    struct search *search = search_of(context);
    struct fps_optimizer_step tried = context->driver->step.optimizer,
                              *move = request_move(context, false);
    double slope = context->driver->optimizer_stats.slope;
    double factor = fmin(fmax(-slope / (2 * (objective - search->objective - slope)), 0.1), 0.5);
    if (is_out_of_iterations(context))
        return;
    if (++search->rejections < MAX_REJECTIONS && -slope > 0x1p-50 * search->objective) {
        move->along_gradient = factor * tried.along_gradient;
        for (size_t p = 0; p < move->pairs; p++) {
            move->along_s[p] = factor * tried.along_s[p];
            move->along_y[p] = factor * tried.along_y[p];
        }
    } else if (search->history.count > 0 && fabs(search->first_objective - search->objective) >
                                                ROUNDING_ERROR * search->objective) {
        search->records = 0; /* restarts from the base */
    } else {
        handle_convergence(context);
    }
}

/* Accepts or rejects the trial point. If sites have joined or left, the objective function has
 * changed, and the search restarts from the base. */
static void evaluate_trial(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    double objective = context->totals[FPS_TOTAL_SMOOTH_LOSS] + fps_solver_penalty(context);
    double slope = context->driver->optimizer_stats.slope;
    bool is_restart = search->records == 0;
    context->driver->iterations += search->trials++ > 0; /* the start is not a step */
    if (!is_restart && search->records != context->totals[FPS_TOTAL_RECORDS]) {
        request_move(context, false);
        search->records = 0;
    } else if (is_restart ||
               (slope < 0 && objective <= search->objective + ARMIJO_FACTOR * slope)) {
        accept_step(context, objective);
    } else {
        reject_step(context, objective);
    }
    if (search->termination == 0 && is_out_of_iterations(context))
        search->termination = 2;
}

static bool next(const struct fps_solver_context *context, GError **error)
{
    struct search *search = search_of(context);
    struct fps_driver *driver = context->driver;
    driver->rounds_left = fmin((double)(context->job->iterations - driver->iterations),
                               fmax((double)driver->iterations, 50));
    if (context->totals == NULL) {
        search->smoothing = context->net.loss == FPS_LOSS_HINGE ||
                            (context->params->l1 > 0 && fps_pivot_max_coupling(context->plan) > 0);
        request_preconditioner(context);
    } else if (driver->step.kind == FPS_KIND_SCALE) {
        search->max_loss = 2 * context->totals[FPS_TOTAL_LOSS];
        if (!isfinite(search->max_loss))
            return fps_fail(error, FPS_FAILED,
                            "the loss is not finite at the start; scale the input down");
        request_trial(context);
    } else if (driver->step.kind == FPS_KIND_TRY) {
        evaluate_trial(context);
    } else if (search->termination != 0) {
        driver->stop_reason = search->termination == 1 ? "converged" : "iterations";
    } else if (search->records == 0) {
        request_preconditioner(context);
    } else {
        request_trial(context);
    }
    return true;
}

const struct fps_solver fps_lbfgs_solver = {
    .kinds = FPS_KIND_BIT(SCALE) | FPS_KIND_BIT(TRY) | FPS_KIND_BIT(MOVE),
    .tables = 1,
    .next = next,
};
