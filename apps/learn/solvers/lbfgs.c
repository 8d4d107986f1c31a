/* The driver of L-BFGS: a search along each direction for a point that is clearly lower.
 *
 * The hinge has a corner, so it is smoothed: much at first, and less each time that the search
 * comes to rest. */
#include "apps/learn/solvers/lbfgs_history.h"
#include "apps/learn/solvers/solver.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define ENOUGH_DECREASE 1e-4 /* of what the slope promises */
#define SMOOTHING_FALL 10
#define MIN_SMOOTHING 1e-3
#define ROUGH_TOLERANCE 1e-3 /* times a smoothing that is not the last */
#define LARGE_VALUE 4096     /* the squares of larger ones would leave no bits for small ones */
#define HEADROOM 16          /* for a code's weights, and sites that join */

enum {
    WINDOW = 5, /* steps over which progress is judged */
    MAX_REFUSALS = 20,
};

struct search {
    struct fps_lbfgs_history curvature;
    double objective;       /* of the base, as smoothed */
    double earlier[WINDOW]; /* that of the last bases, in a ring */
    double steps;           /* since the objective itself last changed */
    double refusals;        /* in a row */
    double max_loss, smoothing;
    double records; /* on which the base was tried; 0 if it has yet to be */
    double ending;  /* 1 or 2: the last move is under way, having converged or not */
    double trials;
};

G_STATIC_ASSERT(sizeof(struct search) <= sizeof(((struct fps_learner_state *)NULL)->solver));

static struct search *search_of(const struct fps_solver_context *context)
{
    return (struct search *)context->state->solver;
}

/* A long memory saves passes over the data, until its own vectors cost more than they do. */
uint64_t fps_lbfgs_slots(uint64_t cells)
{
    return fps_optimizer_slots(FPS_OPTIMIZER_TRY, cells <= 1 << 14   ? FPS_MAX_LBFGS_PAIRS
                                                  : cells <= 1 << 18 ? 16
                                                                     : 8);
}

/* The finest scale at which no unit's terms can be too large. */
static int64_t fraction_bits(const struct fps_solver_context *context, double largest_term)
{
    double largest = HEADROOM * (double)context->plan->units.count * fmax(largest_term, 0x1p-500);
    return 61 - ilogb(fmin(largest, 0x1p500));
}

static void ask_for_scales(const struct fps_solver_context *context)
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

/* The multiples of the last move stay in the step, in case it has to be shortened. */
static void ask_for_trial(const struct fps_solver_context *context)
{
    const struct search *search = search_of(context);
    struct fps_step *step = &context->driver->step;
    struct fps_optimizer_step optimizer = step->optimizer;
    *step = fps_solver_step(context, FPS_KIND_TRY, FPS_OPTIMIZER_TRY);
    step->optimizer = optimizer;
    step->optimizer.kind = FPS_OPTIMIZER_TRY;
    step->optimizer.pair = (uint64_t)search->curvature.next;
    step->args[FPS_ARG_SMOOTHING] = search->smoothing;
    step->args[FPS_ARG_MAX_LOSS] = search->max_loss;
    double errors = context->net.loss == FPS_LOSS_SQUARED
                        ? sqrt(2 * search->max_loss * context->records)
                        : context->records;
    step->tables[0].fraction_bits =
        fraction_bits(context, errors * fps_solver_value_bound(context));
}

/* The result has no multiples yet, and so goes to the base. */
static struct fps_optimizer_step *ask_for_move(const struct fps_solver_context *context,
                                               bool accept)
{
    struct fps_step *step = &context->driver->step;
    uint64_t pairs = step->optimizer.pairs;
    *step = fps_solver_step(context, FPS_KIND_MOVE, FPS_OPTIMIZER_MOVE);
    step->optimizer.pairs = pairs;
    step->optimizer.accept = accept;
    return &step->optimizer;
}

/* At the point that is current once the step in hand is committed. */
static void come_to_rest(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    if (search->smoothing > MIN_SMOOTHING * 2) {
        search->smoothing /= SMOOTHING_FALL;
        search->records = 0;
    } else {
        search->ending = 1;
    }
}

static bool has_stalled(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    double tolerance = context->params->tolerance;
    if (search->smoothing > MIN_SMOOTHING * 2)
        tolerance = fmax(tolerance, ROUGH_TOLERANCE * search->smoothing);
    double *oldest = &search->earlier[(size_t)search->steps % WINDOW];
    bool stalled =
        search->steps++ >= WINDOW && *oldest - search->objective < tolerance * search->objective;
    *oldest = search->objective;
    return stalled || !(context->driver->optimizer_stats.gradient_norm > 0);
}

static bool is_out_of_passes(const struct fps_solver_context *context)
{
    return context->driver->iterations >= context->job->iterations;
}

static void accept(const struct fps_solver_context *context, double objective)
{
    struct search *search = search_of(context);
    const struct fps_optimizer_stats *trial = &context->driver->optimizer_stats;
    double penalty = fps_solver_penalty(context);
    context->driver->metrics[FPS_METRIC_OBJECTIVE] = context->totals[FPS_TOTAL_LOSS] + penalty;
    struct fps_optimizer_step *move = ask_for_move(context, true);
    if (search->records != 0)
        fps_lbfgs_history_add(&search->curvature, move->pairs, trial);
    else
        search->steps = search->curvature.count = 0;
    search->objective = objective;
    search->max_loss = 2 * context->driver->metrics[FPS_METRIC_OBJECTIVE];
    search->records = context->totals[FPS_TOTAL_RECORDS];
    search->refusals = 0;
    if (has_stalled(context))
        come_to_rest(context);
    else if (!is_out_of_passes(context))
        fps_lbfgs_history_direction(&search->curvature, trial,
                                    fmin(objective / trial->gradient_norm, 1), move);
}

/* Shortens the step to where a parabola through what is known is lowest. */
static void refuse(const struct fps_solver_context *context, double objective)
{
    struct search *search = search_of(context);
    struct fps_optimizer_step tried = context->driver->step.optimizer,
                              *move = ask_for_move(context, false);
    double slope = context->driver->optimizer_stats.slope;
    double share = fmin(fmax(-slope / (2 * (objective - search->objective - slope)), 0.1), 0.5);
    if (is_out_of_passes(context))
        return;
    if (++search->refusals < MAX_REFUSALS && -slope > 0x1p-50 * search->objective) {
        move->along_gradient = share * tried.along_gradient;
        for (size_t p = 0; p < move->pairs; p++) {
            move->along_s[p] = share * tried.along_s[p];
            move->along_y[p] = share * tried.along_y[p];
        }
    } else if (search->curvature.count > 0) {
        search->records = 0; /* which starts afresh from the base */
    } else {
        come_to_rest(context);
    }
}

/* If sites have come or gone, the objective is another, and all is measured anew at the base. */
static void judge(const struct fps_solver_context *context)
{
    struct search *search = search_of(context);
    double objective = context->totals[FPS_TOTAL_SMOOTH_LOSS] + fps_solver_penalty(context);
    double slope = context->driver->optimizer_stats.slope;
    bool fresh = search->records == 0;
    context->driver->iterations += search->trials++ > 0; /* the start is not a step */
    if (!fresh && search->records != context->totals[FPS_TOTAL_RECORDS]) {
        ask_for_move(context, false);
        search->records = 0;
    } else if (fresh || (slope < 0 && objective <= search->objective + ENOUGH_DECREASE * slope)) {
        accept(context, objective);
    } else {
        refuse(context, objective);
    }
    if (search->ending == 0 && is_out_of_passes(context))
        search->ending = 2;
}

static bool next(const struct fps_solver_context *context, GError **error)
{
    struct search *search = search_of(context);
    struct fps_driver *driver = context->driver;
    driver->rounds_left = fmin((double)(context->job->iterations - driver->iterations),
                               fmax((double)driver->iterations, 50));
    if (context->totals == NULL) {
        search->smoothing = context->net.loss == FPS_LOSS_HINGE ? 1 : 0;
        ask_for_scales(context);
    } else if (driver->step.kind == FPS_KIND_SCALE) {
        search->max_loss = 2 * context->totals[FPS_TOTAL_LOSS];
        if (!isfinite(search->max_loss))
            return fps_fail(error, FPS_FAILED,
                            "the loss is not finite at the start; scale the input down");
        ask_for_trial(context);
    } else if (driver->step.kind == FPS_KIND_TRY) {
        judge(context);
    } else if (search->ending != 0) {
        driver->stop_reason = search->ending == 1 ? "converged" : "iterations";
    } else if (search->records == 0) {
        ask_for_scales(context);
    } else {
        ask_for_trial(context);
    }
    return true;
}

const struct fps_solver fps_lbfgs_solver = {
    .kinds = FPS_KIND_BIT(SCALE) | FPS_KIND_BIT(TRY) | FPS_KIND_BIT(MOVE),
    .tables = 1,
    .next = next,
};
