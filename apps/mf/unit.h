/* The format of an mf unit, which is consecutive rows of one side, each with its ratings. The blob
 * is a shape, two end offsets for each row, and the entries. Only units of items hold test
 * ratings. */
#pragma once

#include "apps/mf/model.h"

struct fps_mf_entry {
    uint32_t other; /* a row of the other side */
    float value;
};

struct fps_mf_shape {
    uint32_t side, first_row, rows, entries;
};

struct fps_mf_unit {
    struct fps_mf_shape shape;
    const uint32_t *ends; /* for each row, of its training entries and then of its test entries */
    const struct fps_mf_entry *entries;
};

/* Some ratings of one row, in ascending order of `other`. */
struct fps_mf_span {
    const struct fps_mf_entry *at;
    size_t count;
};

/* What a unit is packed from. As a sort key it is its list and then `other`. */
struct fps_mf_record {
    uint32_t other;
    uint32_t list; /* twice the row within the unit, plus one for a test rating */
    float value;
};

/* Packs sorted records, and counts shape.entries itself. With `summed`, the training records of
 * one pair become one entry with the sum of their values. */
GBytes *fps_mf_unit_pack(struct fps_mf_shape shape, const struct fps_mf_record *records,
                         size_t count, bool summed);

/* Refuses a blob that reaches outside itself or outside the tables of `plan`. */
bool fps_mf_unit_check(const void *blob, size_t size_bytes, const struct fps_plan *plan,
                       GError **error);

/* Points into a blob that was packed or checked. */
struct fps_mf_unit fps_mf_unit_view(const void *blob);

static inline struct fps_mf_span fps_mf_unit_list(const struct fps_mf_unit *unit, size_t list)
{
    uint32_t first = list > 0 ? unit->ends[list - 1] : 0;
    return (struct fps_mf_span){unit->entries + first, unit->ends[list] - first};
}

/* `row` counts from the unit's first. */
static inline struct fps_mf_span fps_mf_training(const struct fps_mf_unit *unit, size_t row)
{
    return fps_mf_unit_list(unit, 2 * row);
}

static inline struct fps_mf_span fps_mf_testing(const struct fps_mf_unit *unit, size_t row)
{
    return fps_mf_unit_list(unit, 2 * row + 1);
}
