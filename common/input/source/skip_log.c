#include "common/input/source/skip_log.h"

#include <stdlib.h>

struct fps_skip_log {
    GMutex lock; /* guards the blocks */
    FPS_LIST(struct fps_skip_block) blocks;
    FPS_LIST(uint64_t) skips; /* for each skipped record, how many were kept before it */
};

fps_skip_log *fps_skip_log_new(void)
{
    fps_skip_log *log = g_new0(fps_skip_log, 1);
    g_mutex_init(&log->lock);
    return log;
}

static void clear_blocks(fps_skip_log *log)
{
    FPS_EACH (block, log->blocks)
        fps_list_clear(block->skips);
    fps_list_clear(log->blocks);
}

void fps_skip_log_free(fps_skip_log *log)
{
    clear_blocks(log);
    fps_list_clear(log->skips);
    g_mutex_clear(&log->lock);
    g_free(log);
}

void fps_skip_log_add(fps_skip_log *log, struct fps_skip_block block)
{
    g_mutex_lock(&log->lock);
    *fps_list_add(log->blocks) = block;
    g_mutex_unlock(&log->lock);
}

static int in_file_order(const void *left, const void *right)
{
    const struct fps_skip_block *a = left, *b = right;
    return a->file != b->file ? (a->file > b->file) - (a->file < b->file)
                              : (a->line > b->line) - (a->line < b->line);
}

void fps_skip_log_finish(fps_skip_log *log)
{
    if (log->blocks.count > 0)
        qsort(log->blocks.at, log->blocks.count, sizeof *log->blocks.at, in_file_order);
    fps_list_clear(log->skips);
    uint64_t kept = 0;
    FPS_EACH (block, log->blocks) {
        FPS_EACH (skip, block->skips)
            *fps_list_add(log->skips) = kept + *skip;
        kept += block->kept;
    }
    clear_blocks(log);
}

uint64_t fps_skip_log_count(const fps_skip_log *log)
{
    return log->skips.count;
}

uint64_t fps_skip_log_before(const fps_skip_log *log, uint64_t index)
{
    size_t low = 0, high = log->skips.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->skips.at[middle] <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
