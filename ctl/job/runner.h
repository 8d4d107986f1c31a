/* One run of a job, from its files to its output folder. */
#pragma once

#include "apps/api/job.h"
#include "ctl/archive/compare.h"
#include "ctl/launch/local.h"

enum {
    FPS_ID_DIGITS = 12
};

/* The caller fills in the first part, and leaves the rest zero. */
typedef struct fps_job_runner {
    fps_job *job;                  /* as it is to be recorded */
    const fps_job *resolved_paths; /* the same, but its paths lead to the files */
    const char *output;
    const fps_recorded_job *original; /* that this reproduces, or NULL */
    bool is_quiet; /* it writes its folder and prints nothing; an interrupt cancels it */

    double timeout_seconds;
    struct fps_cluster_size size;
    struct fps_data data; /* until it has been read, which a trusted preparation puts off */
    char id[FPS_ID_DIGITS + 1];
    struct fps_digest unverified; /* the stored preparation that was used unread, if any */
    fps_job_view view;            /* with an original, its summary gains `reproduction` */
} fps_job_runner;

void fps_job_runner_clear(fps_job_runner *runner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_job_runner, fps_job_runner_clear)

/* Refuses options that do not go together. */
bool fps_job_runner_check_options(const fps_ctl *ctl, GError **error);

/* Opens the files, and finds all else that can be wrong before a server is involved. */
bool fps_job_runner_open(fps_ctl *ctl, fps_job_runner *runner, GError **error);

/* Runs the job where the options say, and prints the result. */
bool fps_job_runner_run(fps_ctl *ctl, fps_job_runner *runner, GError **error);
