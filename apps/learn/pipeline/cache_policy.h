/* The cache policy: greedily caches the node whose results save the most time, until the memory
 * budget is spent. */
#pragma once

#include "apps/learn/pipeline/cache.h"
#include "apps/learn/pipeline/pipeline.h"

/* The remaining work of a pipeline. Times and sizes are for all records. */
struct fps_workload {
    const fps_pipeline *pipeline;
    double seconds[FPS_MAX_NODES], bytes[FPS_MAX_NODES]; /* of one run of the node alone */
    double fit_passes[FPS_MAX_NODES];
    double learner_passes;
    double storing_seconds; /* for each byte that is cached */
};

struct fps_cache_policy {
    double shares[FPS_MAX_NODES]; /* the cached fraction of each node's results */
    double runs[FPS_MAX_NODES];   /* how often each is then computed */
    double seconds;               /* for all those runs */
};

/* `capacity_bytes` is the total of all workers. */
struct fps_cache_policy fps_cache_policy_choose(const struct fps_workload *workload,
                                                double capacity_bytes);

/* What each worker caches, if the busiest has `largest_share` of the records. */
struct fps_caching fps_cache_policy_caching(const struct fps_workload *workload,
                                            uint64_t budget_bytes, double largest_share);

/* Write a workload to the plan's metadata, and read it back. */
void fps_workload_store(const struct fps_workload *workload, struct fps_plan *plan);
struct fps_workload fps_workload_of(const fps_pipeline *pipeline, const struct fps_plan *plan);
