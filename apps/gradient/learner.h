/* What linear, mlp, kmeans and bayes have in common: all of struct fps_app but their names and
 * settings. Each has a net as its model, and struct fps_gradient_params as its params. */
#pragma once

#include "apps/gradient/files.h"
#include "apps/gradient/update.h"

extern const char *const fps_learner_formats[], *const fps_learner_metrics[];

uint64_t fps_learner_traits(const fps_job *job);
bool fps_learner_prepare(const fps_job *job, const struct fps_data *data, fps_draft *draft,
                         GError **error);
bool fps_learner_start(const fps_job *job, const struct fps_data *data, fps_draft *draft,
                       GError **error);
bool fps_learner_check_plan(const fps_job *job, const struct fps_plan *plan, GError **error);
bool fps_learner_check_unit(const fps_job *job, const struct fps_plan *plan, const void *input,
                            size_t input_bytes, GError **error);

/* For a job that has no pipeline and no choice to make. */
bool fps_learner_add_tables(const fps_job *job, fps_draft *draft, GError **error);

/* clang-format off */
#define FPS_LEARNER                                     \
    .formats = fps_learner_formats,                     \
    .layout = 1,                                        \
    .totals = FPS_GRADIENT_TOTALS,                      \
    .takes_pipeline = true,                             \
    .params_bytes = sizeof(struct fps_gradient_params), \
    .preparation_params = (const char *const[]){NULL},  \
    .preparation_traits = fps_learner_traits,           \
    .prepare = fps_learner_prepare,                     \
    .start = fps_learner_start,                         \
    .check_plan = fps_learner_check_plan,               \
    .check_unit = fps_learner_check_unit,               \
    .next_round = fps_gradient_next_round,              \
    .open = fps_gradient_open,                          \
    .close = fps_gradient_close,                        \
    .reads = fps_gradient_reads,                        \
    .update = fps_gradient_update,                      \
    .write = fps_gradient_write,                        \
    .predict = fps_gradient_predict
/* clang-format on */
