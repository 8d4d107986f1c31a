/* Makes OpenBLAS safe to call from any number of threads.
 *
 * Its routines share only a pool of scratch buffers, which has two faults. The serial build has no
 * lock on it, so two threads can be given the same buffer. And in version 0.3.21, every build
 * crashes once more buffers are in use than it was compiled for. */
#pragma once

#include "apps/lib/blas.h"

/* Puts a lock around the pool of `library`, a handle from dlopen, as OpenBLAS's own USE_LOCKING
 * does. Routines still run in parallel. Returns false, and changes nothing, unless the library
 * calls its pool through a writable procedure linkage table. Call it once, before any routine. */
bool fps_blas_lock_buffer_pool(void *library);

/* Replaces the routines of `blas` with ones of which at most `max_calls` run at once. Call it
 * once. */
void fps_blas_limit_calls(struct fps_blas *blas, size_t max_calls);
