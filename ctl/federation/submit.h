/* Builds and signs the job that a submitter gives to the replicas of a federation. */
#pragma once

#include "ctl/job/runner.h"
#include "proto/federation/signed_job.h"

/* Returns the encoded signed job. Call fps_job_runner_open first. */
GBytes *fps_sign_job(const fps_local_member *local_member, fps_job_runner *runner, GError **error);
