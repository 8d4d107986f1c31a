#include "apps/learn/pipeline/batch.h"

#include "apps/learn/vectors.h"
#include "apps/lib/aligned.h"
#include "common/os/memory/hugepage.h"

const char *const fps_record_kind_names[] = {"text", "tokens", "a table", "images", "vectors"};

void fps_batch_clear(fps_batch *batch)
{
    g_free(batch->starts);
    g_free(batch->indices);
    fps_aligned_free(batch->values);
    g_free(batch->text);
    *batch = (fps_batch){0};
}

void fps_batch_reset(fps_batch *batch)
{
    batch->count = batch->used = 0;
}

static void *grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (needed < *capacity)
        return items;
    *capacity = MAX(needed + 1, 2 * *capacity);
    return g_realloc_n(items, *capacity, item_bytes);
}

static void grow_values(fps_batch *batch, size_t needed)
{
    if (needed <= batch->values_capacity && batch->values != NULL)
        return;
    batch->values_capacity = MAX(MAX(needed, 2 * batch->values_capacity), 1);
    float *values = fps_aligned_alloc(batch->values_capacity, sizeof *values);
    fps_prefer_huge_pages(values, needed * sizeof *values);
    if (batch->values != NULL)
        memcpy(values, batch->values, batch->used * sizeof *values);
    fps_aligned_free(batch->values);
    batch->values = values;
}

float *fps_batch_add_dense(fps_batch *batch, size_t count, size_t width)
{
    grow_values(batch, batch->used + count * width);
    batch->count += count;
    batch->used += count * width;
    return batch->values + batch->used - count * width;
}

void fps_batch_reserve(fps_batch *batch, size_t entries)
{
    batch->indices = grow(batch->indices, &batch->indices_capacity, batch->used + entries,
                          sizeof *batch->indices);
    grow_values(batch, batch->used + entries);
}

void fps_batch_put_text(fps_batch *batch, const char *text, size_t size_bytes)
{
    batch->text = grow(batch->text, &batch->text_capacity, batch->used + size_bytes, 1);
    memcpy(batch->text + batch->used, text, size_bytes);
    batch->used += size_bytes;
}

/* Offsets saturate at UINT32_MAX. The caller detects that from `used`. */
void fps_batch_end_record(fps_batch *batch)
{
    batch->starts =
        grow(batch->starts, &batch->starts_capacity, batch->count + 1, sizeof *batch->starts);
    batch->starts[0] = 0;
    batch->starts[++batch->count] = (uint32_t)MIN(batch->used, UINT32_MAX);
}

static void append_dense(fps_batch *to, const fps_batch *from, const struct fps_record_type *type)
{
    size_t width = type->width, size_bytes = from->count * width * sizeof(float);
    float *rows = fps_batch_add_dense(to, from->count, width);
    if (!type->sparse) {
        memcpy(rows, from->values, size_bytes);
        return;
    }
    memset(rows, 0, size_bytes);
    for (size_t r = 0; r < from->count; r++)
        for (size_t i = from->starts[r]; i < from->starts[r + 1]; i++)
            rows[r * width + from->indices[i]] = from->values[i];
}

static void append_sparse(fps_batch *to, const fps_batch *from, const struct fps_record_type *type,
                          size_t r)
{
    size_t first = type->sparse ? from->starts[r] : r * type->width;
    size_t count = type->sparse ? from->starts[r + 1] - first : type->width;
    fps_batch_reserve(to, count);
    for (size_t i = 0; i < count; i++)
        if (from->values[first + i] != 0)
            fps_batch_put(to, type->sparse ? from->indices[first + i] : (uint32_t)i,
                          from->values[first + i]);
}

void fps_batch_append(fps_batch *to, bool sparse, const fps_batch *from,
                      const struct fps_record_type *type)
{
    if (!sparse && !fps_record_type_is_text(type)) {
        append_dense(to, from, type);
        return;
    }
    for (size_t r = 0; r < from->count; r++) {
        if (fps_record_type_is_text(type))
            fps_batch_put_text(to, from->text + from->starts[r],
                               from->starts[r + 1] - from->starts[r]);
        else
            append_sparse(to, from, type, r);
        fps_batch_end_record(to);
    }
}

static void unpack_record(const struct fps_examples *from, const struct fps_record_type *type,
                          size_t r, fps_batch *to)
{
    size_t first = from->starts != NULL ? from->starts[r] : r * from->columns;
    size_t count = from->starts != NULL ? from->starts[r + 1] - first : from->columns;
    float *row = type->sparse ? NULL
                              : memset(fps_batch_add_dense(to, 1, type->width), 0,
                                       type->width * sizeof(float));
    if (type->sparse)
        fps_batch_reserve(to, count);
    for (size_t i = first; i < first + count; i++) {
        uint32_t feature = from->features[from->starts != NULL ? from->indices[i] : i - first];
        float value = from->bytes != NULL ? (float)from->bytes[i] * from->scale
                                          : fps_entry_value(from->values, i);
        if (feature == FPS_NO_FEATURE || value == 0)
            continue;
        if (row != NULL)
            row[feature] = value;
        else
            fps_batch_put(to, feature, value);
    }
    if (type->sparse)
        fps_batch_end_record(to);
}

static bool has_all_in_order(const struct fps_examples *examples, uint64_t width)
{
    for (uint32_t column = 0; column < examples->columns; column++)
        if (examples->features[column] != column)
            return false;
    return examples->starts == NULL && examples->columns == width;
}

fps_batch fps_batch_unpack(const struct fps_examples *examples, const struct fps_record_type *type,
                           size_t first, size_t count, fps_batch *scratch)
{
    if (fps_record_type_is_text(type))
        return (fps_batch){count, (uint32_t *)examples->starts + first,
                           .text = (char *)examples->text};
    fps_batch_reset(scratch);
    if (type->sparse || !has_all_in_order(examples, type->width)) {
        for (size_t r = first; r < first + count; r++)
            unpack_record(examples, type, r, scratch);
        return *scratch;
    }
    float *values =
        examples->values != NULL ? (float *)examples->values + first * type->width : NULL;
    if (values != NULL && (uintptr_t)values % 64 == 0)
        return (fps_batch){count, .values = values};
    fps_dense_values(examples, first * type->width, count * type->width,
                     fps_batch_add_dense(scratch, count, type->width));
    return *scratch;
}
