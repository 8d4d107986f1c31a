#include "apps/lib/counters.h"

fps_counters fps_counters_start(size_t keys, unsigned threads)
{
    return (fps_counters){keys, threads, g_malloc0_n(threads, keys), g_new0(uint64_t, keys)};
}

uint64_t *fps_counters_finish(fps_counters counters)
{
    for (unsigned thread = 0; thread < counters.threads; thread++)
        for (size_t key = 0; key < counters.keys; key++)
            counters.totals[key] += counters.low_bytes[thread * counters.keys + key];
    g_free(counters.low_bytes);
    return counters.totals;
}
