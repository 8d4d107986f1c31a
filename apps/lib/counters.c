#include "apps/lib/counters.h"

fps_counters fps_counters_start(size_t keys, unsigned threads)
{
    return (fps_counters){keys, threads, g_malloc0_n(threads, keys), g_new0(uint64_t, keys)};
}

uint64_t *fps_counters_finish(fps_counters tally)
{
    for (unsigned thread = 0; thread < tally.threads; thread++)
        for (size_t key = 0; key < tally.keys; key++)
            tally.totals[key] += tally.low_bytes[thread * tally.keys + key];
    g_free(tally.low_bytes);
    return tally.totals;
}
