/* Changes to a table of counts, on their way to a stream. While they are few they are listed. Once
 * they crowd the table they are added into dense cells, so that the list stays short. */
#pragma once

#include "common/model/counts.h"

struct fps_count_change {
    uint32_t row, column;
    int32_t delta;
};

/* Starts as zeros but for the table's shape. */
struct fps_count_delta {
    size_t rows, width;
    struct fps_count_change *list;
    size_t count, capacity;
    int32_t *sums;     /* NULL until they crowd the table */
    uint64_t *touched; /* a bit for each cell, in whole words for each row */
    size_t folded;     /* how many changes are in `sums` */
    bool overflowed;
};

void fps_count_delta_clear(struct fps_count_delta *changes);

static inline bool fps_count_delta_is_empty(const struct fps_count_delta *changes)
{
    return changes->count == 0 && changes->sums == NULL;
}

/* Room for `most` more. Then say how many were made. */
struct fps_count_change *fps_count_delta_reserve(struct fps_count_delta *changes, size_t max);
void fps_count_delta_commit(struct fps_count_delta *changes, size_t count);

/* Adds all of `other`, and clears it. */
void fps_count_delta_merge(struct fps_count_delta *changes, struct fps_count_delta *other);

/* The stream that they add up to, or NULL if a count overflows. Clears them. */
GBytes *fps_count_delta_finish(struct fps_count_delta *changes);
