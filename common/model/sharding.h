/* The sharding of a table: its columns, and how its rows are split into shards. It follows from the
 * table's shape alone, so every process computes it for itself.
 *
 * Column 0 holds a row's values, the next ones its optimizer slots, and the last perhaps a uint32
 * count of steps. A dense table's shard is a range of rows. A sparse one's has the keys that hash
 * to it. Any other shard is one blob: encoded counts, or the state of one unit. */
#pragma once

#include "common/model/plan.h"

/* The payload limit of a message. Larger transfers take several messages. */
#define FPS_MAX_PAYLOAD_BYTES ((size_t)4 << 20)

enum {
    FPS_MAX_SERVERS = 256,
    FPS_SPARSE_SHARD_BITS = 8,
};

struct fps_sharding {
    const char *name;
    uint64_t type; /* enum fps_cell_type */
    bool sparse, has_steps;
    bool interleaved; /* a row's columns lie together, for tables that are changed row by row */
    uint64_t rows;    /* of a dense table; a row too large for a shard counts as rows of one cell */
    uint64_t width, slots;
    uint64_t shards, shard_rows;
    uint64_t first_shard; /* its place among the shards of all tables */
    int block_shift;      /* log2 of the rows that a bit of a mask picks; -1 without masks */
};

/* The tables of one job or client. A job's units have their state in one more, after the plan's. */
struct fps_shardings {
    size_t count;
    uint64_t shards;
    struct fps_sharding at[FPS_MAX_TABLES + 1];
};

/* The values of a dense table's shard take at most `max_shard_bytes`. `table` must outlive it. */
struct fps_sharding fps_sharding_of(const struct fps_table *table, size_t max_shard_bytes);

void fps_shardings_add(struct fps_shardings *shardings, struct fps_sharding sharding);
void fps_shardings_of_plan(struct fps_shardings *shardings, const struct fps_plan *plan,
                           bool has_states);

static inline bool fps_sharding_has_blobs(const struct fps_sharding *sharding)
{
    return sharding->type == FPS_COUNTS || sharding->type == FPS_STATES;
}

static inline size_t fps_sharding_row_bytes(const struct fps_sharding *sharding)
{
    return sharding->width * fps_type_bytes(sharding->type);
}

static inline size_t fps_sharding_columns(const struct fps_sharding *sharding)
{
    return 1 + sharding->slots + sharding->has_steps;
}

/* What one row has in `count` columns, from `first` on. */
static inline size_t fps_columns_bytes(const struct fps_sharding *sharding, size_t first,
                                       size_t count)
{
    size_t steps = count > 0 && first + count > 1 + sharding->slots;
    return (count - steps) * fps_sharding_row_bytes(sharding) + steps * sizeof(uint32_t);
}

/* 0 for a sparse table. */
static inline uint64_t fps_shard_rows(const struct fps_sharding *sharding, uint64_t shard)
{
    return MIN(sharding->shard_rows, sharding->rows - shard * sharding->shard_rows);
}

static inline uint64_t fps_sparse_shard(uint64_t key)
{
    return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FPS_SPARSE_SHARD_BITS);
}

/* A mask picks row blocks of one shard: a bit for each, lowest first. */
static inline uint64_t fps_shard_blocks(const struct fps_sharding *sharding, uint64_t shard)
{
    return ((fps_shard_rows(sharding, shard) - 1) >> sharding->block_shift) + 1;
}

static inline bool fps_mask_test(const uint8_t *mask, size_t mask_bytes, uint64_t row_block)
{
    return row_block / 8 < mask_bytes && (mask[row_block / 8] >> row_block % 8 & 1);
}
