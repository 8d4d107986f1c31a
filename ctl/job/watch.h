/* Loads a job's status, polls the job until it ends, and cancels it. */
#pragma once

#include "ctl/job/view.h"

/* `reference` is an id, a unique prefix of one, or a name. */
bool fps_job_view_load(fps_ctl *ctl, const char *reference, fps_job_view *view, GError **error);

/* Polls a job whose view is loaded until it ends, showing its progress. Fails with FPS_TIMEOUT
 * after `timeout_seconds`, or if the job has lacked the workers to start for `start_seconds`. */
bool fps_job_watch(fps_ctl *ctl, fps_job_view *view, double timeout_seconds, double start_seconds,
                   GError **error);

/* Cancels a job whose view is loaded, and waits until its record says that it has ended. */
bool fps_cancel_and_wait(fps_ctl *ctl, fps_job_view *view, GError **error);

/* As fps_job_watch, and cancels a job that times out. */
bool fps_job_watch_or_cancel(fps_ctl *ctl, fps_job_view *view, double timeout_seconds,
                             double start_seconds, GError **error);
