#include "apps/learn/pipeline/features.h"

#include "apps/lib/aligned.h"
#include "apps/lib/renumber.h"

enum {
    MAX_CELLS_PER_ENTRY = 4 /* sparse training records at least this full are made dense */
};

static void clear_features(void *data)
{
    fps_features *features = data;
    fps_batch_clear(&features->batch);
    g_free(features->columns);
    g_free(features->labels);
}

fps_features *fps_features_ref(fps_features *features)
{
    return g_atomic_rc_box_acquire(features);
}

void fps_features_unref(fps_features *features)
{
    g_atomic_rc_box_release_full(features, clear_features);
}

fps_features *fps_features_borrow(const struct fps_examples *unit)
{
    fps_features *features = g_atomic_rc_box_new0(fps_features);
    features->examples = *unit;
    return features;
}

/* Renumbers a sparse batch's columns to only those that occur in it, and returns their count. */
static uint32_t number_columns(fps_features *features, uint64_t width)
{
    uint32_t count = 0;
    features->columns = fps_renumber(features->batch.indices, features->batch.used, width, &count);
    return count;
}

static void trim(fps_batch *batch, bool is_text)
{
    batch->starts =
        batch->count > 0 ? g_renew(uint32_t, batch->starts, batch->count + 1) : g_new0(uint32_t, 1);
    if (is_text) {
        batch->text = g_realloc(batch->text, batch->used + 1);
        return;
    }
    float *values = fps_aligned_alloc(batch->used + 1, sizeof *values);
    if (batch->used > 0)
        memcpy(values, batch->values, batch->used * sizeof *values);
    fps_aligned_free(batch->values);
    batch->values = values;
    batch->indices = g_renew(uint32_t, batch->indices, batch->used + 1);
}

fps_features *fps_features_new(fps_batch *batch, const struct fps_record_type *type,
                               const struct fps_examples *unit)
{
    fps_features *features = g_atomic_rc_box_new0(fps_features);
    fps_batch *own = &features->batch;
    bool is_text = fps_record_type_is_text(type);
    bool is_full =
        type->sparse && unit->records > 0 &&
        unit->records * type->width <= MAX_CELLS_PER_ENTRY * (size_t)batch->starts[unit->records];
    bool dense = !is_text && (!type->sparse || is_full);
    if (is_full) {
        fps_batch_append(own, false, batch, type);
    } else {
        *own = *batch;
        *batch = (fps_batch){0};
    }
    uint32_t columns = is_text ? 0 : (uint32_t)type->width;
    if (dense) {
        fps_batch_add_dense(own, 0, 0);
        features->columns = g_new(uint32_t, columns);
        for (uint32_t column = 0; column < columns; column++)
            features->columns[column] = column;
    } else {
        trim(own, is_text);
        columns = is_text ? 0 : number_columns(features, type->width);
    }
    size_t label_bytes = unit->labels != NULL ? own->count * sizeof *unit->labels : 0;
    features->labels = g_memdup2(unit->labels, label_bytes);
    features->examples =
        (struct fps_examples){unit->records,    (uint32_t)own->count - unit->records,
                              columns,          features->columns,
                              features->labels, own->starts,
                              own->indices,     own->values,
                              .scale = 1,       .text = own->text};
    features->size_bytes = sizeof *features + label_bytes +
                           sizeof(uint32_t) * (columns + (dense ? 0 : own->count)) +
                           own->used * (is_text ? 1
                                        : dense ? 4
                                                : 8);
    return features;
}
