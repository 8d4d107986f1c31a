#include "common/os/memory/heap.h"

#include "common/os/memory/heap_budget.h"
#include "common/os/memory/heap_files.h"
#include "common/os/memory/out_of_memory.h"

#include <errno.h>
#include <string.h>

#define MAX_BLOCK_BYTES (UINT64_C(1) << 46)

/* glibc's allocator, by the names that stay its own when a program replaces malloc. */
void *glibc_malloc(size_t size_bytes) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size_bytes) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size_bytes) __asm__("__libc_realloc");
void glibc_free(void *block) __asm__("__libc_free");

/* Lies just before the caller's data. */
struct header {
    uint64_t block_bytes;
    uint32_t offset; /* of the data in the block */
    uint32_t is_spilled;
};

enum {
    HEADER_BYTES = sizeof(struct header), /* also the alignment of a block */
    GLIBC_OVERHEAD_BYTES = 16,
    MAX_ALIGNMENT = 1 << 30,
};

static const char *_Atomic spill_dir;

void fps_heap_set_spill_dir(const char *folder)
{
    spill_dir = g_intern_string(folder);
}

static struct header *header_of(const void *data)
{
    return (struct header *)data - 1;
}

static void *check_allocated(void *block, size_t size_bytes)
{
    if (block == NULL)
        fps_out_of_memory("cannot allocate %zu bytes", size_bytes);
    return block;
}

/* Returns NULL if the block was charged to the budget after all. */
static void *spill(size_t size_bytes, bool zeroed)
{
    struct fps_spill_failure failure;
    const char *folder = spill_dir;
    void *block = fps_heap_files_alloc(folder != NULL ? folder : fps_spill_dir(), size_bytes,
                                       zeroed, &failure);
    if (block == NULL && !fps_heap_budget_overdraw(size_bytes + GLIBC_OVERHEAD_BYTES))
        fps_out_of_memory("data that exceeds the memory or --memory goes to disk, but %s",
                          failure.text);
    return block;
}

void *fps_heap_alloc(size_t size_bytes, size_t alignment, bool zeroed)
{
    if (size_bytes > MAX_BLOCK_BYTES || alignment > MAX_ALIGNMENT) {
        errno = ENOMEM;
        return NULL;
    }
    int former_errno = errno;
    alignment = MAX(alignment, HEADER_BYTES);
    size_t total = size_bytes + alignment;
    char *block =
        fps_heap_budget_charge(total + GLIBC_OVERHEAD_BYTES) ? NULL : spill(total, zeroed);
    bool is_spilled = block != NULL;
    if (!is_spilled)
        block = check_allocated(zeroed ? glibc_calloc(1, total) : glibc_malloc(total), size_bytes);
    size_t offset = alignment - ((uintptr_t)block & (alignment - 1));
    *header_of(block + offset) = (struct header){total, (uint32_t)offset, is_spilled};
    errno = former_errno;
    return block + offset;
}

void fps_heap_free(void *data)
{
    if (data == NULL)
        return;
    struct header header = *header_of(data);
    char *block = (char *)data - header.offset;
    if (header.is_spilled) {
        fps_heap_files_free(block, header.block_bytes);
    } else {
        glibc_free(block);
        fps_heap_budget_refund(header.block_bytes + GLIBC_OVERHEAD_BYTES);
    }
}

size_t fps_heap_size_bytes(const void *data)
{
    return data != NULL ? header_of(data)->block_bytes - header_of(data)->offset : 0;
}

/* glibc moves a large block without copying it, so only the difference is charged. Returns NULL if
 * the block must be copied instead. */
static void *resize_in_glibc(void *data, size_t size_bytes)
{
    struct header old = *header_of(data);
    size_t total = size_bytes + HEADER_BYTES;
    if (old.is_spilled || old.offset != HEADER_BYTES || size_bytes > MAX_BLOCK_BYTES ||
        (total > old.block_bytes && !fps_heap_budget_charge(total - old.block_bytes)))
        return NULL;
    if (total < old.block_bytes)
        fps_heap_budget_refund(old.block_bytes - total);
    struct header *header = check_allocated(glibc_realloc(header_of(data), total), size_bytes);
    header->block_bytes = total;
    return header + 1;
}

void *fps_heap_realloc(void *data, size_t size_bytes)
{
    if (data == NULL)
        return fps_heap_alloc(size_bytes, 1, false);
    size_t old_bytes = fps_heap_size_bytes(data);
    if (header_of(data)->is_spilled && size_bytes <= old_bytes && size_bytes >= old_bytes / 2)
        return data;
    void *moved = resize_in_glibc(data, size_bytes);
    if (moved == NULL && (moved = fps_heap_alloc(size_bytes, 1, false)) != NULL) {
        memcpy(moved, data, MIN(size_bytes, old_bytes));
        fps_heap_free(data);
    }
    return moved;
}
