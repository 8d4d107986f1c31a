#include "apps/lib/aligned.h"

#include <glib.h>
#include <stdint.h>

enum {
    LINE_BYTES = 64
};

static size_t padded_bytes(size_t count, size_t item_bytes)
{
    size_t size_bytes = 0;
    if (!g_size_checked_mul(&size_bytes, count, item_bytes) ||
        !g_size_checked_add(&size_bytes, size_bytes, LINE_BYTES))
        g_error("cannot allocate %zu items of %zu bytes", count, item_bytes);
    return size_bytes;
}

/* The byte before a buffer says how far into its allocation the buffer starts. */
static void *align(uint8_t *allocation)
{
    uint8_t offset = (uint8_t)(LINE_BYTES - (uintptr_t)allocation % LINE_BYTES);
    allocation[offset - 1] = offset;
    return allocation + offset;
}

void *fps_aligned_alloc(size_t count, size_t item_bytes)
{
    return align(g_malloc(padded_bytes(count, item_bytes)));
}

void *fps_aligned_alloc0(size_t count, size_t item_bytes)
{
    return align(g_malloc0(padded_bytes(count, item_bytes)));
}

void fps_aligned_free(void *buffer)
{
    uint8_t *start = buffer;
    if (start != NULL)
        g_free(start - start[-1]);
}
