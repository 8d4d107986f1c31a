/* The training loop of a learner, on the coordinator. It runs the rounds that fit the pipeline,
 * then the solver's, and then those that score the model. */
#pragma once

#include "apps/app.h"

/* For fps_app.next_round. */
bool fps_learner_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                            struct fps_driver *driver, GError **error);
