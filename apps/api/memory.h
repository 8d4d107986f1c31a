/* Bounds on the memory that a job takes on a worker and on the servers. Daemons reserve by them,
 * and `flexpsctl check` prints them. */
#pragma once

#include "apps/api/job.h"

#define FPS_IDLE_WORKER_BYTES (UINT64_C(11) << 20)
#define FPS_IDLE_SERVER_BYTES (UINT64_C(14) << 20)

/* What one run adds to a worker. It leaves out the units' input, and the idle process. */
struct fps_memory_range {
    /* The least in which the run can work. It may then take few units at a time and cache nothing.
     */
    uint64_t min_bytes;
    /* The most that it can use, if it has all units. */
    uint64_t max_bytes;
};

/* A run that gets `threads` and any amount in this range as its fps_worker_env stays within that
 * amount. The plan has passed the app's `check_plan`. */
struct fps_memory_range fps_worker_memory(const fps_job *job, const struct fps_plan *plan,
                                          unsigned threads);

/* What one run adds to all its servers together, at most, when each has `threads`. */
uint64_t fps_servers_memory_bytes(const fps_job *job, const struct fps_plan *plan,
                                  unsigned threads);
