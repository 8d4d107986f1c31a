#include "worker/memory_budget.h"

#include "common/os/daemon.h"

/* The quarter that is left covers other daemons under the same limit until the next heartbeat, and
 * the gaps that inputs leave in the heap. */
static void limit_inputs(const struct fps_memory_budget *budget)
{
    uint64_t spare_bytes =
        budget->available_bytes - MIN(budget->reserved_bytes, budget->available_bytes);
    if (fps_resident_units_set_limit(budget->inputs, spare_bytes / 4 * 3))
        fps_process_trim();
}

void fps_memory_budget_set(struct fps_memory_budget *budget, uint64_t available_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget->lock);
    budget->available_bytes = available_bytes;
    limit_inputs(budget);
}

bool fps_memory_budget_reserve(struct fps_memory_budget *budget, uint64_t size_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget->lock);
    if (budget->reserved_bytes + size_bytes > budget->available_bytes)
        return false;
    budget->reserved_bytes += size_bytes;
    limit_inputs(budget);
    return true;
}

void fps_memory_budget_release(struct fps_memory_budget *budget, uint64_t size_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget->lock);
    budget->reserved_bytes -= size_bytes;
    limit_inputs(budget);
}
