#include "apps/learn/tabular/build.h"

#include "apps/learn/tabular/encoding/shift.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_CELLS_PER_ENTRY = 4 /* a unit with more cells than this for each entry is sparse */
};

typedef struct builder {
    const fps_tabular_schema *schema;
    struct fps_mapped_span spans[2];
    size_t counts[2], entries;
    bool ones, bytes;    /* whether every value is 1; whether each is an integer from 0 to 255 */
    uint64_t *seen;      /* a bit for each feature */
    uint32_t *column_of; /* by feature; only the pages of those that occur are touched */
    uint32_t columns, *features;
    float *factors; /* by column */
    double *labels;
    uint32_t *starts, *indices;
    void *values;
} builder;

static void clear_builder(builder *b)
{
    void *owned[] = {b->seen,   b->column_of, b->features, b->factors,
                     b->labels, b->starts,    b->indices,  b->values};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(builder, clear_builder)

static void scan_record(builder *b, const struct fps_mapped_span *span,
                        const struct fps_labelled_record *record, bool is_first)
{
    if (record->form == FPS_LABELLED_BYTES && !is_first) {
        b->entries += record->count;
        return;
    }
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(span->mapping, record, entry);
        float value = (float)fps_labelled_value(record, entry);
        if (feature == FPS_NO_FEATURE)
            continue;
        b->seen[feature / 64] |= UINT64_C(1) << feature % 64;
        b->entries++;
        b->ones &= value == 1 && !fps_labelled_is_dense(record);
        b->bytes = b->bytes && fps_is_byte(value);
    }
}

static void number_columns(builder *b, size_t words)
{
    const fps_tabular_schema *schema = b->schema;
    for (size_t word = 0; word < words; word++)
        b->columns += (uint32_t)__builtin_popcountll(b->seen[word]);
    b->features = g_new(uint32_t, b->columns + 1);
    b->factors = g_new(float, b->columns + 1);
    for (size_t word = 0, column = 0; word < words; word++) {
        for (uint64_t bits = b->seen[word]; bits != 0; bits &= bits - 1, column++) {
            uint32_t feature = b->features[column] =
                (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);
            b->column_of[feature] = (uint32_t)column;
            b->factors[column] = fps_schema_factor(schema, feature);
            b->ones &= b->factors[column] == 1;
            b->bytes &= b->factors[column] == b->factors[0];
        }
    }
}

static void scan_records(builder *b)
{
    size_t words = b->schema->features / 64 + 1;
    b->seen = g_new0(uint64_t, words);
    b->column_of = g_new(uint32_t, b->schema->features + 1);
    for (size_t s = 0; s < 2; s++)
        FPS_EACH_LABELLED (record, b->spans[s].records)
            scan_record(b, &b->spans[s], record, b->counts[s]++ == 0);
    number_columns(b, words);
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
        uint32_t column = b->column_of[feature];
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
        columns[count] = b->column_of[feature];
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
    size_t count = b.counts[0] + b.counts[1], cells = count * b.columns;
    bool dense = cells > 0 && cells <= MAX_CELLS_PER_ENTRY * b.entries;
    if (MAX(b.entries, count) >= UINT32_MAX) {
        fps_set_error(error, FPS_INVALID, "a unit can have at most %u values", UINT32_MAX - 1);
        return NULL;
    }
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
