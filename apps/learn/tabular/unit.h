/* The binary format of a unit of labelled records, which learners train on: dense, sparse (CSR) or
 * text.
 *
 * A unit numbers its own columns, and `features` maps each to a feature of the schema. So an update
 * touches only the rows of the features that its unit has. Values and labels are encoded; see
 * encoding.h. */
#pragma once

#include "common/model/plan.h"

#define FPS_NO_FEATURE UINT32_MAX /* not in the schema, so its weight is zero */
#define FPS_NO_CLASS (-1.0)       /* not in the schema; never in a training record */

/* The intercept's row comes after the features, and its number is below FPS_NO_FEATURE too. */
#define FPS_MAX_FEATURES (UINT64_C(0xffffffff) - 1)

enum {
    FPS_MAX_CLASSES = 10000
};

/* A view of a unit's blob. Every value and label is finite. */
struct fps_examples {
    uint32_t records;  /* to train on; they come first */
    uint32_t held_out; /* to test on */
    uint32_t columns;
    const uint32_t *features; /* by column; no feature is there twice */
    const double *labels;     /* by record: its class index, or its numeric target */

    /* NULL if dense. Otherwise record r has the entries from starts[r] up to starts[r + 1]. */
    const uint32_t *starts;
    const uint32_t *indices; /* the column of each entry; a record has none twice */

    /* By entry, or row after row if dense. A value is values[i], or else bytes[i] × scale, or else,
     * if both are NULL, 1. Only a dense unit has bytes, and only a sparse one lacks both. */
    const float *values;
    const uint8_t *bytes;
    float scale;

    /* If not NULL, replaces all values and columns: UTF-8 that `starts` splits into records. */
    const char *text;
};

/* `input` has been checked, and is 16-byte aligned. */
struct fps_examples fps_examples_view(const void *input);

/* The index of a record's first value, which also ends those of the record before. */
static inline size_t fps_examples_first_entry(const struct fps_examples *examples, size_t record)
{
    return examples->starts != NULL ? examples->starts[record] : record * examples->columns;
}

/* A view of a range of records. `examples` must have only held-out records. */
static inline struct fps_examples fps_examples_slice(const struct fps_examples *examples,
                                                     size_t first, size_t count)
{
    struct fps_examples slice = *examples;
    slice.held_out = (uint32_t)count;
    slice.labels += first;
    if (slice.starts != NULL)
        slice.starts += first;
    else if (slice.bytes != NULL)
        slice.bytes += first * slice.columns;
    else
        slice.values += first * slice.columns;
    return slice;
}

/* A blob with a copy of all that `examples` points to. */
GBytes *fps_examples_pack(const struct fps_examples *examples);

/* Refuses a blob that would make a kernel go out of bounds. `classes` is 0 for numeric labels. */
bool fps_examples_check(const void *input, size_t input_bytes, uint64_t features, uint64_t classes,
                        GError **error);

/* Statistics of a unit's training records. */
struct fps_examples_stats {
    uint64_t records, held_out;
    double largest, squares, entries;
    double labels, label_squares; /* sums */
    double moments[FPS_MOMENTS];
    uint64_t columns; /* of one unit, with those of its held-out records */
};

struct fps_examples_stats fps_examples_compute_stats(const struct fps_examples *examples);

static inline struct fps_examples_stats fps_unit_compute_stats(GBytes *unit)
{
    struct fps_examples examples = fps_examples_view(g_bytes_get_data(unit, NULL));
    return fps_examples_compute_stats(&examples);
}
