#include "worker/cache/table_cache.h"

#include "common/model/counts.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    NEEDED = 1,  /* the bit that fps_read_set_add sets */
    PRESENT = 2, /* in the current version */
    HELD = 4,    /* in that or an earlier one, which its shard's changes would bring up to date */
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
    const struct fps_sharding *sharding = cache->sharding;
    return (struct block_flags){cache->blocks,
                                cache->whole ? sharding->shards
                                             : ((sharding->rows - 1) >> sharding->block_shift) + 1};
}

static struct block_flags blocks_of(const struct fps_table_cache *cache, uint64_t shard)
{
    const struct fps_sharding *sharding = cache->sharding;
    if (cache->whole)
        return (struct block_flags){cache->blocks + shard, 1};
    return (struct block_flags){cache->blocks +
                                    (shard * sharding->shard_rows >> sharding->block_shift),
                                fps_shard_blocks(sharding, shard)};
}

static size_t allocation_bytes(const struct fps_table *shape)
{
    return shape->type == FPS_COUNTS ? shape->rows * sizeof(struct fps_count_row)
                                     : fps_table_bytes(shape);
}

void fps_table_cache_reset(struct fps_table_cache *cache, bool whole)
{
    const struct fps_table *shape = cache->shape;
    cache->whole =
        whole || cache->sharding->block_shift < 0 || fps_table_bytes(shape) <= SMALL_TABLE_BYTES;
    if (cache->since == NULL)
        cache->since = g_new0(uint64_t, cache->sharding->shards);
    cache->version = 0;
    g_free(cache->blocks);
    cache->blocks = g_malloc0(all_blocks(cache).count);
    if (cache->whole)
        memset(cache->blocks, NEEDED, cache->sharding->shards);
    if (cache->is_mapped && shape->type != FPS_COUNTS)
        madvise(cache->cells, allocation_bytes(shape), MADV_DONTNEED);
}

static void drop_rows(struct fps_table_cache *cache)
{
    for (size_t s = 0; cache->rows != NULL && s < cache->sharding->shards; s++)
        g_clear_slist(&cache->rows[s], g_free);
}

void fps_table_cache_clear(struct fps_table_cache *cache)
{
    drop_rows(cache);
    g_free(cache->rows);
    g_free(cache->since);
    g_free(cache->blocks);
    if (cache->is_mapped)
        munmap(cache->cells, allocation_bytes(cache->shape));
    else
        free(cache->cells);
}

struct fps_read_set fps_table_cache_read_set(const struct fps_table_cache *cache)
{
    return (struct fps_read_set){cache->blocks, (unsigned)cache->sharding->block_shift};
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
        fps_table_cache_reset(cache, true);
}

uint64_t fps_table_cache_bytes(const struct fps_table_cache *cache)
{
    if (cache->whole || cache->shape->type == FPS_COUNTS)
        return cache->sharding->sparse ? 0 : fps_table_bytes(cache->shape);
    /* A row block brings in every page that it meets. */
    struct block_flags blocks = all_blocks(cache);
    uint64_t block_bytes = fps_sharding_row_bytes(cache->sharding) << cache->sharding->block_shift;
    uint64_t pages = 0, next_page = 0;
    for (size_t b = 0; b < blocks.count; b++) {
        if ((blocks.at[b] & NEEDED) == 0)
            continue;
        uint64_t end_page = ((b + 1) * block_bytes - 1) / PAGE_BYTES + 1;
        pages += end_page - MAX(b * block_bytes / PAGE_BYTES, next_page);
        next_page = end_page;
    }
    return MIN(pages * PAGE_BYTES, fps_table_bytes(cache->shape));
}

/* Updates read rows at random, and huge pages spare them most misses of the TLB. But a table that
 * is large for the machine gets small ones, of which the needed rows touch fewer bytes. */
static void allocate(struct fps_table_cache *cache, bool maps)
{
    size_t size_bytes = allocation_bytes(cache->shape);
    if (maps) {
        void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        cache->is_mapped = pages != MAP_FAILED;
        cache->cells = cache->is_mapped ? pages : NULL;
        if (cache->is_mapped && !cache->whole)
            madvise(pages, size_bytes, MADV_NOHUGEPAGE);
        return;
    }
    size_t alignment = size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
    size_t rounded = (size_bytes + alignment - 1) / alignment * alignment;
    cache->cells = aligned_alloc(alignment, rounded);
    if (cache->cells != NULL && alignment == HUGE_PAGE_BYTES)
        madvise(cache->cells, rounded, MADV_HUGEPAGE);
}

bool fps_table_cache_set_version(struct fps_table_cache *cache, uint64_t version, bool maps,
                                 GError **error)
{
    if (cache->version == version)
        return true;
    if (cache->cells == NULL)
        allocate(cache, maps);
    if (cache->cells == NULL)
        return fps_fail(error, FPS_FAILED, "no memory for a copy of table \"%s\"",
                        cache->shape->name);
    cache->version = version;
    struct block_flags blocks = all_blocks(cache);
    for (size_t b = 0; b < blocks.count; b++)
        blocks.at[b] &= cache->shape->type != FPS_COUNTS ? NEEDED | HELD : NEEDED;
    if (cache->shape->type != FPS_COUNTS)
        return true;
    if (cache->rows == NULL)
        cache->rows = g_new0(GSList *, cache->sharding->shards);
    drop_rows(cache);
    memset(cache->cells, 0, allocation_bytes(cache->shape));
    return true;
}

static bool is_lacking(uint8_t flags, bool again)
{
    return again ? flags & NEEDED : (flags & (NEEDED | PRESENT)) == NEEDED;
}

static GBytes *mask_of(struct block_flags blocks, bool again)
{
    size_t size_bytes = (blocks.count + 7) / 8;
    uint8_t *bits = g_malloc0(size_bytes);
    for (size_t b = 0; b < blocks.count; b++)
        bits[b / 8] |= (uint8_t)(is_lacking(blocks.at[b], again) << b % 8);
    return g_bytes_new_take(bits, size_bytes);
}

void fps_table_cache_request(const struct fps_table_cache *cache, size_t table, bool again,
                             struct fps_chunks *requests)
{
    for (uint64_t shard = 0; shard < cache->sharding->shards; shard++) {
        struct block_flags blocks = blocks_of(cache, shard);
        size_t lacking = 0, held = 0;
        for (size_t b = 0; b < blocks.count; b++) {
            lacking += is_lacking(blocks.at[b], again);
            held += blocks.at[b] == (NEEDED | HELD);
        }
        if (lacking > 0)
            *fps_list_add(*requests) =
                (struct fps_chunk){table, shard, .count = fps_shard_rows(cache->sharding, shard),
                                   .mask = lacking < blocks.count ? mask_of(blocks, again) : NULL,
                                   .since = held == lacking && !again ? cache->since[shard] : 0};
    }
}

static bool store_blocks(struct fps_table_cache *cache, const struct fps_chunk *chunk)
{
    size_t row_bytes = fps_sharding_row_bytes(cache->sharding),
           left_bytes = fps_size_of(chunk->data);
    const char *data = fps_data_of(chunk->data);
    char *cells = cache->cells + chunk->shard * cache->sharding->shard_rows * row_bytes;
    size_t shard_bytes = fps_shard_rows(cache->sharding, chunk->shard) * row_bytes;
    size_t block_bytes = cache->whole ? shard_bytes : row_bytes << cache->sharding->block_shift;
    struct block_flags blocks = blocks_of(cache, chunk->shard);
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

static void store_changes(struct fps_table_cache *cache, const struct fps_chunk *chunk)
{
    size_t row_bytes = fps_sharding_row_bytes(cache->sharding);
    const char *rows = fps_data_of(chunk->data);
    for (size_t i = 0; i < chunk->count; i++)
        fps_copy_row(cache->cells + fps_chunk_dense_row(chunk, cache->sharding, i) * row_bytes,
                     rows + i * row_bytes, row_bytes);
}

static void store_counts(struct fps_table_cache *cache, const struct fps_chunk *chunk)
{
    size_t size_bytes = fps_size_of(chunk->data);
    void *aligned = g_memdup2(fps_data_of(chunk->data), size_bytes);
    cache->rows[chunk->shard] = g_slist_prepend(cache->rows[chunk->shard], aligned);
    fps_counts_index(aligned, size_bytes, (void *)cache->cells);
}

/* Blocks that are added to some already present are newer, so the shard's `since` stays. */
bool fps_table_cache_insert(struct fps_table_cache *cache, const struct fps_chunk *chunk,
                            uint64_t round)
{
    if (chunk->encoding == FPS_SPARSE)
        store_counts(cache, chunk);
    else if (chunk->encoding == FPS_RAW && chunk->since != 0)
        store_changes(cache, chunk);
    else if (chunk->encoding != FPS_RAW || !store_blocks(cache, chunk))
        return false;
    struct block_flags blocks = blocks_of(cache, chunk->shard);
    uint8_t before = 0;
    for (size_t b = 0; b < blocks.count; b++) {
        before |= blocks.at[b];
        blocks.at[b] |= (uint8_t)((blocks.at[b] & NEEDED) * (PRESENT | HELD));
    }
    if ((before & PRESENT) == 0)
        cache->since[chunk->shard] = round + 1;
    return true;
}
