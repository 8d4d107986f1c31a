/* Measures a machine, and adds workers up to a workforce. */
#pragma once

#include "common/os/calibration.h"

#include <stdbool.h>
#include <stdint.h>

/* Takes about `seconds`. Its link is that to a server on the same machine. */
struct fps_calibration fps_calibrate(unsigned threads, double seconds);

struct fps_cluster_capacity {
    double workers, threads;
    struct fps_calibration calibration; /* the sum of their speeds, and the worst link */
    uint64_t memory_bytes;              /* the least of any */
    bool is_local_estimate;             /* this machine was measured in their place */
};

void fps_cluster_capacity_add(struct fps_cluster_capacity *cluster, unsigned threads,
                              uint64_t memory_bytes, struct fps_calibration calibration);
