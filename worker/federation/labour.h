/* What a site of a federation computes from its records. It does no I/O. */
#pragma once

#include "apps/app.h"

typedef struct fps_labour fps_labour;

/* `input` is the site's unit, and `place` its place among the job's sites. The job, the plan and
 * `cancelled` must outlive it. */
fps_labour *fps_labour_new(const fps_job *job, const struct fps_plan *plan, GBytes *input,
                           size_t place, const atomic_bool *cancelled, GError **error);
void fps_labour_free(fps_labour *labour);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_labour, fps_labour_free)

/* The totals of a step from `weights`, and if the step is sampled, the site's gradient after them.
 */
GBytes *fps_labour_step(fps_labour *labour, const struct fps_step *step, uint64_t round,
                        GBytes *weights, GError **error);

/* The mean loss of a model on the site's held-out records. */
bool fps_labour_judge(fps_labour *labour, GBytes *weights, double *loss, GError **error);
