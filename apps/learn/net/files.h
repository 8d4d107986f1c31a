/* Uses of a saved model's output folder: warm-starting a job from it, and prediction. */
#pragma once

#include "apps/app.h"
#include "apps/learn/net/net.h"

/* The values for fps_app.init_files. */
extern const char *const fps_linear_files[], *const fps_mlp_files[];

/* Copies the files of the folder `init` into artifacts of the plan, because a federated job's
 * initial rows are made later by a server, which opens no files. */
bool fps_learner_attach_init(const fps_job *job, fps_plan_builder *builder, GError **error);

/* Initializes the plan's first table, which holds the net as floats or doubles: zeros for one
 * layer, and seeded random weights for more. Weights that `init` has for the same features and
 * classes overwrite these. */
bool fps_learner_initial_rows(const fps_job *job, const struct fps_net *net,
                              fps_plan_builder *builder, GError **error);

bool fps_learner_predict(const struct fps_predict_request *request, GError **error);
