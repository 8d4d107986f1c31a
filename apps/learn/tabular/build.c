#include "apps/learn/tabular/build.h"

#include "apps/learn/tabular/encoding/shift.h"
#include "apps/lib/renumber.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_CELLS_PER_ENTRY = 4 /* a unit with more cells than this for each entry is sparse */
};

typedef struct builder {
    const fps_tabular_schema *schema;
    struct fps_mapped_span spans[2];
    size_t counts[2], entries;
    bool ones, bytes; /* whether every value is 1; whether each is an integer from 0 to 255 */
    /* The feature, and later the column, of each entry of the records that are not dense. */
    uint32_t *numbers;
    size_t number_count, next_number;
    uint32_t dense_width; /* 0 unless a record is dense, and so has every feature */
    uint32_t columns, *features;
    float *factors; /* by column */
    double *labels;
    uint32_t *starts, *indices;
    void *values;
} builder;

static void clear_builder(builder *b)
{
    void *owned[] = {b->numbers, b->features, b->factors, b->labels,
                     b->starts,  b->indices,  b->values};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(builder, clear_builder)

static void scan_record(builder *b, const struct fps_mapped_span *span,
                        const struct fps_labelled_record *record, bool is_first)
{
    if (fps_labelled_is_dense(record))
        b->dense_width = record->count;
    if (record->form == FPS_LABELLED_BYTES && !is_first) {
        b->entries += record->count;
        return;
    }
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(span->mapping, record, entry);
        float value = (float)fps_labelled_value(record, entry);
        if (feature == FPS_NO_FEATURE)
            continue;
        if (!fps_labelled_is_dense(record))
            b->numbers[b->number_count++] = feature;
        b->entries++;
        b->ones &= value == 1 && !fps_labelled_is_dense(record);
        b->bytes = b->bytes && fps_is_byte(value);
    }
}

static void scan_records(builder *b)
{
    /* Each entry of a record that is not dense holds a key. */
    size_t max_keys =
        (b->spans[0].records.size_bytes + b->spans[1].records.size_bytes) / sizeof(uint32_t);
    b->numbers = g_new(uint32_t, max_keys + 1);
    for (size_t s = 0; s < 2; s++)
        FPS_EACH_LABELLED (record, b->spans[s].records)
            scan_record(b, &b->spans[s], record, b->counts[s]++ == 0);
}

static void number_columns(builder *b)
{
    b->numbers = g_renew(uint32_t, b->numbers, b->number_count + b->dense_width + 1);
    for (uint32_t feature = 0; feature < b->dense_width; feature++)
        b->numbers[b->number_count++] = feature;
    b->features = fps_renumber(b->numbers, b->number_count, b->schema->features, &b->columns);
    b->factors = g_new(float, (size_t)b->columns + 1);
    for (size_t column = 0; column < b->columns; column++) {
        b->factors[column] = fps_schema_factor(b->schema, b->features[column]);
        b->ones &= b->factors[column] == 1;
        b->bytes &= b->factors[column] == b->factors[0];
    }
}

/* Call for each entry that has a feature, in the order of the scan. */
static uint32_t next_column(builder *b, const struct fps_labelled_record *record, uint32_t feature)
{
    return fps_labelled_is_dense(record) ? feature : b->numbers[b->next_number++];
}

static void fill_dense(builder *b, const struct fps_mapped_span *span,
                       const struct fps_labelled_record *record, size_t index)
{
    size_t offset = index * b->columns;
    if (record->form == FPS_LABELLED_BYTES && b->bytes) {
        memcpy((uint8_t *)b->values + offset, record->keys, record->count);
        return;
    }
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(span->mapping, record, entry);
        if (feature == FPS_NO_FEATURE)
            continue;
        uint32_t column = next_column(b, record, feature);
        if (b->bytes)
            ((uint8_t *)b->values)[offset + column] = (uint8_t)fps_labelled_value(record, entry);
        else
            ((float *)b->values)[offset + column] =
                (float)fps_labelled_value(record, entry) * b->factors[column];
    }
}

struct entry {
    uint32_t column;
    float value;
};

static int by_column(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->column > b->column) - (a->column < b->column);
}

static void sort_entries(uint32_t *columns, float *values, size_t count)
{
    g_autofree struct entry *entries = g_new(struct entry, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct entry){columns[i], values != NULL ? values[i] : 1};
    qsort(entries, count, sizeof *entries, by_column);
    for (size_t i = 0; i < count; i++) {
        columns[i] = entries[i].column;
        if (values != NULL)
            values[i] = entries[i].value;
    }
}

static void fill_sparse(builder *b, const struct fps_mapped_span *span,
                        const struct fps_labelled_record *record, size_t index)
{
    uint32_t start = b->starts[index], count = 0, *columns = b->indices + start;
    float *values = b->ones ? NULL : (float *)b->values + start;
    bool sorted = true;
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(span->mapping, record, entry);
        if (feature == FPS_NO_FEATURE)
            continue;
        columns[count] = next_column(b, record, feature);
        sorted &= count == 0 || columns[count] > columns[count - 1];
        if (values != NULL)
            values[count] = (float)fps_labelled_value(record, entry) * b->factors[columns[count]];
        count++;
    }
    if (!sorted)
        sort_entries(columns, values, count);
    b->starts[index + 1] = start + count;
}

static void fill(builder *b, bool dense)
{
    size_t index = 0;
    for (const struct fps_mapped_span *span = b->spans; span < b->spans + 2; span++) {
        FPS_EACH_LABELLED (record, span->records) {
            const double *classes = span->mapping->classes;
            b->labels[index] = classes != NULL ? classes[record->class] : record->target;
            (dense ? fill_dense : fill_sparse)(b, span, record, index++);
        }
    }
}

static GBytes *build_text(const struct fps_mapped_span spans[2], double label_offset,
                          GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) starts = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(double));
    uint32_t counts[2] = {0};
    g_array_set_size(starts, 1);
    for (size_t s = 0; s < 2; s++) {
        FPS_EACH_LABELLED (record, spans[s].records) {
            const double *classes = spans[s].mapping->classes;
            g_string_append_len(text, (const char *)record->keys, record->count);
            g_array_append_vals(starts, &(uint32_t){(uint32_t)text->len}, 1);
            double label = classes != NULL ? classes[record->class] : record->target - label_offset;
            g_array_append_val(labels, label);
            counts[s]++;
        }
    }
    if (text->len < UINT32_MAX)
        return fps_examples_pack(
            &(struct fps_examples){counts[0], counts[1], .labels = (void *)labels->data,
                                   .starts = (void *)starts->data, .text = text->str});
    fps_set_error(error, FPS_INVALID, "a unit can have at most 4 GiB of text; raise units");
    return NULL;
}

GBytes *fps_unit_build(const fps_tabular_schema *schema, struct fps_mapped_span training,
                       struct fps_mapped_span held_out, GError **error)
{
    if (schema->is_text)
        return build_text((struct fps_mapped_span[]){training, held_out},
                          schema->encoding.label_offset, error);
    g_auto(fps_shifted_span) shifted_training = {0};
    g_auto(fps_shifted_span) shifted_held_out = {0};
    g_auto(builder) b = {schema,
                         {fps_shift_span(schema, training, &shifted_training),
                          fps_shift_span(schema, held_out, &shifted_held_out)},
                         .ones = true,
                         .bytes = true};
    scan_records(&b);
    size_t count = b.counts[0] + b.counts[1];
    if (MAX(b.entries, count) >= UINT32_MAX) {
        fps_set_error(error, FPS_INVALID, "a unit can have at most %u values", UINT32_MAX - 1);
        return NULL;
    }
    number_columns(&b);
    size_t cells = count * b.columns;
    bool dense = cells > 0 && cells <= MAX_CELLS_PER_ENTRY * b.entries;
    b.bytes &= dense;
    b.labels = g_new(double, count + 1);
    if (dense) {
        b.values = g_malloc0_n(cells, b.bytes ? 1 : sizeof(float));
    } else {
        b.starts = g_new0(uint32_t, count + 1);
        b.indices = g_new(uint32_t, b.entries + 1);
        b.values = b.ones ? NULL : g_new(float, b.entries + 1);
    }
    fill(&b, dense);
    return fps_examples_pack(
        &(struct fps_examples){(uint32_t)b.counts[0], (uint32_t)b.counts[1], b.columns, b.features,
                               b.labels, b.starts, b.indices, b.bytes ? NULL : b.values,
                               b.bytes ? b.values : NULL, .scale = b.bytes ? b.factors[0] : 1});
}
