/* A heap with a budget, which flexpsctl uses as its malloc. Each block is charged before it is
 * allocated. Within the budget (heap_budget.h) it comes from glibc. Beyond that, it lies in a
 * mapped spill file (heap_files.h), whose pages the kernel can write out and drop. So ids,
 * vocabularies, models and whatever libraries allocate are all bounded in one place.
 *
 * Any thread may call. A block that fits nowhere ends the program through fps_out_of_memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Spills into `folder` from now on, and not into fps_spill_dir. */
void fps_heap_set_spill_dir(const char *folder);

/* `alignment` is a power of two. These two give NULL only for a size that no machine has. */
void *fps_heap_alloc(size_t size_bytes, size_t alignment, bool zeroed);
void *fps_heap_realloc(void *data, size_t size_bytes);
void fps_heap_free(void *data);

size_t fps_heap_size_bytes(const void *data);
