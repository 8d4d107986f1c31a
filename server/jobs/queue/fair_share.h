/* Which queued job starts next, and which running job makes way for it. The places for running
 * jobs are divided among users by their weights, and a user's places go to its jobs of the highest
 * priority. It does no I/O. */
#pragma once

#include "common/base/list.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    /* When users outnumber the places, each has a place for this long in turn. */
    FPS_TURN_SECONDS = 60
};

/* What fair sharing knows of a job. */
struct fps_job_share {
    const char *owner; /* interned */
    double weight;     /* of the owner */
    int64_t priority;
    bool is_running; /* and not about to pause */
    bool can_pause;
    bool has_paused;
    bool lacks_memory; /* which running jobs may hold */
    int64_t since_us;  /* when it was queued, started or paused */
};

typedef FPS_LIST(struct fps_job_share *) fps_job_shares;

/* The indices of the jobs that are not running, the most deserving first. The caller frees the
 * result, which has `count` of them. */
size_t *fps_fair_share_order(const fps_job_shares *jobs, size_t *count);

/* The index of the running job that should pause for `waiting`, or -1 for none. `jobs` need not
 * have the queued ones. */
int64_t fps_fair_share_choose_pause(const fps_job_shares *jobs, const struct fps_job_share *waiting,
                                    int64_t now_us);
