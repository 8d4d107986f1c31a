/* The rounds of the apps that learn from features: what their drivers and their updates say to each
 * other. They follow those that fit the pipeline.
 *
 *     lbfgs          scale, and then try and move in turn ──▶ score
 *     sgd            descend, again and again             ──▶ score
 *     exact, block   gram, and then solve and sum in turn ──▶ score, unless the last sum has
 *     kmeans         seed, and then sum and solve in turn
 *     bayes          sum, solve                           ──▶ score
 *
 * A sweep does that for each value, and then has a round that keeps the result. */
#pragma once

#include "apps/app.h"
#include "apps/learn/net/net.h"
#include "apps/learn/pipeline/rounds.h"
#include "apps/learn/tabular/tabular.h"

enum fps_learner_kind {
    FPS_KIND_SCALE,     /* the sums of squares by which L-BFGS scales its steps */
    FPS_KIND_TRY,       /* the loss and its gradient */
    FPS_KIND_MOVE,      /* on the servers alone */
    FPS_KIND_LOCAL_SGD, /* local steps on some units */
    FPS_KIND_SCORE,
    FPS_KIND_SUM,  /* the gradient, into the table of sums */
    FPS_KIND_GRAM, /* the same, and the Gram matrix */
    FPS_KIND_SEED, /* this and the later ones run on one unit alone */
    FPS_KIND_SOLVE,
    FPS_KIND_KEEP,
};

/* As far as the solver has them. Those of a sweep follow. */
enum {
    FPS_TABLE_WEIGHTS,
    FPS_TABLE_SUMS, /* shaped like the weights */
    FPS_TABLE_SEARCH,
    FPS_TABLE_GRAM,
    FPS_MAX_LEARNER_TABLES = FPS_TABLE_GRAM + 3,
};

enum {
    FPS_GROUP_TRAINING,
    FPS_GROUP_TEST, /* of a federated job; other units have their own share of the test */
    FPS_GROUP_NONE,
};

enum fps_learner_arg {
    FPS_ARG_SMOOTHING, /* of the hinge */
    /* A unit whose loss is above this sends no gradient. The point is turned down anyway, and the
     * gradient of any other is small enough to be summed. */
    FPS_ARG_MAX_LOSS,
    FPS_ARG_LOCAL_RATE,
    FPS_ARG_SCORES = FPS_ARG_LOCAL_RATE, /* whether a sum also scores the held-out records */
};

/* They follow FPS_TOTAL_WEIGHT and FPS_TOTAL_UTILITY. */
enum fps_learner_total {
    FPS_TOTAL_RECORDS = 2,
    FPS_TOTAL_LOSS,
    FPS_TOTAL_SMOOTH_LOSS,
    /* Of a record in a unit's first batch, times the unit's weight. */
    FPS_TOTAL_OPENING_LOSS = FPS_TOTAL_SMOOTH_LOSS,
    FPS_TOTAL_TESTED,
    FPS_TOTAL_CORRECT,
    FPS_TOTAL_TEST_LOSS, /* log loss, or squared loss */
    FPS_LEARNER_TOTALS,
};

enum fps_learner_metric {
    FPS_METRIC_OBJECTIVE,
    FPS_METRIC_ACCURACY,
    FPS_METRIC_LOG_LOSS,
    FPS_METRIC_RMSE,
};

/* All doubles, so that it can be a driver's notebook. */
struct fps_learner_state {
    double solver[FPS_DRIVER_NOTEBOOK - 24]; /* its own; zeros whenever it starts */
    struct fps_pipeline_state pipeline;
    double has_gram;
    double value; /* of the sweep, that is being solved for */
    double best_value, best_metrics[FPS_MAX_METRICS];
};

G_STATIC_ASSERT(sizeof(struct fps_learner_state) <= sizeof(double[FPS_DRIVER_NOTEBOOK]));

/* What a solver is handed after a round. `totals` is NULL before the first. */
struct fps_solver_context {
    const fps_job *job;
    const struct fps_learner_params *params;
    const struct fps_plan *plan;
    struct fps_net net;
    const double *totals;
    struct fps_driver *driver;
    double records; /* to train on, at the sites that are there */
    struct fps_learner_state *journal;
    double l2;
};

struct fps_update_context;

/* How a model is fitted. */
struct fps_solver {
    /* Sets the next step, or leaves the model at its best and gives a stop reason. */
    bool (*next)(const struct fps_solver_context *course, GError **error);
    /* Optional: the updates of FPS_KIND_SEED and FPS_KIND_SOLVE. Only the first has examples. */
    bool (*solve)(const struct fps_update_context *visit, fps_contribution *out, GError **error);
    size_t tables; /* the weights included */
};

extern const struct fps_solver fps_lbfgs_solver, fps_sgd_solver, fps_least_squares_solver,
    fps_way_lloyd, fps_way_count;

const struct fps_solver *fps_solver_of(const struct fps_learner_params *params);

/* The slots that L-BFGS wants beside each of so many cells. */
uint64_t fps_lbfgs_slots(uint64_t cells);

/* Fails if an objective shows that SGD has diverged. */
bool fps_sgd_check(const struct fps_solver_context *course, double objective, GError **error);

/* The records of a typical unit or site, and the local steps that it takes in a round. */
double fps_typical_records(const struct fps_plan *plan);
double fps_typical_steps(const struct fps_learner_params *params, const struct fps_plan *plan);

/* The most that a loss curves, for an input of size 1. */
static inline double fps_loss_curvature(enum fps_loss loss)
{
    return loss == FPS_LOSS_SQUARED || loss == FPS_LOSS_HINGE ? 1 : 0.25;
}

/* Of the cells as the last commit left them. */
static inline double fps_solver_penalty(const struct fps_solver_context *course)
{
    const struct fps_optimizer_stats *measures = &course->driver->measures;
    return course->l2 / 2 * measures->squares + course->params->l1 * measures->magnitudes;
}

/* A step that reads the net and hands its sum to `rule`. */
struct fps_step fps_solver_step(const struct fps_solver_context *course, enum fps_learner_kind kind,
                                enum fps_optimizer_kind rule);

/* A step of FPS_KIND_SUM, none of whose sums is above `most`. */
struct fps_step fps_solver_sum_step(const struct fps_solver_context *course, double most);

/* A step on one unit alone that reads the solver's tables and sets the weights. */
struct fps_step fps_solver_single_unit_step(const struct fps_solver_context *course,
                                            enum fps_learner_kind kind);

/* Takes the test's metrics from the totals of a round that scored. */
void fps_solver_set_test_metrics(const struct fps_solver_context *course);

/* A solver that has set the final metrics itself says so with this, beside its stop reason. */
void fps_solver_skip_scoring(const struct fps_solver_context *course);

static inline double fps_solver_value_bound(const struct fps_solver_context *course)
{
    return MAX(fps_plan_metadata(course->plan, FPS_META_VALUE_BOUND), 1);
}

/* For fps_app.next_round. */
bool fps_learner_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                            struct fps_driver *driver, GError **error);
