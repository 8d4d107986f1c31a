/* Pieces: the form in which cells and unit state travel and are staged. */
#pragma once

#include "common/model/step.h"

/* The most data in one message. Larger transfers take several. */
#define FPS_MAX_PAYLOAD_BYTES ((size_t)4 << 20)

#define FPS_MAX_STATE_BYTES ((size_t)1 << 31) /* of one unit */

/* The "encode" decision of a round. Sent, so the numbers never change. */
enum fps_encoding {
    FPS_RAW = 0,    /* consecutive cells in the table's own type */
    FPS_FIXED = 1,  /* consecutive terms of a sum, as int64 at the step's scale */
    FPS_SPARSE = 2, /* whole rows of counts, or of changes to them: see counts.h */
    /* Terms too, in fewer bytes, of cells that lie in one shard: see packing.h */
    FPS_NARROW = 3,
    FPS_LISTED = 4,
    FPS_HALVES = 5,
    FPS_LEVELS = 6,
};

struct fps_chunk {
    uint64_t table;
    uint64_t first; /* cell */
    uint64_t encoding;
    GBytes *data;   /* not aligned */
    uint64_t cells; /* that it spans, unless it can be cut */
    uint64_t slot;  /* 0 for the cells themselves; only checkpoints hold others */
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

/* Bytes of cells and state in it. */
uint64_t fps_chunk_batch_bytes(const struct fps_chunk_batch *batch);

static inline size_t fps_chunk_item_bytes(const struct fps_chunk *chunk,
                                          const struct fps_table *table)
{
    if (chunk->encoding > FPS_SPARSE)
        return 1;
    return chunk->encoding == FPS_RAW ? fps_cell_bytes(table) : sizeof(int64_t);
}

/* How many cells a piece of `table` covers. */
uint64_t fps_chunk_cells(const struct fps_chunk *chunk, const struct fps_table *table);

/* Refuses a piece that does not lie within a table of the plan. */
bool fps_chunk_check(const struct fps_chunk *chunk, const struct fps_plan *plan, GError **error);

/* Refuses a piece of an unknown unit, or one that lies outside its state. */
bool fps_state_chunk_check(const struct fps_state_chunk *chunk, const struct fps_plan *plan,
                           GError **error);

/* Both, for all of a parcel. */
bool fps_chunk_batch_check(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           GError **error);

/* Adds the next piece to a state that is being put together. One at offset 0 starts it anew. */
bool fps_state_append(GByteArray **state, const struct fps_state_chunk *chunk, GError **error);
