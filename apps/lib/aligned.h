/* Buffers that are aligned to a cache line, for vector kernels and OpenBLAS.
 *
 * They come from plain malloc. glibc's memalign asks for more than it keeps, and so seldom reuses a
 * freed buffer of the same size: a worker that takes one for each unit would hold many. */
#pragma once

#include <stddef.h>

/* These abort if memory is short. The second gives zeros. */
void *fps_aligned_alloc(size_t count, size_t item_bytes);
void *fps_aligned_alloc0(size_t count, size_t item_bytes);

/* Takes NULL too. */
void fps_aligned_free(void *buffer);
