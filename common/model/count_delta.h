/* Sparse deltas: accumulates changes to a table of counts, and encodes them as in counts.h. A few
 * changes are kept in a list. Once they are many for the table's size they are added into dense
 * cells, so that the list stays short. */
#pragma once

#include "common/model/counts.h"

struct fps_count_change {
    uint32_t row, column;
    int32_t delta;
};

/* Set `rows` and `width`, and zero the rest. */
struct fps_count_delta {
    size_t rows, width;
    bool stays_listed; /* optional; see fps_count_deltas_may_be_dense */
    struct fps_count_change *list;
    size_t count, capacity;
    int32_t *sums;     /* dense cells; NULL while the changes are few */
    uint64_t *touched; /* a bit for each cell, in whole words for each row */
    size_t folded;     /* how many changes are in `sums` */
    bool overflowed;
};

void fps_count_delta_clear(struct fps_count_delta *delta);

static inline bool fps_count_delta_is_empty(const struct fps_count_delta *delta)
{
    return delta->count == 0 && delta->sums == NULL;
}

/* Returns space for `max_changes` more changes. Then commit the number that were written. */
struct fps_count_change *fps_count_delta_reserve(struct fps_count_delta *delta, size_t max_changes);
void fps_count_delta_commit(struct fps_count_delta *delta, size_t count);

/* Adds all of `other`, and clears it. */
void fps_count_delta_merge(struct fps_count_delta *delta, struct fps_count_delta *other);

/* Returns the summed changes as encoded rows, or NULL if a count overflows. Clears `delta`. */
GBytes *fps_count_delta_finish(struct fps_count_delta *delta);

/* Whether each of `threads` deltas would become dense with an equal share of `changes`. If not,
 * they should stay listed, so that their memory does not depend on how the work is shared. */
bool fps_count_deltas_may_be_dense(double cells, double threads, double changes);

/* Bounds on memory. Of listed deltas with `changes` in all, and of one dense delta that gets up to
 * `batch` at a time, both without their encoding. Of any deltas, with their encoding and its sum.
 */
double fps_listed_deltas_bytes(double changes);
double fps_dense_delta_bytes(double cells, double batch);
double fps_any_delta_bytes(double changes);
