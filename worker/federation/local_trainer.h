/* Local training and evaluation at a site of a federation. It does no I/O. */
#pragma once

#include "apps/app.h"

typedef struct fps_local_trainer fps_local_trainer;

/* `input` is the site's unit, and `site_index` its index among the job's sites. The job, the plan
 * and `cancelled` must outlive the trainer. */
fps_local_trainer *fps_local_trainer_new(const fps_job *job, const struct fps_plan *plan,
                                         GBytes *input, size_t site_index,
                                         const atomic_bool *cancelled, GError **error);
void fps_local_trainer_free(fps_local_trainer *trainer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_local_trainer, fps_local_trainer_free)

/* The totals of a step from `weights`, followed by the site's gradient if the step is sampled. */
GBytes *fps_local_trainer_step(fps_local_trainer *trainer, const struct fps_step *step,
                               uint64_t round, GBytes *weights, GError **error);

/* The mean loss of a model on the site's held-out records. */
bool fps_local_trainer_evaluate(fps_local_trainer *trainer, GBytes *weights, double *loss,
                                GError **error);
