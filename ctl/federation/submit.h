/* From a job to its charter. */
#pragma once

#include "ctl/job/runner.h"
#include "proto/federation/signed_job.h"

/* The errand has been opened. */
GBytes *fps_signed_job_of(const fps_local_member *local_member, fps_job_runner *runner,
                          GError **error);
