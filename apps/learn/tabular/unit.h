/* A unit of labelled records, as linear and mlp train on them.
 *
 * It numbers its own columns, and `features` says which feature of the schema each one is. So an
 * update touches only the rows of the features that its unit has, and a unit is brought under
 * another schema by rewriting that list and the labels. */
#pragma once

#include "common/model/plan.h"

#define FPS_NO_FEATURE UINT32_MAX /* the schema lacks it, so its weight is zero */
#define FPS_NO_CLASS (-1.0)       /* likewise; never the label of a training record */

enum {
    FPS_MAX_CLASSES = 10000,
    FPS_MAX_FEATURES = 1 << 28,
};

/* A view of a unit's blob. Every value and label is finite. */
struct fps_examples {
    uint32_t records;  /* to train on; they come first */
    uint32_t held_out; /* to test on */
    uint32_t columns;
    const uint32_t *features; /* by column; no feature is there twice */
    const double *labels;     /* by record: the number of its class, or the target itself */

    /* Sparse, unless `starts` is NULL: record r has the entries from starts[r] up to starts[r + 1].
     */
    const uint32_t *starts;
    const uint32_t *indices; /* the column of each entry; a record has none twice */

    /* By entry, or row after row if dense. A value is values[i], or else bytes[i] × scale, or else,
     * if both are NULL, 1. Only a dense unit has bytes, and only a sparse one lacks both. */
    const float *values;
    const uint8_t *bytes;
    float scale;

    const char
        *text; /* in place of all values and columns: the UTF-8 that `starts` cuts into records */
};

/* `input` has been checked, and is 16-byte aligned. */
struct fps_examples fps_examples_view(const void *input);

/* A view of some of the records of one that has none to train on. */
static inline struct fps_examples fps_examples_slice(const struct fps_examples *examples,
                                                     size_t first, size_t count)
{
    struct fps_examples some = *examples;
    some.held_out = (uint32_t)count;
    some.labels += first;
    if (some.starts != NULL)
        some.starts += first;
    else if (some.bytes != NULL)
        some.bytes += first * some.columns;
    else
        some.values += first * some.columns;
    return some;
}

/* A blob with a copy of all that `examples` points to. */
GBytes *fps_examples_pack(const struct fps_examples *examples);

/* Refuses a blob on which a kernel would leave its bounds. `classes` is 0 for numeric labels. */
bool fps_examples_check(const void *input, size_t input_bytes, uint64_t features, uint64_t classes,
                        GError **error);

/* About the training records of a unit. */
struct fps_examples_stats {
    uint64_t records, held_out;
    double largest, squares, entries;
    double labels, label_squares; /* sums */
    double moments[FPS_MOMENTS];
};

struct fps_examples_stats fps_examples_compute_stats(const struct fps_examples *examples);

static inline struct fps_examples_stats fps_unit_compute_stats(GBytes *unit)
{
    struct fps_examples examples = fps_examples_view(g_bytes_get_data(unit, NULL));
    return fps_examples_compute_stats(&examples);
}

/* A copy of a unit under another schema, given what fps_tabular_match_* say. `classes` is NULL if
 * labels are numbers. */
GBytes *fps_examples_translate(GBytes *unit, const uint32_t *features, const uint32_t *classes);
