/* The worker's pool of compute threads, shared among jobs as cpu_share.h decides. A job that is
 * behind gets a thread when a unit ends, or at the unit's next yield point. */
#pragma once

#include "common/base/parallel.h"
#include "worker/run/cpu_share.h"

typedef struct fps_executor fps_executor;

fps_executor *fps_executor_new(unsigned threads);

/* No batch may be running. */
void fps_executor_free(fps_executor *executor);

struct fps_executor_batch {
    size_t count;          /* lowered to the number that were started, if the budget runs out */
    double budget_seconds; /* after which no further call starts; 0 for no limit */
    fps_parallel_fn *body;
    void *context;
    unsigned threads; /* the most that may run its calls at once */
    /* The job is charged its threads' CPU time, and not the time for which they have held a slot.
     * That spares it what other jobs' pulls and pushes take from them. */
    bool counts_cpu_time;
};

/* Calls the body for each index below the count, in order, and returns when all have ended. At
 * most `threads` calls run at once, over all callers. Those of one batch have different thread
 * numbers, below the batch's own `threads`. The
 * first failure stops further starts. */
bool fps_executor_run(fps_executor *executor, struct fps_cpu_share *share,
                      struct fps_executor_batch *request, GError **error);

/* Call before the share is freed. */
void fps_executor_forget(fps_executor *executor, const struct fps_cpu_share *share);
