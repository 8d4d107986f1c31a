/* The rows of one shard, in memory and numbered from 0.
 *
 * A dense shard has a plane for each column, so that a range is one run of bytes, or one plane for
 * all if its sharding is interleaved. Replies and snapshots share planes, which are copied on
 * write. A sparse shard keeps each row after its key, in one array with an index. */
#pragma once

#include "common/model/chunk.h"

#define FPS_NO_ROW UINT32_MAX

/* Rows by number, or if `rows` is NULL a range. */
struct fps_selection {
    const fps_loose_u32 *rows;
    size_t first, count;
};

static inline size_t fps_selected(struct fps_selection selection, size_t index)
{
    return selection.rows != NULL ? selection.rows[index] : selection.first + index;
}

struct fps_column {
    char *at;
    size_t stride;
};

static inline void *fps_column_at(struct fps_column column, size_t row)
{
    return column.at + row * column.stride;
}

/* Asks for a row that comes a little later than `index`, so that the misses of the cache overlap.
 * Inlining is forced, since gcc drops a call that only prefetches. */
static inline __attribute__((always_inline)) void
fps_prefetch_row(struct fps_column column, struct fps_selection selection, size_t index)
{
    size_t ahead = column.stride <= 64 ? 48 : 8, end = MIN(index + ahead + 1, selection.count);
    size_t size_bytes = MIN(column.stride, 512);
    for (size_t i = index == 0 ? 0 : index + ahead; selection.rows != NULL && i < end; i++) {
        if (selection.rows[i] == FPS_NO_ROW)
            continue;
        const char *row = fps_column_at(column, selection.rows[i]);
        for (size_t at = 0; at < size_bytes; at += 64)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + size_bytes - 1);
    }
}

struct fps_rows {
    const struct fps_sharding *sharding;
    size_t count;
    FPS_LIST(GBytes *) planes;

    struct fps_column records; /* which start with their keys */
    size_t capacity;
    uint32_t *places; /* a row's number plus 1 in the low bits, and bits of its hash above */
    unsigned place_bits;
    uint64_t salt;
};

/* rows.c */

/* Fills the zeroed `rows`, with zeros if they are dense. False if memory is short. */
bool fps_rows_init(struct fps_rows *rows, const struct fps_sharding *sharding, uint64_t shard);
void fps_rows_clear(struct fps_rows *rows);

struct fps_column fps_rows_view(const struct fps_rows *rows, size_t column);
struct fps_column fps_rows_edit(struct fps_rows *rows, size_t column);

/* The columns that `chunk` names, of the selected rows. FPS_NO_ROW gives zeros. The result may
 * share the rows' memory, and is NULL if memory is short. */
GBytes *fps_rows_get(const struct fps_rows *rows, struct fps_selection selection,
                     const struct fps_chunk *chunk);

/* Sets them from the chunk's raw data. */
void fps_rows_set(struct fps_rows *rows, struct fps_selection selection,
                  const struct fps_chunk *chunk);

/* index.c: only for sparse rows */

static inline uint64_t fps_rows_key(const struct fps_rows *rows, size_t row)
{
    return *(const fps_loose_u64 *)fps_column_at(rows->records, row);
}

/* FPS_NO_ROW for a key that is not stored. Returns how many of those there are. */
size_t fps_rows_find(const struct fps_rows *rows, const fps_loose_u64 *keys, size_t count,
                     uint32_t *found);

/* Says that so many keys are about to be looked up. */
void fps_rows_expect(const struct fps_rows *rows, size_t count);

/* The same as finding, but appends a row of zeros for such a key. False, with no change, if memory
 * is short.
 */
bool fps_rows_insert(struct fps_rows *rows, const fps_loose_u64 *keys, size_t count,
                     uint32_t *found);

/* Returns the row that the key had, which the last row now takes, or FPS_NO_ROW. */
uint32_t fps_rows_remove(struct fps_rows *rows, uint64_t key);
void fps_rows_remove_all(struct fps_rows *rows);
