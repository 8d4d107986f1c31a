/* A process thrashes if it hardly computes while it reads the same spilled data back many times. A
 * slow disk alone is therefore no cause to end it. */
#include "common/os/memory/thrashing.h"

#include "common/os/machine.h"
#include "common/os/memory/heap_budget.h"
#include "common/os/memory/heap_files.h"
#include "common/os/memory/out_of_memory.h"

#include <inttypes.h>
#include <sys/resource.h>

enum {
    INTERVAL_US = G_USEC_PER_SEC,
    MIN_FAULTS = 32,           /* in an interval */
    MAX_FAULT_BYTES = 4 << 20, /* with the kernel's read-ahead */
    COMPUTING_DIVISOR = 4,
    MAX_READS_OF_DATA = 16, /* more than any sequence of passes over it needs */
    SECTOR_BYTES = 512,
};

static int64_t elapsed_us(struct timeval before, struct timeval after)
{
    return (after.tv_sec - before.tv_sec) * G_USEC_PER_SEC + after.tv_usec - before.tv_usec;
}

/* What page faults read in an interval that was mostly spent on them, or else 0. */
static uint64_t stalled_bytes(const struct rusage *before, const struct rusage *after)
{
    int64_t faults = after->ru_majflt - before->ru_majflt;
    int64_t other_us = INTERVAL_US + elapsed_us(before->ru_stime, after->ru_stime);
    if (faults < MIN_FAULTS ||
        elapsed_us(before->ru_utime, after->ru_utime) > other_us / COMPUTING_DIVISOR)
        return 0;
    return (uint64_t)MIN((after->ru_inblock - before->ru_inblock) * SECTOR_BYTES,
                         faults * MAX_FAULT_BYTES);
}

/* Blocks that were allocated early stay in memory, even if they are seldom read. */
static _Noreturn void give_up(uint64_t spilled_bytes)
{
    uint64_t held_mib = fps_heap_budget_used_bytes() >> 20;
    uint64_t memory_mib = fps_machine_shared_memory_bytes() >> 20;
    fps_out_of_memory(
        "ids, words, categories and parameters take %" PRIu64 " MiB so far, and are "
        "read at random, which is too slow with %" PRIu64 " MiB of memory and the "
        "rest on disk; give flexpsctl more memory, or the job fewer distinct values%s",
        held_mib + (spilled_bytes >> 20), memory_mib,
        held_mib > memory_mib / 3 ? ", or try a low --memory, which leaves more to the data in use"
                                  : "");
}

static void *watch(G_GNUC_UNUSED void *unused)
{
    struct rusage before, after;
    uint64_t read_bytes = 0, spilled_bytes = 0; /* the total and the peak of the current stall */
    getrusage(RUSAGE_SELF, &after);
    while (spilled_bytes == 0 || read_bytes / MAX_READS_OF_DATA <= spilled_bytes) {
        before = after;
        g_usleep(INTERVAL_US);
        getrusage(RUSAGE_SELF, &after);
        uint64_t more = stalled_bytes(&before, &after), now = fps_heap_files_used_bytes();
        read_bytes = more > 0 ? read_bytes + more : 0;
        spilled_bytes = more > 0 ? MAX(spilled_bytes, now) : 0;
    }
    give_up(spilled_bytes);
}

void fps_thrashing_watch(void)
{
    g_thread_unref(g_thread_new("thrashing", watch, NULL));
}
