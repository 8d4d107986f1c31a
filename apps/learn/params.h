/* The `params` of the learners, and the settings that several models share. */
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
    /* For a net whose outputs are clusters; a job file cannot select it. Its slope is 1 for the
     * largest output and 0 for the others, so the gradient sums the records of each cluster. */
    FPS_LOSS_NEAREST,
};

enum fps_solver_id {
    FPS_SOLVER_AUTO, /* remains after defaults only if the model has its own solver */
    FPS_SOLVER_LBFGS,
    FPS_SOLVER_SGD,
    FPS_SOLVER_EXACT,
    FPS_SOLVER_BLOCK,
};

/* By enum fps_solver_id. Ends with NULL. */
extern const char *const fps_solver_names[];

/* Extends enum fps_optimizer_kind. Applying the defaults replaces it with a real kind. */
#define FPS_OPTIMIZER_AUTO (FPS_OPTIMIZER_FTRL + 1)

struct fps_hidden {
    size_t count; /* 0 for linear */
    uint32_t widths[FPS_MAX_HIDDEN];
};

/* Values of l2 in descending order, without repeats. */
struct fps_penalties {
    size_t count;
    double values[FPS_MAX_SWEEP];
};

typedef struct fps_learner_params {
    unsigned loss; /* enum fps_loss */
    bool classify;
    struct fps_penalties l2;
    double l1;
    bool intercept;
    struct fps_hidden hidden;
    unsigned solver;       /* enum fps_solver_id */
    bool planner_chooses;  /* the planner may replace `solver` with a faster one */
    bool lacks_iterations; /* the job uses SGD and does not set `iterations` */
    double tolerance;
    uint64_t block;

    /* For SGD. A learning rate of 0 means that it is chosen from the data. */
    unsigned optimizer; /* enum fps_optimizer_kind */
    double learning_rate, local_rate, momentum, decay;
    uint64_t batch;
    uint64_t local_steps; /* 0 for one epoch over the unit */
    double proximal, least_effort;

    uint64_t clusters; /* the outputs of a net under FPS_LOSS_NEAREST */
} fps_learner_params;

static inline bool fps_learner_sweeps(const struct fps_learner_params *params)
{
    return params->l2.count > 1;
}

extern const struct fps_setting_type fps_type_penalties; /* struct fps_penalties */

#define FPS_LOSS_SETTINGS                                                                          \
    FPS_SETTING(fps_learner_params, loss, option, .default_json = "\"auto\"",                      \
                .choices = FPS_WORDS("auto", "logistic", "softmax", "squared", "hinge"),           \
                .help = "what is minimized; logistic for two classes, and softmax for more"),      \
        FPS_SETTING(fps_learner_params, classify, flag,                                            \
                    .help = "whether labels are classes, which only the loss squared leaves open")

#define FPS_SGD_SETTINGS(solvers)                                                                  \
    FPS_SETTING(fps_learner_params, optimizer, option, .default_json = "\"auto\"",                 \
                .when = (solvers),                                                                 \
                .choices = FPS_WORDS("sgd", "momentum", "adagrad", "adam", "ftrl", "auto"),        \
                .help = "the servers' optimizer; sgd if federated, and otherwise adam"),           \
        FPS_SETTING(fps_learner_params, learning_rate, real, .min = 1e-30, .max = 1e30,            \
                    .when = (solvers),                                                             \
                    .help = "the optimizer's rate; chosen from the data by default"),              \
        FPS_SETTING(fps_learner_params, local_rate, real, .min = 1e-30, .max = 1e30,               \
                    .when = (solvers), .help = "the rate of a unit's own steps; chosen likewise"), \
        FPS_SETTING(fps_learner_params, momentum, real, .min = 1e-6, .max = 0.9999,                \
                    .when = (solvers),                                                             \
                    .help = "of the optimizers momentum and adam; 0.7, or 0.4 if stale or async"), \
        FPS_SETTING(fps_learner_params, decay, real, .default_json = "0.95", .max = 1,             \
                    .when = (solvers),                                                             \
                    .help = "the share of both rates that is gone by the last iteration"),         \
        FPS_SETTING(fps_learner_params, batch, count, .default_json = "32", .min = 1, .max = 1e9,  \
                    .when = (solvers), .help = "records in each local step"),                      \
        FPS_SETTING(fps_learner_params, local_steps, count, .min = 1, .max = 1e9,                  \
                    .when = (solvers),                                                             \
                    .help = "that a unit or site takes in a round; one pass over it by default"),  \
        FPS_SETTING(fps_learner_params, proximal, real, .default_json = "0", .max = 1e9,           \
                    .when = (solvers),                                                             \
                    .help = "FedProx: how strongly local steps are held to the round's model"),    \
        FPS_SETTING(                                                                               \
            fps_learner_params, least_effort, real, .min = 1e-3, .max = 1, .when = (solvers),      \
            .help = "a slow site may take this share of its steps; 1/8 if proximal, else 1")

/* fps_learner_model.apply_defaults for a model with FPS_LOSS_SETTINGS and FPS_SGD_SETTINGS. */
bool fps_learner_params_apply_defaults(fps_job *job, GError **error);
