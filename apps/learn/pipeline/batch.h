/* Record batches, which pass between the steps of a pipeline, and the types of their records. */
#pragma once

#include "apps/learn/tabular/unit.h"

enum fps_record_kind {
    FPS_RECORD_TEXT,
    FPS_RECORD_TOKENS,
    FPS_RECORD_COLUMNS, /* this and the later ones are all vectors of numbers */
    FPS_RECORD_IMAGES,  /* row by row, and each pixel's channels together */
    FPS_RECORD_VECTORS,
    FPS_RECORD_KINDS,
};

extern const char *const fps_record_kind_names[FPS_RECORD_KINDS];

/* The type of the records that a step outputs. */
struct fps_record_type {
    enum fps_record_kind kind;
    uint64_t width;
    bool sparse;
    uint64_t rows, columns, channels; /* of images */
    /* An upper bound on the mean squared norm of the training records; for text and tokens, on
     * their mean squared length. It bounds the sums of fitting. */
    double norm;
};

static inline bool fps_record_type_is_text(const struct fps_record_type *type)
{
    return type->kind < FPS_RECORD_COLUMNS;
}

/* Dense records are rows of `values`, which are 64-byte aligned. Otherwise record r has the entries
 * from starts[r] up to starts[r + 1]: of `indices` and `values`, or of `text`, in which each token
 * ends with a NUL. A zeroed struct is an empty batch that owns its arrays; a copy of the struct is
 * a view. */
typedef struct fps_batch {
    size_t count;
    uint32_t *starts, *indices;
    float *values;
    char *text;
    size_t used; /* entries, including those of the unfinished record */
    size_t starts_capacity, indices_capacity, values_capacity, text_capacity;
} fps_batch;

void fps_batch_clear(fps_batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_batch, fps_batch_clear)

/* Removes all records, but keeps the capacity. */
void fps_batch_reset(fps_batch *batch);

/* Appends dense records, whose values the caller sets. */
float *fps_batch_add_dense(fps_batch *batch, size_t count, size_t width);

/* To build a sparse or text record, put its entries and then end it. fps_batch_put needs reserved
 * capacity. */
void fps_batch_reserve(fps_batch *batch, size_t entries);
void fps_batch_put_text(fps_batch *batch, const char *text, size_t size_bytes);
void fps_batch_end_record(fps_batch *batch);

static inline void fps_batch_put(fps_batch *batch, uint32_t index, float value)
{
    batch->indices[batch->used] = index;
    batch->values[batch->used++] = value;
}

/* Appends all records of `from`. For vectors, `sparse` says how `to` holds them. */
void fps_batch_append(fps_batch *to, bool sparse, const fps_batch *from,
                      const struct fps_record_type *type);

/* A view of a range of a unit's records. They are copied to `scratch` unless they already have the
 * layout of `type`. */
fps_batch fps_batch_unpack(const struct fps_examples *examples, const struct fps_record_type *type,
                           size_t first, size_t count, fps_batch *scratch);
