/* A parallel histogram: counts records by key on many threads at once.
 *
 * Each thread has a one-byte counter for each key, and carries overflows into the shared totals. So
 * its counters stay in cache and threads seldom contend, even on a key that all records share. */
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

static inline void fps_counters_add(fps_counters counters, unsigned thread, size_t key)
{
    if (++counters.low_bytes[thread * counters.keys + key] == 0)
        __atomic_fetch_add(&counters.totals[key], UINT8_MAX + 1, __ATOMIC_RELAXED);
}

/* Call once no thread is adding. Frees the counters, and returns each key's count for the caller to
 * free. */
uint64_t *fps_counters_finish(fps_counters counters);
