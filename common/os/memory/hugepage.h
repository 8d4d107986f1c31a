/* Transparent huge pages. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

/* Asks for huge pages. Call it on a large allocation that is still untouched and will all be
 * used. */
static inline void fps_prefer_huge_pages(void *data, size_t size_bytes)
{
    const size_t page_bytes = 2 << 20, margin = -(uintptr_t)data % page_bytes;
    if (size_bytes >= margin + page_bytes)
        madvise((char *)data + margin, size_bytes - margin, MADV_HUGEPAGE);
}
