/* Builds a job's submission: stores its plan and its input on the server. */
#pragma once

#include "ctl/job/runner.h"

/* Stores all that the job needs, under a new id. Clear the submission in any case. */
bool fps_job_runner_prepare(fps_ctl *ctl, fps_job_runner *runner, struct fps_submission *submission,
                            GError **error);

/* Call once the job is recorded. Unpins the store, and closes the input files unless a retry may
 * need them. */
bool fps_job_runner_release_inputs(fps_ctl *ctl, fps_job_runner *runner, GError **error);
