/* A cluster's capacity, for the planner's cost estimates: benchmarks one machine (calibration), and
 * sums the results of the workers. */
#pragma once

#include "common/os/calibration.h"

#include <stdbool.h>
#include <stdint.h>

/* Benchmarks this machine for about `seconds`. The network figures are constants, for a server on
 * the same machine. */
struct fps_calibration fps_calibrate(unsigned threads, double seconds);

/* As that for one thread, but by its CPU time, so that other load does not lower the result. */
struct fps_calibration fps_calibrate_cpu(double seconds);

struct fps_cluster_capacity {
    double workers, threads;
    struct fps_calibration calibration; /* the sum of the workers' speeds, and the worst link */
    uint64_t memory_bytes;              /* of the worker that has the least */
    bool is_local_estimate; /* no worker is known, so this machine was measured instead */
};

void fps_cluster_capacity_add(struct fps_cluster_capacity *cluster, unsigned threads,
                              uint64_t memory_bytes, struct fps_calibration calibration);
