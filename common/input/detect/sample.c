#include "common/input/detect/sample.h"

enum {
    MIN_COUNTED_RECORDS = 3
};

void fps_record_sample_take(fps_record_sample *sample, const struct fps_dialect *dialect,
                            const struct fps_text_block *text, size_t max)
{
    *sample = (fps_record_sample){0};
    fps_tokenizer *tokenizer = &sample->tokenizer;
    fps_tokenizer_start(tokenizer, dialect, text);
    while (sample->records.count < max && fps_tokenizer_next(tokenizer)) {
        if (sample->records.count == 0)
            sample->top_comment_count = tokenizer->comment_count;
        struct fps_record *copy = fps_list_add(sample->records);
        *copy = tokenizer->record;
        copy->fields = g_memdup2(copy->fields, copy->count * sizeof *copy->fields);
    }
}

void fps_record_sample_clear(fps_record_sample *sample)
{
    FPS_EACH (record, sample->records)
        g_free(record->fields);
    fps_list_clear(sample->records);
    fps_tokenizer_clear(&sample->tokenizer);
}

struct fps_usual_width fps_record_sample_width(const fps_record_sample *sample, size_t first)
{
    const struct fps_record *records = sample->records.at;
    struct fps_usual_width usual = {0};
    for (size_t i = first; i + usual.records <= sample->records.count && i < sample->records.count;
         i++) {
        struct fps_usual_width own = {.written = records[i].written};
        for (size_t j = i; j < sample->records.count; j++) {
            if (records[j].written == own.written && records[j].error == NULL) {
                own.records++;
                own.filled = MAX(own.filled, records[j].count);
            }
        }
        if (own.records > usual.records ||
            (own.records == usual.records && own.written > usual.written))
            usual = own;
    }
    return usual;
}

static guint hash_field(const void *field)
{
    return (guint)fps_field_hash(*(const struct fps_field *)field);
}

static gboolean are_equal(const void *a, const void *b)
{
    return fps_field_equal(*(const struct fps_field *)a, *(const struct fps_field *)b);
}

GHashTable *fps_record_sample_values(const fps_record_sample *sample, size_t first, size_t column)
{
    GHashTable *values = g_hash_table_new(hash_field, are_equal);
    for (size_t row = first; row < sample->records.count; row++) {
        if (fps_record_sample_field(sample, row, column).size == 0)
            continue;
        struct fps_field *field = &sample->records.at[row].fields[column];
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(values, field));
        g_hash_table_insert(values, field, GSIZE_TO_POINTER(count + 1));
    }
    return values;
}

size_t fps_record_sample_distinct(const fps_record_sample *sample, size_t first, size_t column)
{
    g_autoptr(GHashTable) values = fps_record_sample_values(sample, first, column);
    return g_hash_table_size(values);
}

bool fps_record_sample_is_counter(const fps_record_sample *sample, size_t column)
{
    double start = 0, number = 0;
    for (size_t row = 0; row < sample->records.count; row++) {
        if (!fps_field_real(fps_record_sample_field(sample, row, column), '.', &number))
            return false;
        start = row == 0 && number == 1 ? 1 : start;
        if (number != start + (double)row)
            return false;
    }
    return sample->records.count >= MIN_COUNTED_RECORDS;
}

double fps_record_sample_overlap(const fps_record_sample *sample, size_t one, size_t other)
{
    g_autoptr(GHashTable) ours = fps_record_sample_values(sample, 0, one);
    g_autoptr(GHashTable) theirs = fps_record_sample_values(sample, 0, other);
    GHashTableIter each;
    g_hash_table_iter_init(&each, ours);
    double shared = 0;
    for (void *value = NULL; g_hash_table_iter_next(&each, &value, NULL);)
        shared += g_hash_table_contains(theirs, value);
    return shared / MAX(g_hash_table_size(ours) + g_hash_table_size(theirs) - shared, 1);
}
