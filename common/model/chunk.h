/* Chunks: the form in which rows are asked for, sent, staged and stored. A chunk lies in one
 * shard. */
#pragma once

#include "common/model/sharding.h"
#include "common/model/step.h"

#define FPS_MAX_STATE_BYTES ((size_t)1 << 31) /* of one unit */

/* What a chunk's data is. Sent and stored, so the numbers never change. */
enum fps_encoding {
    FPS_RAW = 0,    /* rows in the table's own type, or bytes of a unit's state */
    FPS_FIXED = 1,  /* terms of a sum, as int64 at the step's scale */
    FPS_SPARSE = 2, /* rows of counts, or of changes to them: see counts.h */
    /* Compressed terms of a sum: see gradient_codec.h */
    FPS_FIXED32 = 3,
    FPS_SPARSE_VARINT = 4,
    FPS_FLOAT16 = 5,
    FPS_QUANTIZED = 6,
    /* Without data: */
    FPS_REMOVAL = 7,  /* of the rows */
    FPS_RESET = 8,    /* of the whole shard, before its rows are loaded */
    FPS_RECEIPTS = 9, /* the data is pairs of uint64: a sender, and its last push that counts */
};

/* `count` rows of a shard: those in `keys`, or else a range. A request for rows has no data. */
struct fps_chunk {
    uint64_t table, shard;
    /* Of a unit's state, these are the offset of the data and the size of the whole. */
    uint64_t first, count;
    /* Of a sparse table uint64 keys, and of a dense one uint32 numbers within the shard. */
    GBytes *keys;
    GBytes *data; /* row after row; not aligned */
    uint64_t encoding;
    int64_t exponent;              /* a client's terms are multiples of 2 to the power of this */
    uint64_t column, more_columns; /* that each row of the data has; zeros for its values */
    uint64_t part;                 /* orders the chunks of one push, and tells them apart */

    /* In a request for a whole shard: */
    GBytes *mask;   /* only these row blocks; see fps_mask_test */
    uint64_t since; /* only the changes from this version on. A reply that has just those repeats
                       it. */
};

struct fps_chunks {
    struct fps_chunk *at;
    size_t count;
};

/* Numbers as they lie in a message. */
typedef uint32_t fps_loose_u32 __attribute__((aligned(1), may_alias));
typedef uint64_t fps_loose_u64 __attribute__((aligned(1), may_alias));
typedef int64_t fps_loose_i64 __attribute__((aligned(1), may_alias));
typedef float fps_loose_f32 __attribute__((aligned(1), may_alias));
typedef double fps_loose_f64 __attribute__((aligned(1), may_alias));

/* These take NULL too. */
static inline size_t fps_size_of(GBytes *bytes)
{
    return bytes != NULL ? g_bytes_get_size(bytes) : 0;
}

static inline const void *fps_data_of(GBytes *bytes)
{
    return fps_size_of(bytes) > 0 ? g_bytes_get_data(bytes, NULL) : NULL;
}

/* Inlined, so that a row of one value is a single move. */
static inline void fps_copy_row(void *to, const void *from, size_t row_bytes)
{
    if (row_bytes == 4)
        memcpy(to, from, 4);
    else if (row_bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, row_bytes);
}

static inline bool fps_chunk_has_terms(const struct fps_chunk *chunk)
{
    return chunk->encoding == FPS_FIXED ||
           (chunk->encoding >= FPS_FIXED32 && chunk->encoding <= FPS_QUANTIZED);
}

/* The size of one row of raw data. */
static inline size_t fps_chunk_row_bytes(const struct fps_chunk *chunk,
                                         const struct fps_sharding *sharding)
{
    return fps_columns_bytes(sharding, chunk->column, 1 + chunk->more_columns);
}

/* The number in a dense table of the chunk's row `index`. */
static inline uint64_t fps_chunk_dense_row(const struct fps_chunk *chunk,
                                           const struct fps_sharding *sharding, size_t index)
{
    const fps_loose_u32 *numbers = fps_data_of(chunk->keys);
    return chunk->shard * sharding->shard_rows +
           (numbers != NULL ? numbers[index] : chunk->first + index);
}

static inline size_t fps_chunk_bytes(const struct fps_chunk *chunk)
{
    return fps_size_of(chunk->keys) + fps_size_of(chunk->data);
}

/* A copy that shares the chunk's bytes. */
struct fps_chunk fps_chunk_ref(const struct fps_chunk *chunk);
void fps_chunk_clear(struct fps_chunk *chunk);
void fps_chunks_clear(struct fps_chunks *chunks);
uint64_t fps_chunks_bytes(const struct fps_chunks *chunks);

/* Refuses a chunk whose rows or columns are not those of its shard. */
bool fps_chunk_check_rows(const struct fps_chunk *chunk, const struct fps_shardings *shardings,
                          GError **error);

/* The same, and refuses data that does not fill them. Compressed terms are checked when read. */
bool fps_chunk_check(const struct fps_chunk *chunk, const struct fps_shardings *shardings,
                     GError **error);

/* Adds `whole`, whose `first` counts from the start of a dense table, as a chunk for each shard
 * that its range meets. They share its raw data, if it has any. */
void fps_chunks_add_range(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                          const struct fps_chunk *whole);

/* Adds the rows of `keys`, and of `rows` unless that is NULL, as chunks like `model`: one for each
 * shard, unless it would pass the payload limit. Sets order[i] to the index in `keys` of the i-th
 * row of these chunks, unless it is NULL. False if memory is short. */
bool fps_chunks_add_keys(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                         const struct fps_chunk *model, const fps_loose_u64 *keys, const void *rows,
                         uint32_t *order);

/* Adds encoded counts, which are valid, as a chunk for each shard that they meet. */
void fps_chunks_add_counts(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                           uint64_t table, GBytes *counts);

/* Adds a unit's state, as chunks within the payload limit. */
void fps_chunks_add_state(struct fps_chunks *chunks, uint64_t table, uint64_t unit, GBytes *state);

/* Appends the next chunk to a state that is being reassembled. A chunk at offset 0 restarts it. */
bool fps_state_append(GByteArray **state, const struct fps_chunk *chunk, GError **error);
