/* The driver of SGD. A round's units each take local steps from its model, and the optimizer is
 * given their mean change per step, weighted by their records, as a gradient. With the optimizer
 * sgd and one rate for both, that is FedAvg. An iteration is as many records as there are in all.
 */
#include "apps/learn/solvers/solver.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define MAX_GROWTH 1e4 /* of the objective, over the first round's */

enum {
    FRACTION_BITS = 24, /* most gradients then fit in 32 bits */
    CODED_BITS = 48,    /* of which the number of units takes some */
};

/* In the journal. */
enum {
    PASSES,
    STEPS,
    FIRST_LOSS, /* of a record */
};

double fps_typical_records(const struct fps_plan *plan)
{
    return fps_plan_metadata(plan, FPS_META_TRAINING) /
           (double)(fps_plan_is_federated(plan) ? plan->initial_sites : plan->units.count);
}

double fps_typical_steps(const struct fps_learner_params *params, const struct fps_plan *plan)
{
    return params->local_steps > 0 ? (double)params->local_steps
                                   : ceil(fps_typical_records(plan) / (double)params->batch);
}

/* How many times larger a gradient is than with labels of size 1. */
static double gradient_gain(const struct fps_solver_context *context)
{
    return pow(fps_net_gain(&context->net, context->plan), 2 * (double)context->net.layers - 1);
}

/* For a linear model, the rate that is safe whatever the records are. */
static double local_rate(const struct fps_solver_context *context)
{
    const struct fps_learner_params *params = context->params;
    if (params->local_rate > 0)
        return params->local_rate;
    if (params->learning_rate > 0 && params->optimizer == FPS_OPTIMIZER_SGD)
        return params->learning_rate;
    double norm = fps_plan_metadata(context->plan, FPS_META_NORM) + 1;
    if (context->net.layers == 1)
        return 1 / (fps_loss_curvature(context->net.loss) * norm);
    if (context->net.loss != FPS_LOSS_SQUARED)
        return fmin(0.2, 24 / norm);
    return fmin(0.02, 0.5 / norm) * fps_net_gain(&context->net, context->plan) /
           gradient_gain(context);
}

/* The rules that scale each cell by its own gradients move it by about their rate in a round. */
static double server_rate(const struct fps_solver_context *context)
{
    const struct fps_learner_params *params = context->params;
    double steps = fps_typical_steps(params, context->plan);
    if (params->optimizer <= FPS_OPTIMIZER_MOMENTUM)
        return steps * (params->learning_rate > 0
                            ? params->learning_rate
                            : local_rate(context) * sqrt(1 - params->momentum));
    if (params->learning_rate > 0)
        return params->learning_rate;
    double size = sqrt(fps_plan_metadata(context->plan, FPS_META_NORM) + 1);
    double rate = (context->net.layers == 1 ? 0.1 : 0.03) * sqrt(steps) / size;
    rate *= fps_net_gain(&context->net, context->plan);
    return params->optimizer == FPS_OPTIMIZER_ADAM ? rate : 5 * rate;
}

/* Decoding a cyclic code multiplies the rounding, so a code gets finer terms. Those of the squared
 * loss grow with its errors, which are known after a round. */
static int64_t fraction_bits(const struct fps_solver_context *context)
{
    const double *notebook = context->state->solver;
    int value_bits = ilogb(fmax(fps_plan_metadata(context->plan, FPS_META_VALUE_BOUND) / 2, 1));
    bool unbounded = context->net.loss == FPS_LOSS_SQUARED;
    if (context->job->sync.mode != FPS_SYNC_CODED || (unbounded && notebook[STEPS] == 0))
        return FRACTION_BITS - value_bits - ilogb(gradient_gain(context));
    double errors = fmax(sqrt(notebook[FIRST_LOSS]), 1);
    int error_bits = unbounded ? ilogb(errors * pow(fps_net_gain(&context->net, context->plan),
                                                    (double)context->net.layers - 1))
                               : 0;
    return CODED_BITS - ilogb((double)context->plan->units.count) - value_bits - error_bits;
}

static void ask_for_descent(const struct fps_solver_context *context)
{
    const struct fps_learner_params *params = context->params;
    const double *notebook = context->state->solver;
    double left = 1 - params->decay * notebook[PASSES] / (double)context->job->iterations;
    struct fps_step *step = &context->driver->step;
    *step = fps_solver_step(context, FPS_KIND_LOCAL_SGD, params->optimizer);
    step->sampled = true;
    step->min_work_fraction = params->least_effort < 1 ? params->least_effort : 0;
    step->args[FPS_ARG_LOCAL_RATE] = left * local_rate(context);
    step->tables[0].fraction_bits = fraction_bits(context);
    step->optimizer.l2 /= context->records;
    step->optimizer.l1 /= context->records;
    step->optimizer.rate = left * server_rate(context);
    step->optimizer.momentum = params->momentum;
    step->optimizer.steps = (uint64_t)notebook[STEPS];
}

static bool check_objective(const struct fps_solver_context *context, double objective,
                            GError **error)
{
    double first = context->state->solver[FIRST_LOSS] * context->records;
    return objective <= MAX_GROWTH * fmax(first, context->records) ||
           fps_fail(error, FPS_FAILED,
                    "the job has diverged: its objective has gone from %.3g to %.3g; lower its "
                    "learning rate",
                    first, objective);
}

/* The objective is an estimate, from the loss that the round's batches had before their steps. */
static bool take_round(const struct fps_solver_context *context, GError **error)
{
    struct fps_driver *driver = context->driver;
    double *notebook = context->state->solver, seen = fmax(context->totals[FPS_TOTAL_RECORDS], 1);
    double loss = context->totals[FPS_TOTAL_LOSS] / seen;
    if (notebook[STEPS]++ == 0)
        notebook[FIRST_LOSS] = context->totals[FPS_TOTAL_OPENING_LOSS] /
                               fmax(context->totals[FPS_TOTAL_WEIGHT], 1e-30);
    notebook[PASSES] += seen / context->records;
    driver->iterations = MIN((uint64_t)(notebook[PASSES] + 1e-6), context->job->iterations);
    driver->rounds_left =
        ((double)context->job->iterations - notebook[PASSES]) * context->records / seen;
    driver->metrics[FPS_METRIC_OBJECTIVE] = loss * context->records + fps_solver_penalty(context);
    return check_objective(context, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

static bool next(const struct fps_solver_context *context, GError **error)
{
    if (context->totals != NULL && !take_round(context, error))
        return false;
    if (context->driver->iterations == context->job->iterations)
        context->driver->stop_reason = "iterations";
    else
        ask_for_descent(context);
    return true;
}

const struct fps_solver fps_sgd_solver = {
    .kinds = FPS_KIND_BIT(LOCAL_SGD),
    .tables = 1,
    .next = next,
    .check_objective = check_objective,
};
