/* Talks to the tasks of the newest salloc or srun, through its stdout and stdin. */
#pragma once

#include "ctl/launch/subprocess.h"

/* A wait fails if any subprocess has exited, and with FPS_TIMEOUT at the deadline. */
struct fps_slurm_wait {
    fps_subprocesses *children;
    const char *job_name;
    const char *what; /* follows "waiting for" in messages */
    double deadline_seconds, since_seconds;
    bool has_logged;
};

char *fps_slurm_read_line(struct fps_slurm_wait *wait, GError **error);

/* Waits for the public keys of this many tasks, and sends `secrets` sealed to those. Fails if that
 * is not done `max_seconds` after the wait began. */
bool fps_slurm_send_secrets(struct fps_slurm_wait *wait, const char *secrets, size_t tasks,
                            double max_seconds, GError **error);
