/* Replaces malloc in flexpsctl and its libraries by the heap of common/os/memory/heap.h. These are
 * the functions that glibc's manual lists under "Replacing malloc". A sanitizer brings its own. */
#include "common/os/memory/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER
#endif
#endif

#ifndef HAS_SANITIZER

void *malloc(size_t size_bytes)
{
    return fps_heap_alloc(size_bytes, 1, false);
}

void *calloc(size_t count, size_t item_bytes)
{
    size_t size_bytes = 0;
    return fps_heap_alloc(
        __builtin_mul_overflow(count, item_bytes, &size_bytes) ? (size_t)-1 : size_bytes, 1, true);
}

void *realloc(void *data, size_t size_bytes)
{
    if (data == NULL || size_bytes > 0)
        return fps_heap_realloc(data, size_bytes);
    fps_heap_free(data);
    return NULL;
}

void free(void *data)
{
    fps_heap_free(data);
}

void *memalign(size_t alignment, size_t size_bytes)
{
    if ((alignment & (alignment - 1)) == 0)
        return fps_heap_alloc(size_bytes, alignment, false);
    errno = EINVAL;
    return NULL;
}

void *aligned_alloc(size_t alignment, size_t size_bytes)
{
    return memalign(alignment, size_bytes);
}

int posix_memalign(void **data, size_t alignment, size_t size_bytes)
{
    void *aligned = memalign(alignment, size_bytes);
    if (aligned == NULL)
        return errno;
    *data = aligned;
    return 0;
}

void *valloc(size_t size_bytes)
{
    return memalign((size_t)getpagesize(), size_bytes);
}

void *pvalloc(size_t size_bytes)
{
    return valloc(size_bytes | ((size_t)getpagesize() - 1));
}

size_t malloc_usable_size(void *data)
{
    return fps_heap_size_bytes(data);
}

#endif
