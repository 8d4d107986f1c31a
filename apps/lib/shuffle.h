/* A shuffle, as in MapReduce: groups a spool's records by unit and sorts them, on all threads and
 * within the memory budget. What a unit receives does not depend on the order of the spool. */
#pragma once

#include "common/input/source/spool.h"

/* Called on many threads at once; `thread` is below the resources' thread count. */
typedef void fps_scan_fn(void *context, const void *records, size_t count, unsigned thread);

/* Passes every block of `spool` to `scan`, and leaves the spool as it is. */
bool fps_scan_records(fps_spool *spool, size_t record_bytes, const struct fps_resources *resources,
                      fps_scan_fn *scan, void *context, GError **error);

struct fps_shuffle {
    size_t record_bytes; /* at least 8 */
    size_t units;
    void *context;

    /* Sets the unit of each record, and may rewrite the records. Runs on many threads at once. */
    void (*route)(void *context, void *records, size_t count, uint32_t *units);

    /* Receives all the records of a unit, ordered by fps_sort_key and then by their other
     * bytes. Called once for each unit, even an empty one, on many threads at once. */
    bool (*build)(void *context, size_t unit, const void *records, size_t count, GError **error);
};

/* Empties `spool`. Beyond the budget, each thread holds the records of one unit twice. */
bool fps_shuffle_records(fps_spool *spool, const struct fps_shuffle *shuffle,
                         const struct fps_resources *resources, GError **error);
