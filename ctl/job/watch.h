/* Looking at a job, and waiting for it. */
#pragma once

#include "ctl/job/view.h"

/* `reference` is an id, a unique prefix of one, or a name. */
bool fps_job_view_load(fps_ctl *ctl, const char *reference, fps_job_view *view, GError **error);

/* Follows a job that has been looked at until it ends, showing its progress. FPS_TIMEOUT after
 * `timeout_seconds`, or once it has waited `start_seconds` for workers to start on. */
bool fps_watch(fps_ctl *ctl, fps_job_view *view, double timeout_seconds, double start_seconds,
               GError **error);

/* Cancels a job that has been looked at, and waits until its record says that it has ended. */
bool fps_cancel(fps_ctl *ctl, fps_job_view *view, GError **error);

/* As fps_watch, and cancels a job that times out. */
bool fps_watch_or_cancel(fps_ctl *ctl, fps_job_view *view, double timeout_seconds,
                         double start_seconds, GError **error);

/* As in "residual 8.1e-07". */
char *fps_describe_metrics(const json_t *summary);

/* One line on stdout about a job that has succeeded. */
void fps_print_success(const json_t *summary);
