/* The hooks of struct fps_app that all learners share. A learner is an app that fits a net to
 * features, and whose params are struct fps_learner_params. model.h has what differs between
 * learners. */
#pragma once

#include "apps/learn/memory.h"
#include "apps/learn/model.h"
#include "apps/learn/net/files.h"
#include "apps/learn/net/write.h"
#include "apps/learn/training_loop.h"
#include "apps/learn/update.h"

extern const char *const fps_learner_formats[], *const fps_learner_metrics[];

extern const struct fps_site_hooks fps_learner_site_hooks;

bool fps_learner_apply_defaults(fps_job *job, GError **error);
bool fps_learner_tests_convergence(const fps_job *job);
uint64_t fps_learner_traits(const fps_job *job);
bool fps_learner_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                         GError **error);
bool fps_learner_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                       GError **error);
bool fps_learner_check_plan(const fps_job *job, const struct fps_plan *plan, GError **error);
bool fps_learner_check_unit(const fps_job *job, const struct fps_plan *plan, const void *input,
                            size_t input_bytes, GError **error);

/* Adds the solver's tables, for a job that needs no planner: it has no pipeline, and its solver is
 * fixed. */
bool fps_learner_add_tables(const fps_job *job, fps_plan_builder *builder, GError **error);

/* Starts the initializer of a learner's app. `model` points to its struct fps_learner_model.
 * `params` is fps_learner_params, or a struct that starts with one. */
/* clang-format off */
#define FPS_LEARNER(model, params)                      \
    .self = (model),                                    \
    .formats = fps_learner_formats,                     \
    .layout = 2,                                        \
    .totals = FPS_LEARNER_TOTALS,                       \
    .pipeline_schema = fps_pipeline_schema,             \
    .params_bytes = sizeof(params),                     \
    .preparation_params = (const char *const[]){NULL},  \
    .preparation_traits = fps_learner_traits,           \
    .apply_defaults = fps_learner_apply_defaults,       \
    .prepare = fps_learner_prepare,                     \
    .start = fps_learner_start,                         \
    .check_plan = fps_learner_check_plan,               \
    .check_unit = fps_learner_check_unit,               \
    .next_round = fps_learner_next_round,               \
    .tests_convergence = fps_learner_tests_convergence, \
    .memory = fps_learner_memory,                       \
    .open = fps_learner_open,                           \
    .close = fps_learner_close,                         \
    .reads = fps_learner_reads,                         \
    .keys = fps_learner_keys,                           \
    .update = fps_learner_update,                       \
    .write = fps_learner_write,                         \
    .predict = fps_learner_predict

/* The same for a model that the shared solvers fit by the gradient of its loss. */
#define FPS_GRADIENT_LEARNER(model)                    \
    FPS_LEARNER(model, fps_learner_params),            \
    .metrics = fps_learner_metrics,                    \
    .default_iterations = 10,                          \
    .takes_test = true,                                \
    .takes_probabilities = true,                       \
    .sends_gradients = true,                           \
    .sites = &fps_learner_site_hooks
/* clang-format on */
