/* SGD on the coordinator. In a round, each unit takes local steps from the round's model. The
 * server's optimizer gets their mean change per step, weighted by records, as a gradient. With the
 * optimizer sgd and equal local and server learning rates, that is FedAvg. An iteration is an
 * epoch. */
#include "apps/learn/solvers/solver.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define MAX_GROWTH 1e4 /* of the objective, over the first round's */

enum {
    FRACTION_BITS = 24, /* most gradients then fit in 32 bits */
    CODED_BITS = 48,    /* minus log2 of the number of units */
    MIN_RECORDS_SEEN = 80000,
    MAX_LINEAR_ITERATIONS = 100,
    MAX_MLP_ITERATIONS = 30, /* more would overfit a small table */
};

/* Indices in fps_learner_state.solver. */
enum {
    EPOCHS,
    STEPS,
    FIRST_LOSS, /* the mean loss of a record at the start */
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

void fps_sgd_choose_iterations(const fps_job *job, fps_plan_builder *builder)
{
    const struct fps_learner_params *params = job->params;
    if (!params->lacks_iterations || fps_plan_is_federated(&builder->plan))
        return;
    double records = fps_plan_metadata(&builder->plan, FPS_META_TRAINING);
    double iterations = fmin(ceil(MIN_RECORDS_SEEN / records),
                             params->hidden.count > 0 ? MAX_MLP_ITERATIONS : MAX_LINEAR_ITERATIONS);
    if (iterations > (double)job->iterations)
        fps_plan_builder_choose(builder, "iterations", json_integer((json_int_t)iterations), false);
}

/* How many times larger a gradient is than with labels of size 1. */
static double gradient_gain(const struct fps_solver_context *context)
{
    return pow(fps_net_gain(&context->net, context->plan), 2 * (double)context->net.layers - 1);
}

/* The learning rate of local steps. The default for a linear model is stable on any records. */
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

/* The optimizer's learning rate. An adaptive optimizer moves each cell by about this much in a
 * round. */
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

/* Decoding a cyclic gradient code amplifies rounding errors, so coded jobs get more bits. Gradients
 * of the squared loss grow with its residuals, which are known after one round. */
static int64_t fraction_bits(const struct fps_solver_context *context)
{
    const double *state = context->state->solver;
    double bound = context->net.clip_value > 0
                       ? context->net.clip_value
                       : fps_plan_metadata(context->plan, FPS_META_VALUE_BOUND);
    int value_bits = ilogb(fmax(bound / 2, 1));
    bool unbounded = context->net.loss == FPS_LOSS_SQUARED;
    if (context->job->sync.mode != FPS_SYNC_CODED || (unbounded && state[STEPS] == 0))
        return FRACTION_BITS - value_bits - ilogb(gradient_gain(context));
    double errors = fmax(sqrt(state[FIRST_LOSS]), 1);
    int error_bits = unbounded ? ilogb(errors * pow(fps_net_gain(&context->net, context->plan),
                                                    (double)context->net.layers - 1))
                               : 0;
    return CODED_BITS - ilogb((double)context->plan->units.count) - value_bits - error_bits;
}

static void request_local_sgd(const struct fps_solver_context *context)
{
    const struct fps_learner_params *params = context->params;
    const double *state = context->state->solver;
    double decay_factor = 1 - params->decay * state[EPOCHS] / (double)context->job->iterations;
    struct fps_step *step = &context->driver->step;
    *step = fps_solver_step(context, FPS_KIND_LOCAL_SGD, params->optimizer);
    step->sampled = true;
    step->min_work_fraction = params->least_effort < 1 ? params->least_effort : 0;
    step->args[FPS_ARG_LOCAL_RATE] = decay_factor * local_rate(context);
    step->tables[0].fraction_bits = fraction_bits(context);
    step->optimizer.l2 /= context->records;
    step->optimizer.l1 /= context->records;
    step->optimizer.rate = decay_factor * server_rate(context);
    step->optimizer.rate_drop = (1 - decay_factor) * server_rate(context) / fmax(state[STEPS], 1);
    step->optimizer.momentum = params->momentum;
    step->optimizer.steps = (uint64_t)state[STEPS];
}

/* The rows of a lazy table get what they have missed, on the servers alone. */
static void request_catching_up(const struct fps_solver_context *context)
{
    request_local_sgd(context);
    struct fps_step *step = &context->driver->step;
    *step = (struct fps_step){FPS_KIND_MOVE, FPS_GROUP_NONE,
                              .tables = {{.combine = FPS_APPLY_GRADIENT}},
                              .optimizer = step->optimizer};
    step->optimizer.catches_up = true;
    context->driver->rounds_left = 1;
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

/* The last round counts the losses of outliers in full, and one of those can be of any size. */
static bool check_final_objective(const struct fps_solver_context *context, double objective,
                                  GError **error)
{
    return (context->net.clip_value > 0 && isfinite(objective)) ||
           check_objective(context, objective, error);
}

/* The objective is an estimate, from the loss of each minibatch before its step. */
static bool handle_round(const struct fps_solver_context *context, GError **error)
{
    struct fps_driver *driver = context->driver;
    double *state = context->state->solver, seen = fmax(context->totals[FPS_TOTAL_RECORDS], 1);
    double loss = context->totals[FPS_TOTAL_LOSS] / seen;
    if (state[STEPS]++ == 0)
        state[FIRST_LOSS] = context->totals[FPS_TOTAL_INITIAL_LOSS] /
                            fmax(context->totals[FPS_TOTAL_WEIGHT], 1e-30);
    state[EPOCHS] += seen / context->records;
    driver->iterations = MIN((uint64_t)(state[EPOCHS] + 1e-6), context->job->iterations);
    driver->rounds_left =
        ((double)context->job->iterations - state[EPOCHS]) * context->records / seen;
    driver->metrics[FPS_METRIC_OBJECTIVE] = loss * context->records + fps_solver_penalty(context);
    return check_objective(context, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

static bool next(const struct fps_solver_context *context, GError **error)
{
    bool has_caught_up = context->totals != NULL && context->driver->step.optimizer.catches_up;
    if (context->totals != NULL && !has_caught_up && !handle_round(context, error))
        return false;
    if (context->driver->iterations < context->job->iterations)
        request_local_sgd(context);
    else if (context->plan->tables.at->lazy && context->totals != NULL && !has_caught_up)
        request_catching_up(context);
    else
        context->driver->stop_reason = "iterations";
    return true;
}

const struct fps_solver fps_sgd_solver = {
    .kinds = FPS_KIND_BIT(LOCAL_SGD),
    .tables = 1,
    .next = next,
    .check_objective = check_final_objective,
};
