/* Fetches the model and the logs of a job that has succeeded, and writes its output folder. */
#pragma once

#include "ctl/job/view.h"

/* --output, or else `configured` if it is not NULL, or else ./NAME-out. */
char *fps_output_path(const fps_ctl *ctl, const char *configured, const char *job_name);

/* Writes the folder, disconnects from the server, and prints the result. */
bool fps_output_finish(fps_ctl *ctl, const fps_job_view *view, const char *path, GError **error);

/* Only writes the folder, and appends the app's summary of the model to `headline`. */
bool fps_output_write(fps_ctl *ctl, const fps_job_view *view, const char *path, GString *headline,
                      GError **error);

/* Tells the server that the user has the job's result, so that prune may remove it. The two
 * functions above do so too. A failure is only logged. */
void fps_output_record_fetch(fps_ctl *ctl, const fps_job_view *view);
