/* Bounds on the memory that a job takes on a worker and on the servers. Daemons reserve by them,
 * and `flexpsctl check` prints them. They rest on the app's hook `memory`, and on malloc having a
 * single arena, so that any thread can reuse what another has freed. */
#pragma once

#include "apps/api/job.h"

/* The resident size of a daemon without jobs or tables, with all the code that jobs bring in, such
 * as OpenBLAS. */
#define FPS_IDLE_WORKER_BYTES (UINT64_C(14) << 20)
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

/* How a run divides its memory, after scratch space. */
struct fps_worker_limits {
    /* For the rows and the output of the units that it runs at a time; 0 if all units fit. */
    uint64_t batch_bytes;
    uint64_t unit_output_bytes; /* what each unit takes of that, besides cached rows */
    uint64_t cache_bytes;       /* for the app */
};

/* `memory_bytes` is 0 for no limit. Less than the run's `min_bytes` counts as that. */
struct fps_worker_limits fps_worker_limits(const fps_job *job, const struct fps_plan *plan,
                                           unsigned threads, uint64_t memory_bytes);

/* What one run with up to `workers` adds to all its servers together, at most, when each has
 * `threads`. */
uint64_t fps_servers_memory_bytes_for(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads, uint64_t workers);

/* Under a barrier, further workers take turns to push, and add only a message each. */
enum {
    FPS_USUAL_WORKERS = 4
};

/* The same for FPS_USUAL_WORKERS, or the job's `min_workers` if that is more. */
uint64_t fps_servers_memory_bytes(const fps_job *job, const struct fps_plan *plan,
                                  unsigned threads);

/* The memory of one place, and the processes of a job that share it. */
struct fps_mem_budget {
    const char *where; /* as in "the servers"; NULL for no limit */
    uint64_t memory_bytes;
    bool has_client; /* which holds the tables, to make the first rows and write the last */
    bool has_servers;
    unsigned workers;
};

static inline struct fps_mem_budget fps_server_mem_budget(uint64_t memory_bytes)
{
    return (struct fps_mem_budget){"the servers", memory_bytes, .has_servers = true};
}

/* The part of a job's memory in that place which follows from one table's shape alone. */
uint64_t fps_table_memory_bytes(const struct fps_table *table, const struct fps_mem_budget *budget);

/* These refuse, with the estimate, what does not fit. The first counts only the tables and the unit
 * state, so it suits an unfinished plan. The second needs one that `check_plan` would accept. */
bool fps_plan_check_memory(const struct fps_plan *plan, const struct fps_mem_budget *budget,
                           GError **error);
bool fps_job_check_memory(const fps_job *job, const struct fps_plan *plan,
                          const struct fps_mem_budget *budget, GError **error);
