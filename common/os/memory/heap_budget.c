#include "common/os/memory/heap_budget.h"

#include "common/os/kernel_file.h"
#include "common/os/machine.h"
#include "common/os/memory/heap_files.h"

#include <malloc.h>
#include <stdatomic.h>

enum {
    /* Small blocks may exceed the budget by this much, so that only masses of them are spilled. */
    SMALL_BYTES = 32 << 10,
    SMALL_ALLOWANCE_BYTES = 8 << 20,
    BATCH_BYTES = 64 << 10,     /* that a thread charges before the others see it */
    MIN_SPARE_BYTES = 32 << 20, /* for stacks, code, the kernel and the pages of spill files */
    MAX_SPARE_BYTES = 1 << 30,
    MIN_REVIEW_BYTES = 2 << 20,
    REVIEWS_PER_BUDGET = 16,
};

static _Atomic int64_t budget_bytes = INT64_MAX / 2;
static _Atomic int64_t ceiling_bytes = INT64_MAX / 2; /* less, while memory is short */
static _Atomic int64_t used_bytes;
static _Atomic int64_t unreviewed_bytes; /* charged or refused since the last review */
static atomic_bool is_chosen;
static _Thread_local int64_t batched_bytes;

static int64_t spare_bytes(void)
{
    uint64_t memory = fps_machine_shared_memory_bytes();
    return (int64_t)CLAMP(memory / 16, MIN(MIN_SPARE_BYTES, memory / 2), MAX_SPARE_BYTES);
}

static int64_t free_bytes(void)
{
    return (int64_t)fps_machine_free_memory_bytes() - spare_bytes();
}

static int64_t resident_bytes(void)
{
    struct fps_kernel_file file;
    const char *status = fps_kernel_file_read(&file, "/proc/self/status");
    return (int64_t)fps_kernel_file_number(status, "RssAnon:", 0) << 10;
}

/* Compares the account with what the kernel sees: glibc keeps freed memory, and other processes use
 * some. Spilled blocks are fast only while their pages are cached, so once there are any, most of
 * the memory is left to the kernel, which keeps the pages that are in use. */
static void review(int64_t wanted_bytes)
{
    int64_t budget = budget_bytes, free = free_bytes();
    if (free < wanted_bytes + budget / REVIEWS_PER_BUDGET ||
        resident_bytes() + wanted_bytes > budget + SMALL_ALLOWANCE_BYTES) {
        malloc_trim(0);
        free = free_bytes();
    }
    int64_t available = used_bytes + free;
    if (fps_heap_files_used_bytes() > 0)
        available /= 4;
    ceiling_bytes = CLAMP(available, 0, budget);
}

static void review_if_due(int64_t wanted_bytes)
{
    int64_t unreviewed = atomic_fetch_add(&unreviewed_bytes, wanted_bytes) + wanted_bytes;
    int64_t ceiling = ceiling_bytes;
    if (unreviewed < MAX(ceiling / REVIEWS_PER_BUDGET, MIN_REVIEW_BYTES))
        return;
    unreviewed_bytes = 0;
    review(wanted_bytes);
}

uint64_t fps_heap_budget_set(uint64_t wanted_bytes)
{
    uint64_t max = fps_machine_memory_bytes() / 4 * 3;
    is_chosen = wanted_bytes > 0 && wanted_bytes < max;
    uint64_t budget = is_chosen ? wanted_bytes : max;
    if (budget / 16 < MIN(fps_machine_memory_bytes() / 64, 128 << 20)) {
        mallopt(M_MMAP_THRESHOLD, (int)MAX(budget / 64, 1 << 20));
        mallopt(M_TRIM_THRESHOLD, (int)(budget / 16));
    }
    budget_bytes = (int64_t)budget;
    review(0);
    return budget;
}

bool fps_heap_budget_has_room(void)
{
    return used_bytes <= ceiling_bytes / 2;
}

static void add(int64_t size_bytes)
{
    batched_bytes += size_bytes;
    if (batched_bytes > -BATCH_BYTES && batched_bytes < BATCH_BYTES)
        return;
    int64_t batch = batched_bytes;
    batched_bytes = 0;
    used_bytes += batch;
    if (batch > 0)
        review_if_due(batch);
}

bool fps_heap_budget_charge(size_t size_bytes)
{
    int64_t size = (int64_t)size_bytes;
    if (size < SMALL_BYTES) {
        bool fits = used_bytes <= ceiling_bytes + SMALL_ALLOWANCE_BYTES;
        if (fits)
            add(size);
        return fits;
    }
    review_if_due(size);
    for (int64_t used = used_bytes; used + size <= ceiling_bytes;)
        if (atomic_compare_exchange_weak(&used_bytes, &used, used + size))
            return true;
    return false;
}

bool fps_heap_budget_overdraw(size_t size_bytes)
{
    int64_t size = (int64_t)size_bytes;
    if (is_chosen || size > free_bytes() ||
        used_bytes + size > (int64_t)fps_machine_shared_memory_bytes() - spare_bytes())
        return false;
    used_bytes += size;
    return true;
}

void fps_heap_budget_refund(size_t size_bytes)
{
    add(-(int64_t)size_bytes);
}

uint64_t fps_heap_budget_used_bytes(void)
{
    int64_t used = used_bytes; /* negative if a thread has yet to add its batch */
    return (uint64_t)MAX(used, 0);
}
