/* A worker's memory budget. The coordinator says how much is available and grants each run a part.
 * Inputs stay in what the runs leave. Any thread. */
#pragma once

#include "worker/cache/resident_units.h"

struct fps_memory_budget {
    fps_resident_units *inputs; /* set by the owner; the rest starts as zeros */
    GMutex lock;
    uint64_t available_bytes, reserved_bytes;
};

void fps_memory_budget_set(struct fps_memory_budget *budget, uint64_t available_bytes);

/* Drops inputs to make room. False while runs that the coordinator has ended still hold it. */
bool fps_memory_budget_reserve(struct fps_memory_budget *budget, uint64_t size_bytes);
void fps_memory_budget_release(struct fps_memory_budget *budget, uint64_t size_bytes);
