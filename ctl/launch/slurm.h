/* Starts a cluster under Slurm for one run. flexpsctl holds the stdin of each task, and a task ends
 * when that closes, so none outlasts flexpsctl. */
#pragma once

#include "ctl/job/runner.h"

/* The file that configures a task's daemon, among those that come on its stdin. */
#define FPS_SLURM_CONFIG "config.json"
#define FPS_SLURM_SOCKET "server.sock"

#define FPS_SLURM_START_SECONDS 120.0 /* for workers that Slurm has been asked to start */

/* Fails if Slurm's commands are missing, or the options cannot apply. */
bool fps_slurm_check(const fps_ctl *ctl, GError **error);

/* The tasks, or else the nodes, of the allocation that we run in, and their CPUs. Zeros outside
 * one. */
struct fps_cluster_size fps_slurm_allocation(void);

/* Starts the daemons, and connects `remote`, which is zero but for its options. Disconnecting it
 * releases everything, whether or not this succeeded. */
bool fps_slurm_start(fps_ctl *remote, const fps_job_runner *runner, double timeout_seconds,
                     GError **error);

/* slurm_run.c: runs a job that was prepared on the local server of `ctl`, and leaves its record and
 * its model there. Succeeds if the job has ended; `runner->view` then says how. */
bool fps_slurm_run(fps_ctl *ctl, fps_job_runner *runner, const struct fps_submission *submission,
                   GError **error);

/* slurm_secrets.c */

/* Makes a certificate authority, certificates and tokens in `folder`, and loads the client's into
 * `credentials`. */
bool fps_slurm_make_secrets(const fps_tmpdir *folder, struct fps_credentials *credentials,
                            GError **error);

/* What to seal for the server's or a worker's task: its secrets and `config`. Takes ownership of
 * `config`. */
char *fps_slurm_task_input(const fps_tmpdir *folder, const char *role, json_t *config,
                           GError **error);
