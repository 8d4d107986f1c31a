/* The `params` of linear and mlp. */
#pragma once

#include "apps/api/job.h"
#include "common/model/optimizer.h"

enum {
    FPS_MAX_HIDDEN = 8,
    FPS_MAX_SWEEP = 64,
};

enum fps_loss {
    FPS_LOSS_AUTO, /* logistic for two classes, and softmax for more */
    FPS_LOSS_LOGISTIC,
    FPS_LOSS_SOFTMAX,
    FPS_LOSS_SQUARED,
    FPS_LOSS_HINGE,
    /* No job names these. Their slopes are 1 for one output and 0 for the others, so that the
     * gradient sums the records of each: of the largest output, and of the record's class. */
    FPS_LOSS_NEAREST,
    FPS_LOSS_TALLY,
};

enum fps_solver_id {
    FPS_SOLVER_AUTO, /* a settled job has another */
    FPS_SOLVER_LBFGS,
    FPS_SOLVER_SGD,
    FPS_SOLVER_EXACT,
    FPS_SOLVER_BLOCK,
    FPS_SOLVER_LLOYD, /* that of kmeans */
    FPS_SOLVER_COUNT, /* that of bayes */
};

/* Beside the rules of enum fps_optimizer_kind; a settled job has one of those. */
#define FPS_OPTIMIZER_AUTO (FPS_OPTIMIZER_FTRL + 1)

struct fps_hidden {
    size_t count; /* 0 for linear */
    uint32_t widths[FPS_MAX_HIDDEN];
};

/* Descending, with no repeats. */
struct fps_penalties {
    size_t count;
    double values[FPS_MAX_SWEEP];
};

struct fps_learner_params {
    unsigned loss; /* enum fps_loss */
    bool classify;
    struct fps_penalties l2;
    double l1;
    bool intercept;
    struct fps_hidden hidden;
    unsigned solver; /* enum fps_solver_id */
    bool is_open;    /* the plan may choose another */
    double tolerance;
    uint64_t block;

    /* Of SGD. A rate of 0 is chosen from the data. */
    unsigned optimizer; /* enum fps_optimizer_kind */
    double learning_rate, local_rate, momentum, decay;
    uint64_t batch;
    uint64_t local_steps; /* 0 for one pass over the unit */
    double proximal, least_effort;

    uint64_t clusters;
    double smoothing;
};

static inline bool fps_learner_sweeps(const struct fps_learner_params *params)
{
    return params->l2.count > 1;
}

extern const struct fps_setting fps_linear_settings[], fps_mlp_settings[];

/* For fps_app.settle_job. */
bool fps_learner_apply_defaults(fps_job *job, GError **error);
