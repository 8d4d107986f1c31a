/* The job queue: which of the live jobs run. Coordinator queue only. */
#pragma once

#include "server/jobs/job.h"

struct fps_job_queue {
    const struct fps_job_owner *owner;
    GPtrArray *jobs; /* the owner's, oldest first */
    bool is_closed;  /* no job starts any more */

    fps_live_job *on_trial; /* it runs alone; see crashes.h */
    int64_t trial_ends_us;
    fps_live_job *claimant; /* for whose memory other jobs are pausing, or NULL */
    int64_t claim_ends_us;
};

/* Call after anything that may have changed a job's stage, or the daemons. Drops ended jobs,
 * reserves memory and starts queued jobs. Returns how many have a run. */
size_t fps_job_queue_update(struct fps_job_queue *queue);

/* For that, in job_turns.c: starts the jobs whose turn it is, and pauses others for them. */
void fps_job_queue_take_turns(struct fps_job_queue *queue);
