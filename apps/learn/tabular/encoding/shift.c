#include "apps/learn/tabular/encoding/shift.h"

#include <math.h>

enum {
    INITIAL_ENTRIES = 64,
    MAX_SLOTS = 1 << 20, /* with more features, a search costs less than a table for each unit */
};

/* The entries of the record that is being written. */
typedef struct shifter {
    const fps_tabular_schema *schema;
    FPS_LIST(struct fps_feature_code) centred;
    uint32_t *slots; /* by feature: its position in `centred`, from 1; or NULL */
    bool *is_put;    /* by that position */
    size_t count, capacity;
    uint32_t *keys;
    double *values;
} shifter;

static void clear_shifter(shifter *s)
{
    fps_list_clear(s->centred);
    g_free(s->slots);
    g_free(s->is_put);
    g_free(s->keys);
    g_free(s->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(shifter, clear_shifter)

static shifter new_shifter(const fps_tabular_schema *schema)
{
    shifter s = {schema, .capacity = INITIAL_ENTRIES, .keys = g_new(uint32_t, INITIAL_ENTRIES),
                 .values = g_new(double, INITIAL_ENTRIES)};
    FPS_EACH (code, schema->encoding.codes)
        if (code->offset != 0)
            *fps_list_add(s.centred) = *code;
    if (schema->features <= MAX_SLOTS)
        s.slots = g_new0(uint32_t, schema->features + 1);
    for (uint32_t i = 0; s.slots != NULL && i < s.centred.count; i++)
        s.slots[s.centred.at[i].feature] = i + 1;
    s.is_put = g_new0(bool, s.centred.count + 1);
    return s;
}

/* A feature's position in `centred`, from 1, or 0 if it has no offset. */
static inline size_t slot_of(const shifter *s, uint32_t feature)
{
    if (s->slots != NULL)
        return s->slots[feature];
    size_t at = 0;
    for (size_t count = s->centred.count; count > 1; count -= count / 2)
        if (s->centred.at[at + count / 2].feature <= feature)
            at += count / 2;
    return s->centred.count > 0 && s->centred.at[at].feature == feature ? at + 1 : 0;
}

static inline void put(shifter *s, uint32_t feature, double value)
{
    if (feature == FPS_NO_FEATURE || s->count == s->schema->features)
        return;
    if (s->count == s->capacity) {
        s->capacity *= 2;
        s->keys = g_renew(uint32_t, s->keys, s->capacity);
        s->values = g_renew(double, s->values, s->capacity);
    }
    s->is_put[slot_of(s, feature)] = true;
    s->keys[s->count] = feature;
    s->values[s->count++] = value;
}

static double value_of(const shifter *s, uint32_t feature)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->keys[i] == feature)
            return s->values[i];
    return 0;
}

/* Adds `sign` times the offsets to the entries, also to the zeros that were left out. Returns what
 * the label gains. */
static double add_offsets(shifter *s, double sign)
{
    const struct fps_input_encoding *encoding = &s->schema->encoding;
    if (fps_encoding_has_pivot(encoding))
        sign *= value_of(s, encoding->pivot) / fps_encoding_code(encoding, encoding->pivot).mean;
    for (size_t i = 0; i < s->centred.count; i++)
        if (!s->is_put[i + 1])
            put(s, s->centred.at[i].feature, 0);
    memset(s->is_put, 0, s->centred.count + 1);
    for (size_t i = 0; s->centred.at != NULL && i < s->count; i++) {
        size_t slot = slot_of(s, s->keys[i]);
        if (slot != 0)
            s->values[i] += sign * s->centred.at[slot - 1].offset;
    }
    return sign * encoding->label_offset;
}

static void append_record(shifter *s, struct fps_labelled_record *head, GString *records)
{
    head->count = (uint32_t)s->count;
    head->form = FPS_LABELLED_DOUBLES;
    head->id_bytes = 0;
    size_t at = records->len;
    struct fps_labelled_record *record =
        (void *)(g_string_set_size(records, at + fps_labelled_bytes(head))->str + at);
    *record = *head;
    memcpy(record->keys, s->keys, s->count * sizeof *s->keys);
    memcpy(record->keys + s->count, s->values, s->count * sizeof *s->values);
    s->count = 0;
}

static void shift_record(shifter *s, const fps_mapping *mapping,
                         const struct fps_labelled_record *record, GString *records)
{
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t gap = mapping->gaps != NULL ? mapping->gaps[record->keys[entry]] : FPS_NO_FEATURE;
        if (gap != FPS_NO_FEATURE && fps_encoding_code(&s->schema->encoding, gap).mean != 0)
            put(s, gap, fps_encoding_code(&s->schema->encoding, gap).mean);
        put(s, fps_mapping_feature(mapping, record, entry), fps_labelled_value(record, entry));
    }
    struct fps_labelled_record head = *record;
    double change = add_offsets(s, -1);
    if (change != 0)
        head.target += change;
    append_record(s, &head, records);
}

static bool has_offsets(const struct fps_input_encoding *encoding)
{
    FPS_EACH (code, encoding->codes)
        if (code->offset != 0)
            return true;
    return encoding->label_offset != 0;
}

struct fps_mapped_span fps_shift_span(const fps_tabular_schema *schema, struct fps_mapped_span span,
                                      fps_shifted_span *shifted)
{
    if (span.records.size_bytes == 0 ||
        (span.mapping->gaps == NULL && !has_offsets(&schema->encoding)))
        return span;
    g_auto(shifter) s = new_shifter(schema);
    *shifted = (fps_shifted_span){g_string_sized_new(span.records.size_bytes / 2 * 3),
                                  {.classes = span.mapping->classes}};
    FPS_EACH_LABELLED (record, span.records)
        shift_record(&s, span.mapping, record, shifted->records);
    return (struct fps_mapped_span){{shifted->records->str, shifted->records->len},
                                    &shifted->mapping};
}

void fps_shifted_span_clear(fps_shifted_span *shifted)
{
    if (shifted->records != NULL)
        g_string_free(shifted->records, TRUE);
}

static void put_decoded(shifter *s, const struct fps_examples *e, size_t record)
{
    size_t first = e->starts != NULL ? e->starts[record] : record * e->columns;
    size_t end = e->starts != NULL ? e->starts[record + 1] : first + e->columns;
    for (size_t i = first; i < end; i++) {
        uint32_t feature = e->features[e->starts != NULL ? e->indices[i] : i - first];
        double value = e->bytes != NULL    ? e->bytes[i] * (double)e->scale
                       : e->values != NULL ? e->values[i]
                                           : 1;
        if (feature != FPS_NO_FEATURE && value != 0)
            put(s, feature, value / fps_schema_factor(s->schema, feature));
    }
}

/* Removes zeros, and the means that stand for missing values. `is_missing` is by feature, and is
 * all false before and after. It is NULL for numbered features, which are never missing. */
static void remove_filled(shifter *s, bool *is_missing)
{
    for (size_t i = 0; is_missing != NULL && i < s->count; i++)
        if (s->keys[i] > 0 && fps_tabular_feature_is_missing_flag(s->schema, s->keys[i]))
            is_missing[s->keys[i] - 1] = true;
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++) {
        s->keys[kept] = s->keys[i];
        s->values[kept] = s->values[i];
        kept += s->values[i] != 0 && (is_missing == NULL || !is_missing[s->keys[i]]);
    }
    s->count = kept;
    for (size_t i = 0; is_missing != NULL && i < s->count; i++)
        is_missing[MAX(s->keys[i], 1) - 1] = false;
}

GString *fps_unit_decode(const fps_tabular_schema *schema, const struct fps_examples *examples)
{
    g_auto(shifter) s = new_shifter(schema);
    g_autofree bool *is_missing =
        fps_schema_has_columns(schema) ? g_new0(bool, schema->features + 1) : NULL;
    GString *records = g_string_new(NULL);
    uint64_t classes = fps_tabular_class_count(schema);
    for (size_t r = 0; r < (size_t)examples->records + examples->held_out; r++) {
        put_decoded(&s, examples, r);
        struct fps_labelled_record head = {.target = examples->labels[r] + add_offsets(&s, 1)};
        if (classes > 0)
            head.class =
                (uint32_t)(examples->labels[r] >= 0 ? examples->labels[r] : (double)classes);
        remove_filled(&s, is_missing);
        append_record(&s, &head, records);
    }
    return records;
}
