/* Sparse rows of counts: how a table of type FPS_COUNTS is held, sent and stored.
 *
 * The encoding has, for each row that is not empty and in ascending order, a head and then the
 * row's counts by ascending column. No count is zero, so equal tables have equal bytes. Changes are
 * sent in the same encoding. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <string.h>

enum {
    FPS_MAX_COUNT_COLUMNS = 1 << 16
};

struct fps_count_head {
    uint32_t row, length;
};

struct fps_count {
    uint32_t column;
    int32_t count;
};

/* An update sees such a table as an array of these, one for each row. */
struct fps_count_row {
    const struct fps_count *counts;
    size_t length;
};

/* An iterator over encoded rows that have been validated. They need not be aligned. */
struct fps_count_iter {
    const char *at, *end;
};

static inline struct fps_count_iter fps_count_iter(const void *data, size_t size_bytes)
{
    return (struct fps_count_iter){data, size_bytes > 0 ? (const char *)data + size_bytes : data};
}

/* The next head, or one with row UINT32_MAX at the end. */
static inline struct fps_count_head fps_count_peek(const struct fps_count_iter *iter)
{
    struct fps_count_head head = {UINT32_MAX, 0};
    if (iter->at != iter->end)
        memcpy(&head, iter->at, sizeof head);
    return head;
}

static inline size_t fps_count_row_bytes(struct fps_count_head head)
{
    return sizeof head + head.length * sizeof(struct fps_count);
}

/* Whether the bytes encode rows from `first_row` up to `end_row`, with columns below `width`. */
bool fps_counts_are_valid(const void *data, size_t size_bytes, uint64_t first_row, uint64_t end_row,
                          uint64_t width);

/* For each encoded row r, points rows[r] into `data`, which must be aligned and validated. */
void fps_counts_index(const void *data, size_t size_bytes, struct fps_count_row *rows);

/* Adds up one row at a time. */
struct fps_row_adder {
    int64_t *sums;     /* by column; zero between rows */
    uint64_t *touched; /* a bit for each column */
    size_t words;
    bool overflowed; /* a count did not fit in 32 bits */
};

struct fps_row_adder fps_row_adder_new(size_t width);
void fps_row_adder_clear(struct fps_row_adder *adder);

static inline void fps_row_adder_add(struct fps_row_adder *adder, struct fps_count term)
{
    adder->sums[term.column] += term.count;
    adder->touched[term.column / 64] |= UINT64_C(1) << term.column % 64;
}

/* Writes the row at `out`, unless it is empty, and returns the end of what it wrote. `out` must
 * have space for a head and for every column that was touched. */
char *fps_row_adder_emit(struct fps_row_adder *adder, uint32_t row, char *out);

/* The sum of validated parts, of which any may be NULL. NULL if a count overflows. */
GBytes *fps_counts_sum(GBytes *const *parts, size_t count, size_t width);
