#include "worker/cache/table_cache.h"

#include "common/model/counts.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    NEEDED = 1, /* the bit that fps_read_set_add sets */
    PRESENT = 2,
};

enum {
    SMALL_TABLE_BYTES = 256 << 10, /* its pull takes less than a round trip */
    CACHE_LINE_BYTES = 64,
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
};

/* The flags of the row blocks of one shard, or of all shards. */
struct block_flags {
    uint8_t *at;
    size_t count;
};

static struct block_flags all_blocks(const struct fps_table_cache *cache)
{
    return (struct block_flags){
        cache->blocks, cache->whole
                           ? cache->sharding.shards
                           : fps_row_blocks_in(&cache->sharding, fps_table_cells(cache->shape))};
}

static struct block_flags blocks_of(const struct fps_table_cache *cache, uint64_t shard)
{
    const struct fps_sharding *sharding = &cache->sharding;
    if (cache->whole)
        return (struct block_flags){cache->blocks + shard, 1};
    return (struct block_flags){
        cache->blocks + shard * sharding->shard_blocks,
        fps_row_blocks_in(sharding, fps_shard_cells(cache->shape, sharding, shard))};
}

static size_t allocation_bytes(const struct fps_table *shape)
{
    return shape->type == FPS_COUNTS ? shape->rows * sizeof(struct fps_count_row)
                                     : fps_table_bytes(shape);
}

void fps_table_cache_reset(struct fps_table_cache *cache, const struct fps_table *shape, bool whole)
{
    cache->shape = shape;
    cache->sharding = fps_table_sharding(shape);
    cache->whole =
        whole || cache->sharding.block_shift < 0 || fps_table_bytes(shape) <= SMALL_TABLE_BYTES;
    cache->version = 0;
    g_free(cache->blocks);
    cache->blocks = g_malloc0(all_blocks(cache).count);
    if (cache->whole)
        memset(cache->blocks, NEEDED, cache->sharding.shards);
    if (cache->lazy && shape->type != FPS_COUNTS)
        madvise(cache->cells, allocation_bytes(shape), MADV_DONTNEED);
}

static void drop_rows(struct fps_table_cache *cache)
{
    for (size_t s = 0; cache->rows != NULL && s < cache->sharding.shards; s++)
        g_clear_slist(&cache->rows[s], g_free);
}

void fps_table_cache_clear(struct fps_table_cache *cache)
{
    drop_rows(cache);
    g_free(cache->rows);
    g_free(cache->blocks);
    if (cache->lazy)
        munmap(cache->cells, allocation_bytes(cache->shape));
    else
        free(cache->cells);
}

struct fps_read_set fps_table_cache_read_set(const struct fps_table_cache *cache)
{
    return (struct fps_read_set){cache->blocks, (unsigned)cache->sharding.block_shift};
}

static size_t count_needed(struct block_flags blocks)
{
    size_t needed = 0;
    for (size_t b = 0; b < blocks.count; b++)
        needed += blocks.at[b] & NEEDED;
    return needed;
}

void fps_table_cache_choose_whole(struct fps_table_cache *cache)
{
    struct block_flags blocks = all_blocks(cache);
    if (!cache->whole && 4 * count_needed(blocks) > 3 * blocks.count)
        fps_table_cache_reset(cache, cache->shape, true);
}

uint64_t fps_table_cache_bytes(const struct fps_table_cache *cache)
{
    struct block_flags blocks = all_blocks(cache);
    uint64_t table_bytes = fps_table_bytes(cache->shape);
    if (cache->whole)
        return table_bytes;
    /* One row block brings in a whole page. */
    size_t together = MAX(PAGE_BYTES * blocks.count / table_bytes, 1), touched = 0;
    for (size_t b = 0; b < blocks.count; b += together)
        touched +=
            count_needed((struct block_flags){blocks.at + b, MIN(together, blocks.count - b)}) > 0;
    return (uint64_t)((double)table_bytes * (double)(touched * together) / (double)blocks.count);
}

/* Updates read rows at random, and huge pages spare them most misses of the TLB. But a table that
 * is large for the machine gets small ones, of which the needed rows touch fewer bytes. */
static void allocate(struct fps_table_cache *cache, bool lazy)
{
    size_t size_bytes = allocation_bytes(cache->shape);
    if (lazy) {
        void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        cache->lazy = pages != MAP_FAILED;
        cache->cells = cache->lazy ? pages : NULL;
        if (cache->lazy && !cache->whole)
            madvise(pages, size_bytes, MADV_NOHUGEPAGE);
        return;
    }
    size_t alignment = size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
    size_t rounded = (size_bytes + alignment - 1) / alignment * alignment;
    cache->cells = aligned_alloc(alignment, rounded);
    if (cache->cells != NULL && alignment == HUGE_PAGE_BYTES)
        madvise(cache->cells, rounded, MADV_HUGEPAGE);
}

bool fps_table_cache_set_version(struct fps_table_cache *cache, uint64_t version, bool lazy,
                                 GError **error)
{
    if (cache->version == version)
        return true;
    if (cache->cells == NULL)
        allocate(cache, lazy);
    if (cache->cells == NULL)
        return fps_fail(error, FPS_FAILED, "no memory for a copy of table \"%s\"",
                        cache->shape->name);
    cache->version = version;
    struct block_flags blocks = all_blocks(cache);
    for (size_t b = 0; b < blocks.count; b++)
        blocks.at[b] &= NEEDED;
    if (cache->shape->type != FPS_COUNTS)
        return true;
    if (cache->rows == NULL)
        cache->rows = g_new0(GSList *, cache->sharding.shards);
    drop_rows(cache);
    memset(cache->cells, 0, allocation_bytes(cache->shape));
    return true;
}

static bool is_lacking(uint8_t flags, bool again)
{
    return again ? flags & NEEDED : flags == NEEDED;
}

static size_t count_lacking(struct block_flags blocks, bool again)
{
    size_t lacking = 0;
    for (size_t b = 0; b < blocks.count; b++)
        lacking += is_lacking(blocks.at[b], again);
    return lacking;
}

bool fps_table_cache_lacks(const struct fps_table_cache *cache, uint64_t shard, bool again)
{
    return count_lacking(blocks_of(cache, shard), again) > 0;
}

GBytes *fps_table_cache_mask(const struct fps_table_cache *cache, uint64_t shard, bool again)
{
    struct block_flags blocks = blocks_of(cache, shard);
    if (count_lacking(blocks, again) == blocks.count)
        return NULL;
    size_t size_bytes = (blocks.count + 7) / 8;
    uint8_t *bits = g_malloc0(size_bytes);
    for (size_t b = 0; b < blocks.count; b++)
        bits[b / 8] |= (uint8_t)(is_lacking(blocks.at[b], again) << b % 8);
    return g_bytes_new_take(bits, size_bytes);
}

static bool store_cells(struct fps_table_cache *cache, uint64_t shard, GBytes *picked)
{
    size_t cell_bytes = fps_cell_bytes(cache->shape), left_bytes = 0;
    const char *data = g_bytes_get_data(picked, &left_bytes);
    char *cells = cache->cells + shard * cache->sharding.shard_cells * cell_bytes;
    size_t shard_bytes = fps_shard_cells(cache->shape, &cache->sharding, shard) * cell_bytes;
    size_t block_bytes = cache->whole ? shard_bytes : cache->sharding.block_cells * cell_bytes;
    struct block_flags blocks = blocks_of(cache, shard);
    for (size_t b = 0; b < blocks.count; b++) {
        if (!is_lacking(blocks.at[b], false))
            continue;
        size_t size_bytes = MIN(block_bytes, shard_bytes - b * block_bytes);
        if (size_bytes > left_bytes)
            return false;
        memcpy(cells + b * block_bytes, data, size_bytes);
        data += size_bytes;
        left_bytes -= size_bytes;
    }
    return left_bytes == 0;
}

static bool store_rows(struct fps_table_cache *cache, uint64_t shard, const struct fps_chunk *chunk)
{
    size_t size_bytes = g_bytes_get_size(chunk->data);
    void *aligned = g_memdup2(g_bytes_get_data(chunk->data, NULL), size_bytes);
    cache->rows[shard] = g_slist_prepend(cache->rows[shard], aligned);
    fps_counts_index(aligned, size_bytes, (void *)cache->cells);
    return true;
}

bool fps_table_cache_insert(struct fps_table_cache *cache, uint64_t shard,
                            const struct fps_chunk *chunk, bool again, GError **error)
{
    if (chunk->first != shard * cache->sharding.shard_cells ||
        (chunk->encoding != FPS_RAW && chunk->encoding != FPS_SPARSE) ||
        !(again || (chunk->encoding == FPS_SPARSE ? store_rows(cache, shard, chunk)
                                                  : store_cells(cache, shard, chunk->data))))
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    struct block_flags blocks = blocks_of(cache, shard);
    for (size_t b = 0; !again && b < blocks.count; b++)
        blocks.at[b] |= (uint8_t)((blocks.at[b] & NEEDED) * PRESENT);
    return true;
}
