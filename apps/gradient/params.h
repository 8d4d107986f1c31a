/* The `params` of linear and mlp. */
#pragma once

#include "apps/job.h"
#include "common/descent.h"

enum {
    FPS_MOST_HIDDEN = 8
};

enum fps_loss {
    FPS_LOSS_AUTO, /* logistic for two classes, and softmax for more */
    FPS_LOSS_LOGISTIC,
    FPS_LOSS_SOFTMAX,
    FPS_LOSS_SQUARED,
    FPS_LOSS_HINGE,
};

enum fps_solver {
    FPS_SOLVER_AUTO, /* a settled job has another */
    FPS_SOLVER_LBFGS,
    FPS_SOLVER_SGD,
};

/* Beside the rules of enum fps_rule; a settled job has one of those. */
#define FPS_OPTIMIZER_AUTO (FPS_RULE_FTRL + 1)

struct fps_hidden {
    size_t count; /* 0 for linear */
    uint32_t widths[FPS_MOST_HIDDEN];
};

struct fps_gradient_params {
    unsigned loss; /* enum fps_loss */
    double l2, l1;
    bool intercept;
    struct fps_hidden hidden;
    unsigned solver; /* enum fps_solver */
    double tolerance;

    /* Of SGD. A rate of 0 is chosen from the data. */
    unsigned optimizer; /* enum fps_rule */
    double learning_rate, local_rate, momentum, decay;
    uint64_t batch;
    uint64_t local_steps; /* 0 for one pass over the unit */
    double proximal, least_effort;
};

static inline bool fps_gradient_classifies(const struct fps_gradient_params *params)
{
    return params->loss != FPS_LOSS_SQUARED;
}

extern const struct fps_setting fps_linear_settings[], fps_mlp_settings[];

/* For fps_app.settle_job. */
bool fps_gradient_settle_job(fps_job *job, GError **error);
