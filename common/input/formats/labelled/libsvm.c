/* The format `libsvm`: a label, and then INDEX:VALUE for each feature that is not zero. */
#include "common/input/formats/labelled/record_writer.h"

#include <inttypes.h>
#include <stdlib.h>

static bool fail_pair(const struct fps_record *record, size_t column, const char *cause,
                      GError **error)
{
    return fps_fail(error, FPS_INVALID, "\"%s\" %s (field %zu)",
                    fps_field_excerpt(record->fields[column]).text, cause, column + 1);
}

static bool has_colon(struct fps_field field)
{
    return memchr(field.text, ':', field.size) != NULL;
}

static bool is_query(struct fps_field field)
{
    return field.size > 4 && memcmp(field.text, "qid:", 4) == 0;
}

/* Most indices fit in a 64-bit word, with their colon. */
static inline const char *read_index(struct fps_field field, uint64_t *index)
{
    uint64_t word = fps_load64(field.text), stops = fps_word_non_digits(word);
    size_t digits = stops != 0 ? (size_t)__builtin_ctzll(stops) / 8 : 0;
    if (digits == 0 || digits >= field.size)
        return fps_read_count(field.text, field.text + field.size, index);
    *index = fps_word_value(word, digits);
    return field.text + digits;
}

/* Returns what is wrong with the field, or NULL. */
static const char *read_pair(struct fps_field field, double max, uint64_t *index, double *value)
{
    const char *end = field.text + field.size, *colon = read_index(field, index);
    if (colon == NULL || colon == end || *colon != ':')
        return has_colon(field) ? "has an index that is not a whole number from 0"
                                : "is not INDEX:VALUE; for a table, set input.format to \"csv\"";
    *value = 1;
    if (end - colon == 2 && colon[1] == '1')
        return NULL;
    if (!fps_field_real((struct fps_field){colon + 1, (size_t)(end - colon - 1)}, '.', value))
        return "has a value that is not a number";
    return fabs(*value) <= max ? NULL : "has a value that is too large";
}

static int by_index(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool check_distinct(const fps_record_writer *writer, GError **error)
{
    if (writer->count < 2)
        return true;
    g_autofree uint64_t *sorted = g_memdup2(writer->indices, writer->count * sizeof *sorted);
    qsort(sorted, writer->count, sizeof *sorted, by_index);
    for (size_t i = 1; i < writer->count; i++)
        if (sorted[i] == sorted[i - 1])
            return fps_fail(error, FPS_INVALID, "the index %" PRIu64 " is there twice", sorted[i]);
    return true;
}

static bool take_pairs(fps_record_writer *writer, const struct fps_record *record, size_t first,
                       GError **error)
{
    bool ascending = true;
    uint64_t min = 0;
    const char *comment = NULL;
    for (size_t column = first; column < record->count && comment == NULL; column++) {
        uint64_t index = 0;
        double value = 0;
        struct fps_field pair = record->fields[column];
        const char *cause = read_pair(pair, writer->parent->max_value, &index, &value);
        if (cause != NULL && (comment = memchr(pair.text, '#', pair.size)) != NULL) {
            pair.size = (size_t)(comment - pair.text);
            cause = read_pair(pair, writer->parent->max_value, &index, &value);
        }
        if (cause != NULL && (is_query(pair) || comment == pair.text))
            continue;
        if (cause != NULL)
            return fail_pair(record, column, cause, error);
        ascending &= index >= min && index < UINT64_MAX;
        min = index + 1;
        fps_record_writer_put(writer, index, value);
    }
    return ascending || check_distinct(writer, error);
}

static bool check_label(const struct fps_record *record, GError **error)
{
    struct fps_field label = record->fields[0];
    if (memchr(label.text, ',', label.size) == NULL && memchr(label.text, ';', label.size) == NULL)
        return true;
    return fail_pair(record, 0,
                     record->count > 1 && has_colon(record->fields[1])
                         ? "is a list of labels, but a record can have only one"
                         : "is not a label; for a table, set input.format to \"csv\"",
                     error);
}

static bool on_record(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error)
{
    fps_record_writer *writer = state;
    bool labelled = !has_colon(record->fields[0]);
    if (!labelled && writer->parent->request->labelling != FPS_LABELS_IGNORED)
        return fail_pair(record, 0, "stands where the label should", error);
    fps_record_writer_begin(writer, record->count);
    if ((labelled && !check_label(record, error)) || !take_pairs(writer, record, labelled, error) ||
        !fps_record_writer_set_label(writer, (struct fps_cell){record, 0, "label", NULL}, layout,
                                     error))
        return false;
    fps_record_writer_add(writer, record->line);
    return true;
}

static bool read_file(struct fps_labelled_reader *ctx, GError **error)
{
    fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
    struct fps_layout layout = fps_numbers_layout(ctx->input);
    struct fps_text_block head = {0};
    bool whole = false;
    if (lines == NULL || !fps_lines_peek(lines, &head, &whole, error))
        return false;
    layout.start = head.start;
    struct fps_record_handler handler = {on_record, fps_record_writer_end_block, ctx->writers};
    uint64_t count = 0;
    return fps_reader_read_rest(ctx->reader, &layout, &handler, &count, error);
}

bool fps_libsvm_read(struct fps_labelled_reader *ctx, GError **error)
{
    for (; ctx->file < fps_source_file_count(ctx->request->source); ctx->file++)
        if (!read_file(ctx, error))
            return false;
    return fps_reader_finish(ctx->reader, error);
}
