/* Measures a machine, and adds workers up to a workforce. */
#pragma once

#include "common/gauge.h"

#include <stdbool.h>
#include <stdint.h>

/* Takes about `seconds`. Its link is that to a server on the same machine. */
struct fps_gauge fps_gauge_take(unsigned threads, double seconds);

struct fps_workforce {
    double workers, threads;
    struct fps_gauge gauge; /* the sum of their speeds, and the worst link */
    uint64_t memory_bytes;  /* the least of any */
    bool is_stand_in;       /* this machine was measured in their place */
};

void fps_workforce_add(struct fps_workforce *force, unsigned threads, uint64_t memory_bytes,
                       struct fps_gauge gauge);
