/* The job runner: takes one run of a job from its input files to its output folder. */
#pragma once

#include "apps/api/job.h"
#include "ctl/archive/compare.h"
#include "ctl/launch/local.h"

enum {
    FPS_ID_DIGITS = 12
};

/* The caller fills in the first part, and leaves the rest zero. */
typedef struct fps_job_runner {
    fps_job *job;                  /* the job as it is to be recorded */
    const fps_job *resolved_paths; /* the same job, with paths that can be opened */
    const char *output;
    const fps_recorded_job *original; /* the run that this reproduces, or NULL */
    bool is_quiet;                    /* print nothing, and cancel the job on an interrupt */

    double timeout_seconds;
    struct fps_cluster_size size;
    struct fps_data data; /* the input; stays open while a retry may need it */
    char id[FPS_ID_DIGITS + 1];
    struct fps_digest unverified; /* the stored preparation that was reused unverified, if any */
    fps_job_view view;            /* with an original, its summary gains `reproduction` */
} fps_job_runner;

void fps_job_runner_clear(fps_job_runner *runner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_job_runner, fps_job_runner_clear)

/* Refuses options that do not go together. */
bool fps_job_runner_check_options(const fps_ctl *ctl, GError **error);

/* Opens the input files, and makes every check that needs no server. */
bool fps_job_runner_open(fps_ctl *ctl, fps_job_runner *runner, GError **error);

/* Runs the job where the options say, and prints the result. */
bool fps_job_runner_run(fps_ctl *ctl, fps_job_runner *runner, GError **error);
