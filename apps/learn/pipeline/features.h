/* The output of a pipeline step for a whole unit, in the format that learners take. */
#pragma once

#include "apps/learn/pipeline/batch.h"

/* Reference-counted, and safe to share between threads. */
typedef struct fps_features {
    struct fps_examples examples; /* its labels are the unit's own */
    size_t size_bytes;
    fps_batch batch;
    uint32_t *columns;
    void *labels;
} fps_features;

/* Takes the contents of `batch`, which has the training records of `unit` and optionally the
 * held-out ones. */
fps_features *fps_features_new(fps_batch *batch, const struct fps_record_type *type,
                               const struct fps_examples *unit);

/* Wraps the unit's own records, without copying them. */
fps_features *fps_features_borrow(const struct fps_examples *unit);

fps_features *fps_features_ref(fps_features *features);
void fps_features_unref(fps_features *features);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_features, fps_features_unref)
