/* Counts records by key on many threads at once.
 *
 * Each thread counts in bytes of its own and carries into the shared totals, so its
 * counters stay in cache and threads seldom meet, even on a key that all records share. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct fps_counters {
    size_t keys;
    unsigned threads;
    uint8_t *low_bytes; /* `keys` for each thread */
    uint64_t *totals;
} fps_counters;

fps_counters fps_counters_start(size_t keys, unsigned threads);

static inline void fps_counters_add(fps_counters tally, unsigned thread, size_t key)
{
    if (++tally.low_bytes[thread * tally.keys + key] == 0)
        __atomic_fetch_add(&tally.totals[key], UINT8_MAX + 1, __ATOMIC_RELAXED);
}

/* Ends the tally, once no thread is adding. Returns each key's count, for the caller to free. */
uint64_t *fps_counters_finish(fps_counters tally);
