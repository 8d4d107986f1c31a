/* How tables are cut into shards, and which of a run's servers holds each. The cut follows from
 * the plan alone, so every process works it out for itself. */
#pragma once

#include "common/model/chunk.h"

enum {
    FPS_MAX_SERVERS = 256
};

/* A grain is the least that a pull can ask for: a few whole rows, or part of a huge one. */
struct fps_sharding {
    uint64_t shards;
    uint64_t shard_cells, shard_blocks; /* the last shard may have fewer */
    uint64_t block_cells;               /* and so may its last grain */
    int block_shift;                    /* a grain has 2^this rows; -1 if it has less than one */
};

struct fps_sharding fps_table_sharding(const struct fps_table *table);

static inline uint64_t fps_shard_cells(const struct fps_table *table,
                                       const struct fps_sharding *cut, uint64_t shard)
{
    return MIN(cut->shard_cells, fps_table_cells(table) - shard * cut->shard_cells);
}

static inline uint64_t fps_row_blocks_in(const struct fps_sharding *cut, uint64_t cells)
{
    return (cells + cut->block_cells - 1) / cut->block_cells;
}

static inline size_t fps_shard_owner(uint64_t table, uint64_t shard, size_t servers)
{
    return (size_t)((table + shard) % servers);
}

static inline size_t fps_state_owner(uint64_t unit, size_t servers)
{
    return (size_t)(unit % servers);
}

/* Picks grains of one shard: a bit for each, lowest first. Without any bytes it picks them all. */
static inline bool fps_mask_test(const uint8_t *mask, size_t mask_bytes, uint64_t grain)
{
    return mask_bytes == 0 || (grain / 8 < mask_bytes && (mask[grain / 8] >> grain % 8 & 1));
}

/* Where a piece that has been checked meets one shard. */
struct fps_segment {
    uint64_t shard;
    uint64_t first, cells;     /* of a sparse piece, the whole shard's */
    size_t offset, size_bytes; /* in the piece's data */
};

/* Moves `segment`, which starts as zeros, on to the next shard. False after the last. */
bool fps_chunk_next_segment(const struct fps_chunk *chunk, const struct fps_table *table,
                            const struct fps_sharding *cut, struct fps_segment *segment);

/* Adds each part of a parcel that has been checked to the share of the server that holds it. */
void fps_chunk_batch_split(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           size_t servers, struct fps_chunk_batch *shares);
