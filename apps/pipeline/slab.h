/* A slab: some records on their way through a pipeline. */
#pragma once

#include "apps/tabular/unit.h"

enum fps_type {
    FPS_TYPE_TEXT,
    FPS_TYPE_TOKENS,
    FPS_TYPE_TABLE,  /* this and the later ones are all vectors of numbers */
    FPS_TYPE_IMAGES, /* row by row, and each pixel's channels together */
    FPS_TYPE_VECTORS,
    FPS_TYPES,
};

extern const char *const fps_type_names[FPS_TYPES];

/* What every record is like after a step. */
struct fps_form {
    enum fps_type type;
    uint64_t width;
    bool sparse;
    uint64_t rows, columns, channels; /* of images */
    /* At least the mean squared norm of the training records; for text and tokens, the mean square
     * of their count. It tells how large a sum can be. */
    double norm;
};

static inline bool fps_form_is_text(const struct fps_form *form)
{
    return form->type < FPS_TYPE_TABLE;
}

/* Dense records are rows of `values`, which are 64-byte aligned. Otherwise record r has the entries
 * from starts[r] up to starts[r + 1]: of `indices` and `values`, or of `text`, in which each token
 * ends with a NUL. All zeros is an empty slab that owns its arrays; a copy of one is a view. */
typedef struct fps_slab {
    size_t count;
    uint32_t *starts, *indices;
    float *values;
    char *text;
    size_t used; /* entries, those of the record under way included */
    size_t starts_room, indices_room, values_room, text_room;
} fps_slab;

void fps_slab_clear(fps_slab *slab);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_slab, fps_slab_clear)

/* Leaves it without records, but with its room. */
void fps_slab_empty(fps_slab *slab);

/* Appends dense records, whose values the caller sets. */
float *fps_slab_add_dense(fps_slab *slab, size_t count, size_t width);

/* A sparse record or one of text is built by these, and then ended. */
void fps_slab_reserve(fps_slab *slab, size_t entries);
void fps_slab_put_text(fps_slab *slab, const char *text, size_t size_bytes);
void fps_slab_end_record(fps_slab *slab);

static inline void fps_slab_put(fps_slab *slab, uint32_t index, float value)
{
    slab->indices[slab->used] = index;
    slab->values[slab->used++] = value;
}

/* Appends all records of `from`. For vectors, `sparse` says how `to` holds them. */
void fps_slab_append(fps_slab *to, bool sparse, const fps_slab *from, const struct fps_form *form);

/* A view of some of a unit's records, which are copied to `scratch` unless they are as `form` has
 * them. */
fps_slab fps_slab_unpack(const struct fps_examples *examples, const struct fps_form *form,
                         size_t first, size_t count, fps_slab *scratch);
