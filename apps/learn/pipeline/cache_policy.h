/* What to cache: greedily, whichever node's results save the most time, until the budget is spent.
 */
#pragma once

#include "apps/learn/pipeline/cache.h"
#include "apps/learn/pipeline/pipeline.h"

/* The work that a pipeline has ahead of it. Times and sizes are for all records. */
struct fps_workload {
    const fps_pipeline *pipeline;
    double seconds[FPS_MAX_NODES], bytes[FPS_MAX_NODES]; /* of a node's own step, once */
    double fit_passes[FPS_MAX_NODES];
    double learner_passes;
    double storing_seconds; /* for each byte that is cached */
};

struct fps_cache_policy {
    double shares[FPS_MAX_NODES]; /* of each node's results that are cached */
    double runs[FPS_MAX_NODES];   /* how often each is then computed */
    double seconds;               /* for all those runs */
};

/* `room_bytes` is that of all workers together. */
struct fps_cache_policy fps_cache_policy_choose(const struct fps_workload *load, double room_bytes);

/* For workers of which the busiest has this share of the records. */
struct fps_caching fps_cache_policy_caching(const struct fps_workload *load, uint64_t budget_bytes,
                                            double largest_share);

/* A plan keeps a workload among its facts. */
void fps_workload_store(const struct fps_workload *load, struct fps_plan *plan);
struct fps_workload fps_workload_of(const fps_pipeline *pipeline, const struct fps_plan *plan);
