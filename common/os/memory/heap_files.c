/* A large block has a file of its own. A process may have only 65,530 mappings, so the others are
 * rounded up to a size class and cut from shared files. Those are never unmapped: a freed block
 * waits on the list of its class. */
#include "common/os/memory/heap_files.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAX_SHARED_BITS = 20,
    MAX_SHARED_BYTES = 1 << MAX_SHARED_BITS,
    SHARED_FILE_BYTES = 8 * MAX_SHARED_BYTES,
    MIN_BLOCK_BYTES = 80,
    STEP_BITS = 2, /* four classes for each power of two */
    CLASSES = (MAX_SHARED_BITS + 1) << STEP_BITS,
};

struct free_block {
    struct free_block *next;
};

static struct {
    GMutex lock;
    struct free_block *free_blocks[CLASSES];
    char *unused; /* the rest of the newest file */
    size_t unused_bytes;
} shared;

static _Atomic uint64_t used_bytes;

struct size_class {
    size_t index, size_bytes;
};

static struct size_class class_of(size_t size_bytes)
{
    size_t last = MAX(size_bytes, MIN_BLOCK_BYTES) - 1;
    size_t shift = g_bit_storage(last) - 1 - STEP_BITS, steps = last >> shift;
    return (struct size_class){(shift << STEP_BITS) + steps, (steps + 1) << shift};
}

static void *cut_block(const char *folder, size_t size_bytes, struct fps_spill_failure *failure)
{
    if (shared.unused_bytes < size_bytes) {
        char *file = fps_spill_map(folder, SHARED_FILE_BYTES, failure);
        if (file == NULL)
            return NULL;
        shared.unused = file;
        shared.unused_bytes = SHARED_FILE_BYTES;
    }
    shared.unused += size_bytes;
    shared.unused_bytes -= size_bytes;
    return shared.unused - size_bytes;
}

static void *alloc_shared(const char *folder, size_t size_bytes, bool zeroed,
                          struct fps_spill_failure *failure)
{
    struct size_class class = class_of(size_bytes);
    g_mutex_lock(&shared.lock);
    struct free_block *reused = shared.free_blocks[class.index];
    if (reused != NULL)
        shared.free_blocks[class.index] = reused->next;
    void *block = reused != NULL ? reused : cut_block(folder, class.size_bytes, failure);
    g_mutex_unlock(&shared.lock);
    return reused != NULL && zeroed ? memset(block, 0, size_bytes) : block;
}

void *fps_heap_files_alloc(const char *folder, size_t size_bytes, bool zeroed,
                           struct fps_spill_failure *failure)
{
    void *block = size_bytes > MAX_SHARED_BYTES ? fps_spill_map(folder, size_bytes, failure)
                                                : alloc_shared(folder, size_bytes, zeroed, failure);
    if (block != NULL)
        used_bytes += size_bytes;
    return block;
}

void fps_heap_files_free(void *block, size_t size_bytes)
{
    used_bytes -= size_bytes;
    if (size_bytes > MAX_SHARED_BYTES) {
        munmap(block, size_bytes);
        return;
    }
    struct free_block **list = &shared.free_blocks[class_of(size_bytes).index], *freed = block;
    g_mutex_lock(&shared.lock);
    freed->next = *list;
    *list = freed;
    g_mutex_unlock(&shared.lock);
}

uint64_t fps_heap_files_used_bytes(void)
{
    return used_bytes;
}
