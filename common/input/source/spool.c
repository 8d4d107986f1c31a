#include "common/input/source/spool.h"

#include "common/base/parallel.h"
#include "common/os/file.h"
#include "common/os/memory/heap_budget.h"
#include "common/os/memory/spill.h"

#include <fcntl.h>
#include <unistd.h>

struct block {
    GBytes *held; /* NULL if it was spilled or taken */
    uint64_t offset;
    size_t size_bytes;
    bool taken;
};

struct fps_spool {
    char *spill_dir;
    GMutex lock; /* guards the rest, but is not held during I/O */
    uint64_t free_bytes;
    int fd; /* -1 until the first spill */
    uint64_t spilled_bytes;
    FPS_LIST(struct block) blocks;
};

fps_spool *fps_spool_new(uint64_t memory_bytes, const char *spill_dir)
{
    fps_spool *spool = g_new(fps_spool, 1);
    *spool = (fps_spool){.spill_dir = g_strdup(spill_dir), .free_bytes = memory_bytes, .fd = -1};
    g_mutex_init(&spool->lock);
    return spool;
}

void fps_spool_free(fps_spool *spool)
{
    FPS_EACH (block, spool->blocks)
        g_bytes_unref(block->held);
    fps_list_clear(spool->blocks);
    if (spool->fd >= 0)
        close(spool->fd);
    g_mutex_clear(&spool->lock);
    g_free(spool->spill_dir);
    g_free(spool);
}

/* Reserves space for `bytes`, in memory or in the spill file, and adds the block to the list. */
static bool place_block(fps_spool *spool, GBytes *bytes, struct block *block, size_t *index,
                        GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spool->lock);
    *block = (struct block){.size_bytes = g_bytes_get_size(bytes), .offset = spool->spilled_bytes};
    if (block->size_bytes <= spool->free_bytes && fps_heap_budget_has_room()) {
        block->held = g_bytes_ref(bytes);
        spool->free_bytes -= block->size_bytes;
    } else {
        if (spool->fd < 0)
            spool->fd = fps_file_open_temp(spool->spill_dir, error);
        if (spool->fd < 0)
            return false;
        spool->spilled_bytes += block->size_bytes;
    }
    if (index != NULL)
        *index = spool->blocks.count;
    *fps_list_add(spool->blocks) = *block;
    return true;
}

bool fps_spool_add(fps_spool *spool, GBytes *block, size_t *index, GError **error)
{
    g_autoptr(GBytes) bytes = block;
    struct block placed;
    return place_block(spool, bytes, &placed, index, error) &&
           (placed.held != NULL ||
            fps_spill_write(spool->spill_dir, spool->fd, g_bytes_get_data(bytes, NULL),
                            placed.size_bytes, placed.offset, error));
}

size_t fps_spool_count(const fps_spool *spool)
{
    return spool->blocks.count;
}

static GBytes *read_back(const fps_spool *spool, const struct block *block, GError **error)
{
    g_autofree void *data = g_malloc(block->size_bytes);
    if (fps_file_read(spool->fd, data, block->size_bytes, block->offset))
        return g_bytes_new_take(g_steal_pointer(&data), block->size_bytes);
    fps_set_errno(error, FPS_FAILED, "cannot read back records spilled to %s", spool->spill_dir);
    return NULL;
}

GBytes *fps_spool_get(fps_spool *spool, size_t index, GError **error)
{
    g_mutex_lock(&spool->lock);
    struct block block = spool->blocks.at[index];
    g_mutex_unlock(&spool->lock);
    g_assert(!block.taken);
    return block.held != NULL ? g_bytes_ref(block.held) : read_back(spool, &block, error);
}

GBytes *fps_spool_take(fps_spool *spool, size_t index, GError **error)
{
    g_mutex_lock(&spool->lock);
    struct block block = spool->blocks.at[index];
    spool->blocks.at[index] = (struct block){.taken = true};
    if (block.held != NULL)
        spool->free_bytes += block.size_bytes;
    g_mutex_unlock(&spool->lock);
    g_assert(!block.taken);
    if (block.held != NULL)
        return block.held;
    GBytes *bytes = read_back(spool, &block, error);
    /* If the file system cannot punch holes, the space comes back when the spool is freed. */
    (void)fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block.offset,
                    (off_t)block.size_bytes);
    return bytes;
}

struct edit_context {
    fps_spool *spool;
    fps_spool_edit_fn *edit;
    const void *context;
};

static bool edit_block(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct edit_context *edit_context = context;
    struct block *block = &edit_context->spool->blocks.at[index];
    bool held = block->held != NULL;
    GBytes *bytes = held ? block->held : read_back(edit_context->spool, block, error);
    if (bytes == NULL)
        return false;
    size_t size = 0;
    g_autofree void *data = g_bytes_unref_to_data(bytes, &size);
    edit_context->edit(edit_context->context, data, size);
    if (held)
        block->held = g_bytes_new_take(g_steal_pointer(&data), size);
    return held || fps_file_write(edit_context->spool->fd, data, size, block->offset) ||
           fps_fail_errno(error, FPS_FAILED, "cannot spill to %s", edit_context->spool->spill_dir);
}

bool fps_spool_edit(fps_spool *spool, unsigned threads, fps_spool_edit_fn *edit,
                    const void *context, GError **error)
{
    struct edit_context edit_context = {spool, edit, context};
    return fps_parallel_for(spool->blocks.count, threads, edit_block, &edit_context, error);
}
