/* Sharding: how tables are split into shards, and which of a run's servers owns each. It follows
 * from the plan alone, so every process computes it for itself. */
#pragma once

#include "common/model/chunk.h"

enum {
    FPS_MAX_SERVERS = 256
};

/* A row block is the least that a pull can ask for: a few whole rows, or part of a huge row. */
struct fps_sharding {
    uint64_t shards;
    uint64_t shard_cells, shard_blocks; /* the last shard may have fewer */
    uint64_t block_cells;               /* and so may its last row block */
    int block_shift;                    /* log2 of a block's rows; -1 if it is part of a row */
};

struct fps_sharding fps_table_sharding(const struct fps_table *table);

static inline uint64_t fps_shard_cells(const struct fps_table *table,
                                       const struct fps_sharding *sharding, uint64_t shard)
{
    return MIN(sharding->shard_cells, fps_table_cells(table) - shard * sharding->shard_cells);
}

static inline uint64_t fps_row_blocks_in(const struct fps_sharding *sharding, uint64_t cells)
{
    return (cells + sharding->block_cells - 1) / sharding->block_cells;
}

static inline size_t fps_shard_owner(uint64_t table, uint64_t shard, size_t servers)
{
    return (size_t)((table + shard) % servers);
}

static inline size_t fps_state_owner(uint64_t unit, size_t servers)
{
    return (size_t)(unit % servers);
}

/* A mask selects row blocks of one shard: a bit for each, lowest first. An empty mask selects
 * all. */
static inline bool fps_mask_test(const uint8_t *mask, size_t mask_bytes, uint64_t row_block)
{
    return mask_bytes == 0 ||
           (row_block / 8 < mask_bytes && (mask[row_block / 8] >> row_block % 8 & 1));
}

/* The part of a validated chunk that lies in one shard. */
struct fps_segment {
    uint64_t shard;
    uint64_t first, cells;     /* for a sparse chunk, those of the whole shard */
    size_t offset, size_bytes; /* in the chunk's data */
};

/* Moves `segment`, which starts as zeros, on to the next shard. False after the last. */
bool fps_chunk_next_segment(const struct fps_chunk *chunk, const struct fps_table *table,
                            const struct fps_sharding *sharding, struct fps_segment *segment);

/* Splits a validated batch by owner, appending to per_server[s] what server s owns. */
void fps_chunk_batch_split(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           size_t servers, struct fps_chunk_batch *per_server);
