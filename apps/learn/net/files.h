/* Uses of a net's output folder: starting a job from it, and predicting with it. */
#pragma once

#include "apps/app.h"
#include "apps/learn/net/net.h"

/* The values for fps_app.init_files. */
extern const char *const fps_linear_files[], *const fps_mlp_files[];

/* Reads the folder `init` into attachments. A federated job's first rows are made later, by a
 * server, which opens no file. */
bool fps_learner_attach_init(const fps_job *job, fps_plan_builder *builder, GError **error);

/* Fills the draft's first table, which is the net's, in float or double: zeros for linear and
 * seeded weights for mlp, and over these whatever `init` has of the same features and classes. */
bool fps_learner_initial_rows(const fps_job *job, const struct fps_net *net,
                              fps_plan_builder *builder, GError **error);

bool fps_learner_predict(const struct fps_predict_request *query, GError **error);
