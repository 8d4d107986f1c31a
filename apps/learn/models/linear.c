/* Linear classification and regression: a net of one layer, under any of the solvers. */
#include "apps/learn/learner.h"

static const struct fps_setting settings[] = {
    FPS_SETTING(
        fps_learner_params, solver, option, .default_json = "\"auto\"", .choices = fps_solver_names,
        .help = "the fastest for the loss squared; else lbfgs, or sgd where a key needs that"),
    FPS_LOSS_SETTINGS,
    FPS_SETTING(fps_learner_params, l2, penalties, .default_json = "1", .max = 1e30,
                .help = "adds l2/2 times the sum of the squared weights; a list is a sweep"),
    FPS_REAL(fps_learner_params, l1, 0, 0, 1e30, "adds l1 times the sum of the weights' sizes"),
    FPS_FLAG(fps_learner_params, intercept, true, "fit an intercept, which has no penalty"),
    FPS_SETTING(fps_learner_params, tolerance, real, .default_json = "1e-7", .max = 1,
                .when = "auto lbfgs exact block",
                .help = "stop once five steps lower the objective by less than this share"),
    FPS_SETTING(fps_learner_params, block, count, .default_json = "512", .min = 1, .max = 65536,
                .when = "block", .help = "the features of a block"),
    FPS_SGD_SETTINGS("auto sgd"),
    {0},
};

static const struct fps_learner_model model = {
    .encoding_scope = FPS_ENCODE_ALL,
    .apply_defaults = fps_learner_params_apply_defaults,
    .write = fps_net_write_loss_and_weights,
};

const struct fps_app fps_linear_app = {
    FPS_GRADIENT_LEARNER(&model),
    .name = "linear",
    .summary = "fits a linear classifier or regression",
    .settings = settings,
    .init_files = fps_linear_files,
};
