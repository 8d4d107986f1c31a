/* Parallel loops, on threads that are kept between calls. */
#pragma once

#include "common/base/error.h"

/* `thread` is below the loop's thread count, for indexing per-thread state. */
typedef bool fps_parallel_fn(void *context, size_t index, unsigned thread, GError **error);

/* Calls `body` for each index below `count`, starting them in order, on up to
 * `threads` threads of which the caller is one. A failure stops further starts,
 * and the error reported is that of the lowest index. */
bool fps_parallel_for(size_t count, unsigned threads, fps_parallel_fn *body, void *context,
                      GError **error);

/* How many of `threads` are worth waking for work on this many bytes. */
static inline unsigned fps_threads_for(size_t size_bytes, unsigned threads)
{
    return (unsigned)MIN(size_bytes / (32 << 10) + 1, threads);
}

/* The cores that this process may run on, or its cgroup's CPU quota if that is lower. */
unsigned fps_core_count(void);
