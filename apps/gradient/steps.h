/* The rounds of linear and mlp: what their drivers and their updates say to each other.
 *
 *     lbfgs  scale, and then try and move in turn ──▶ score
 *     sgd    descend, again and again             ──▶ score */
#pragma once

#include "apps/app.h"
#include "apps/gradient/net.h"

enum fps_gradient_kind {
    FPS_KIND_SCALE,   /* the sums of squares by which L-BFGS scales its steps */
    FPS_KIND_TRY,     /* the loss and its gradient */
    FPS_KIND_MOVE,    /* on the servers alone */
    FPS_KIND_DESCEND, /* local steps on some units */
    FPS_KIND_SCORE,
};

enum {
    FPS_GROUP_TRAINING,
    FPS_GROUP_TEST, /* of a federated job; other units have their own share of the test */
    FPS_GROUP_NONE,
};

enum fps_gradient_arg {
    FPS_ARG_SMOOTHING, /* of the hinge */
    /* A unit whose loss is above this sends no gradient. The point is turned down anyway, and the
     * gradient of any other is small enough to be summed. */
    FPS_ARG_MOST_LOSS,
    FPS_ARG_LOCAL_RATE,
};

/* They follow FPS_TOTAL_WEIGHT and FPS_TOTAL_UTILITY. */
enum fps_gradient_total {
    FPS_TOTAL_RECORDS = 2,
    FPS_TOTAL_LOSS,
    FPS_TOTAL_SMOOTH_LOSS,
    /* Of a record in a unit's first batch, times the unit's weight. */
    FPS_TOTAL_OPENING_LOSS = FPS_TOTAL_SMOOTH_LOSS,
    FPS_TOTAL_TESTED,
    FPS_TOTAL_RIGHT,
    FPS_TOTAL_TEST_LOSS, /* log loss, or squared loss */
    FPS_GRADIENT_TOTALS,
};

enum fps_gradient_metric {
    FPS_METRIC_OBJECTIVE,
    FPS_METRIC_ACCURACY,
    FPS_METRIC_LOG_LOSS,
    FPS_METRIC_RMSE,
};

/* What a solver is handed after a round. `totals` is NULL before the first. */
struct fps_course {
    const fps_job *job;
    const struct fps_gradient_params *params;
    const struct fps_plan *plan;
    struct fps_net net;
    const double *totals;
    struct fps_driver *driver;
    double records; /* to train on, at the sites that are there */
};

/* Each sets the next step, or leaves the model at its best and gives a stop reason. */
bool fps_lbfgs_next(const struct fps_course *course, GError **error);
bool fps_sgd_next(const struct fps_course *course, GError **error);

/* The slots that L-BFGS wants beside each of so many cells. */
uint64_t fps_lbfgs_slots(uint64_t cells);

/* Fails if an objective shows that SGD has diverged. */
bool fps_sgd_check(const struct fps_course *course, double objective, GError **error);

/* The records of a typical unit or site, and the local steps that it takes in a round. */
double fps_typical_records(const struct fps_plan *plan);
double fps_typical_steps(const struct fps_gradient_params *params, const struct fps_plan *plan);

/* The most that a loss curves, for an input of size 1. */
static inline double fps_loss_curvature(enum fps_loss loss)
{
    return loss == FPS_LOSS_SQUARED || loss == FPS_LOSS_HINGE ? 1 : 0.25;
}

/* Of the cells as the last commit left them. */
static inline double fps_course_penalty(const struct fps_course *course)
{
    const struct fps_measures *measures = &course->driver->measures;
    return course->params->l2 / 2 * measures->squares + course->params->l1 * measures->magnitudes;
}

/* A step that reads the net and hands its sum to `rule`. */
struct fps_step fps_course_step(const struct fps_course *course, enum fps_gradient_kind kind,
                                enum fps_rule rule);

/* For fps_app.next_round. */
bool fps_gradient_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                             struct fps_driver *driver, GError **error);
