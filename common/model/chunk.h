/* Chunks: the form in which table cells and unit state are sent and staged. */
#pragma once

#include "common/model/step.h"

/* The payload limit of a message. Larger transfers take several messages. */
#define FPS_MAX_PAYLOAD_BYTES ((size_t)4 << 20)

#define FPS_MAX_STATE_BYTES ((size_t)1 << 31) /* of one unit */

/* How a chunk's data is encoded. Sent, so the numbers never change. */
enum fps_encoding {
    FPS_RAW = 0,    /* consecutive cells in the table's own type */
    FPS_FIXED = 1,  /* consecutive terms of a sum, as int64 at the step's scale */
    FPS_SPARSE = 2, /* whole rows of counts, or of changes to them: see counts.h */
    /* Compressed terms of a sum, for cells that lie in one shard: see gradient_codec.h */
    FPS_FIXED32 = 3,
    FPS_SPARSE_VARINT = 4,
    FPS_FLOAT16 = 5,
    FPS_QUANTIZED = 6,
};

struct fps_chunk {
    uint64_t table;
    uint64_t first; /* index of its first cell */
    uint64_t encoding;
    GBytes *data;   /* not aligned */
    uint64_t cells; /* how many it spans; unused if it is splittable */
    uint64_t slot;  /* 0 for the cells, else an optimizer slot, which only checkpoints hold */
};

static inline bool fps_chunk_is_splittable(const struct fps_chunk *chunk)
{
    return chunk->encoding <= FPS_FIXED;
}

/* Part of what a unit carries from round to round. */
struct fps_state_chunk {
    uint64_t unit;
    uint64_t offset;
    uint64_t size_bytes; /* of the whole state */
    GBytes *data;
};

/* What a pull returns and a push delivers. */
struct fps_chunk_batch {
    FPS_LIST(struct fps_chunk) chunks;
    FPS_LIST(struct fps_state_chunk) states;
};

void fps_chunk_batch_clear(struct fps_chunk_batch *batch);

/* The bytes of cells and unit state in the batch. */
uint64_t fps_chunk_batch_bytes(const struct fps_chunk_batch *batch);

static inline size_t fps_chunk_item_bytes(const struct fps_chunk *chunk,
                                          const struct fps_table *table)
{
    if (chunk->encoding > FPS_SPARSE)
        return 1;
    return chunk->encoding == FPS_RAW ? fps_cell_bytes(table) : sizeof(int64_t);
}

/* How many cells a chunk of `table` covers. */
uint64_t fps_chunk_cells(const struct fps_chunk *chunk, const struct fps_table *table);

/* Refuses a chunk that does not lie within a table of the plan. */
bool fps_chunk_check(const struct fps_chunk *chunk, const struct fps_plan *plan, GError **error);

/* Refuses a chunk of an unknown unit, or one that lies outside the unit's state. */
bool fps_state_chunk_check(const struct fps_state_chunk *chunk, const struct fps_plan *plan,
                           GError **error);

/* Applies the two checks above to every chunk of a batch. */
bool fps_chunk_batch_check(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           GError **error);

/* Appends the next chunk to a state that is being reassembled. A chunk at offset 0 restarts it. */
bool fps_state_append(GByteArray **state, const struct fps_state_chunk *chunk, GError **error);
