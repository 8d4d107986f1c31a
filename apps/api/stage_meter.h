/* Profiling counters of a job on a worker: CPU time for each stage of its execution plan, and the
 * peak size of its cache. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    FPS_MAX_STAGES = 64
};

/* Starts as zeros. Thread-safe. */
struct fps_stage_meter {
    _Atomic int64_t nanoseconds[FPS_MAX_STAGES];
    _Atomic uint64_t max_cached_bytes;
};

/* These two do nothing if `meter` is NULL. */
static inline void fps_stage_meter_add(struct fps_stage_meter *meter, size_t stage, double seconds)
{
    if (meter != NULL)
        meter->nanoseconds[stage] += (int64_t)(seconds * 1e9);
}

static inline void fps_stage_meter_note_cached(struct fps_stage_meter *meter, uint64_t cached_bytes)
{
    for (uint64_t max = 0; meter != NULL && max < cached_bytes;)
        if (atomic_compare_exchange_weak(&meter->max_cached_bytes, &max, cached_bytes))
            return;
}

/* Returns and resets the seconds of a stage. */
static inline double fps_stage_meter_take(struct fps_stage_meter *meter, size_t stage)
{
    return (double)atomic_exchange(&meter->nanoseconds[stage], 0) / 1e9;
}
