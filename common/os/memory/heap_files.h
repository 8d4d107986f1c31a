/* The part of the heap (heap.h) that lies in mapped spill files. Any thread may call. */
#pragma once

#include "common/os/memory/spill.h"

/* A 16-byte aligned block, or NULL. Free it with the same `size_bytes`. */
void *fps_heap_files_alloc(const char *folder, size_t size_bytes, bool zeroed,
                           struct fps_spill_failure *failure);
void fps_heap_files_free(void *block, size_t size_bytes);

/* The size of the blocks that have not been freed. */
uint64_t fps_heap_files_used_bytes(void);
