/* The interface of a solver, which fits a learner's model round by round, and the steps that
 * solvers have in common. */
#pragma once

#include "apps/app.h"
#include "apps/learn/net/net.h"
#include "apps/learn/pipeline/rounds.h"
#include "apps/learn/steps.h"
#include "apps/learn/tabular/tabular.h"

/* A learner's use of fps_driver.scalars. */
enum {
    FPS_SCALAR_CONVERGED,
    FPS_SCALAR_TESTED, /* this and the next two: running sums of the totals of the same names */
    FPS_SCALAR_CORRECT,
    FPS_SCALAR_TEST_LOSS,
    FPS_SCALAR_IS_SCORED,
};

enum {
    FPS_SOLVER_DOUBLES = 2088 /* enough for the history of L-BFGS, which needs the most */
};

/* A learner's fps_driver.solver_state. Checkpoints of format 1 fix its size and layout. */
struct fps_learner_state {
    double solver[FPS_SOLVER_DOUBLES]; /* the solver's own; zeros whenever it starts */
    struct fps_pipeline_state pipeline;
    double has_gram;
    double sweep_index; /* of the value of l2 that is being solved for */
    double best_index, best_metrics[FPS_MAX_METRICS];
    double reserved[8];
};

G_STATIC_ASSERT(sizeof(struct fps_learner_state) == sizeof(double[2112]));

/* A solver's input after each round. `totals` is NULL before the first round. */
struct fps_solver_context {
    const fps_job *job;
    const struct fps_learner_params *params;
    const struct fps_solver *solver;
    const struct fps_plan *plan;
    struct fps_net net;
    const double *totals;
    struct fps_driver *driver;
    double records; /* training records; if federated, of the sites that are present */
    struct fps_learner_state *state;
    double l2;
};

struct fps_update_context;

#define FPS_KIND_BIT(kind) (1U << FPS_KIND_##kind)

struct fps_solver {
    unsigned kinds;       /* of its steps, as FPS_KIND_BIT; workers refuse any other */
    size_t tables;        /* how many it uses, including the weights */
    bool lacks_objective; /* it minimizes no loss, so the objective metric stays unset */

    /* On the coordinator: sets the next step, or sets a stop reason once the weights are final. */
    bool (*next)(const struct fps_solver_context *context, GError **error);
    /* Optional: fails if the objective of the scored model shows that it has diverged. */
    bool (*check_objective)(const struct fps_solver_context *context, double objective,
                            GError **error);

    /* On workers. Optional: in FPS_KIND_SUM, sets the unit's terms and totals in place of
     * fps_update_sum_gradient. */
    bool (*sum)(const struct fps_update_context *context, GError **error);
    /* The update for FPS_KIND_SEED and FPS_KIND_SOLVE. Only a seed step has examples. */
    bool (*solve)(const struct fps_update_context *context, fps_contribution *out, GError **error);

    /* Only for a model's own solver: its name in the explain output, and its expected passes over
     * the data. solver_cost.c estimates the other solvers. */
    const char *name;
    double (*passes)(const fps_job *job);
};

extern const struct fps_solver fps_lbfgs_solver, fps_sgd_solver, fps_least_squares_solver;

/* The model's own solver, or else the one that `params` select. `params` need not be the job's. */
const struct fps_solver *fps_solver_of(const fps_job *job, const struct fps_learner_params *params);

/* The optimizer slots that L-BFGS needs for each cell of a table of this size. */
uint64_t fps_lbfgs_slots(uint64_t cells);

/* The records of a typical unit or site, and the local steps that it takes in a round. */
double fps_typical_records(const struct fps_plan *plan);
double fps_typical_steps(const struct fps_learner_params *params, const struct fps_plan *plan);

/* An upper bound on the second derivative of a loss, for an input of norm 1. */
static inline double fps_loss_curvature(enum fps_loss loss)
{
    return loss == FPS_LOSS_SQUARED || loss == FPS_LOSS_HINGE ? 1 : 0.25;
}

/* The l1 and l2 penalty of the weights as last committed. */
static inline double fps_solver_penalty(const struct fps_solver_context *context)
{
    const struct fps_optimizer_stats *stats = &context->driver->optimizer_stats;
    return context->l2 / 2 * stats->squares + context->params->l1 * stats->magnitudes;
}

/* A step that reads the weights and passes the units' sum to `optimizer`. */
struct fps_step fps_solver_step(const struct fps_solver_context *context,
                                enum fps_learner_kind kind, enum fps_optimizer_kind optimizer);

/* A step of FPS_KIND_SUM, none of whose sums is above `max`. */
struct fps_step fps_solver_sum_step(const struct fps_solver_context *context, double max);

/* A single-unit step that reads the solver's tables and assigns the weights. */
struct fps_step fps_solver_single_unit_step(const struct fps_solver_context *context,
                                            enum fps_learner_kind kind);

/* Sets the test metrics from the totals of a scoring round. */
void fps_solver_set_test_metrics(const struct fps_solver_context *context);

/* Skips the scoring rounds. A solver that sets the final metrics itself calls this when it sets its
 * stop reason. */
static inline void fps_solver_skip_scoring(const struct fps_solver_context *context)
{
    context->driver->scalars[FPS_SCALAR_IS_SCORED] = 1;
}

/* A bound on the values of the records. The penalty of a pivot counts as a part of each. */
double fps_solver_value_bound(const struct fps_solver_context *context);

/* Raises the default `iterations` of SGD for a small input. An epoch is then one round of a step or
 * two, and ten of those do not take the weights far enough. */
void fps_sgd_choose_iterations(const fps_job *job, fps_plan_builder *builder);
