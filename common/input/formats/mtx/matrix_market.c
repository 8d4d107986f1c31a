#include "common/input/formats/mtx/matrix_market.h"

#include <inttypes.h>

#define BANNER "%%MatrixMarket matrix coordinate real general"

static const char *const comments[] = {"%", "#", NULL};

static bool field_is(const struct fps_record *record, size_t column, const char *word)
{
    struct fps_field field = fps_record_field(record, column);
    return field.size == strlen(word) && g_ascii_strncasecmp(field.text, word, field.size) == 0;
}

static bool fail_unexpected_word(const struct fps_mtx_file *matrix, const struct fps_record *banner,
                                 size_t column, const char *expected, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": expected %s, not \"%s\"", matrix->name,
                    banner->line, expected,
                    fps_field_excerpt(fps_record_field(banner, column)).text);
}

static bool read_banner(struct fps_mtx_file *matrix, const struct fps_text_block *head,
                        GError **error)
{
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer,
                        &(struct fps_dialect){" ", .comments = (const char *const[]){NULL}}, head);
    if (!fps_tokenizer_next(&tokenizer))
        return fps_fail(error, FPS_INVALID, "%s: no records", matrix->name);
    const struct fps_record *banner = &tokenizer.record;
    if (!field_is(banner, 0, "%%MatrixMarket") && !field_is(banner, 0, "%MatrixMarket"))
        return fail_unexpected_word(matrix, banner, 0, "a first line such as \"" BANNER "\"",
                                    error);
    if (!field_is(banner, 1, "matrix"))
        return fail_unexpected_word(matrix, banner, 1, "\"matrix\"", error);
    if (!field_is(banner, 2, "coordinate"))
        return fail_unexpected_word(matrix, banner, 2, "a sparse matrix (\"coordinate\")", error);
    matrix->pattern = field_is(banner, 3, "pattern");
    if (!matrix->pattern && !field_is(banner, 3, "real") && !field_is(banner, 3, "double") &&
        !field_is(banner, 3, "integer"))
        return fail_unexpected_word(matrix, banner, 3, "\"pattern\", \"real\" or \"integer\"",
                                    error);
    matrix->symmetric = field_is(banner, 4, "symmetric");
    return matrix->symmetric || field_is(banner, 4, "general") ||
           fail_unexpected_word(matrix, banner, 4, "\"general\" or \"symmetric\"", error);
}

static bool read_size(struct fps_mtx_file *matrix, const struct fps_record *record, GError **error)
{
    return (record->count == 3 && fps_field_count(record->fields[0], &matrix->sizes[0]) &&
            fps_field_count(record->fields[1], &matrix->sizes[1]) &&
            fps_field_count(record->fields[2], &matrix->entries)) ||
           fps_fail(error, FPS_INVALID, "\"%s\" is not the counts of rows, columns and entries",
                    fps_record_excerpt(record).text);
}

/* Reads up to the first entry, which layout->start then points at. */
static bool read_preamble(struct fps_mtx_file *matrix, fps_lines *lines, struct fps_layout *layout,
                          GError **error)
{
    for (bool whole = false; !whole;) {
        struct fps_text_block head;
        if (!fps_lines_peek(lines, &head, &whole, error))
            return false;
        if ((head.end > head.start || whole) && !read_banner(matrix, &head, error))
            return false;
        g_auto(fps_tokenizer) tokenizer;
        fps_tokenizer_start(&tokenizer, &layout->dialect, &head);
        if (fps_tokenizer_next(&tokenizer)) {
            layout->start = tokenizer.at;
            matrix->size_line = tokenizer.record.line;
            return read_size(matrix, &tokenizer.record, error) ||
                   fps_fail_within(error, "%s:%" PRIu64 ": ", matrix->name, matrix->size_line);
        }
    }
    return fps_fail(error, FPS_INVALID, "%s: the counts of rows, columns and entries are missing",
                    matrix->name);
}

bool fps_mtx_file_check_square(const struct fps_mtx_file *matrix, const char *who, GError **error)
{
    return matrix->sizes[0] == matrix->sizes[1] ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": %s needs a square matrix, not %" PRIu64 " by %" PRIu64,
                    matrix->name, matrix->size_line, who, matrix->sizes[0], matrix->sizes[1]);
}

bool fps_mtx_file_open(struct fps_mtx_file *matrix, const fps_source *source, fps_reader *reader,
                       size_t file, GError **error)
{
    static const char *const refused[] = {"header",  "separator", "comment", "missing",
                                          "columns", "decimal",   NULL};
    if (!fps_input_refuse(fps_source_input(source), refused, "Matrix Market has a fixed layout",
                          error))
        return false;
    *matrix = (struct fps_mtx_file){
        .name = fps_source_file_at(source, file)->name,
        .layout = {.dialect = {" ", .comments = comments}, .max_fields = SIZE_MAX}};
    fps_lines *lines = fps_reader_open(reader, file, error);
    if (lines == NULL || !read_preamble(matrix, lines, &matrix->layout, error))
        return false;
    fps_reader_note(reader, "a %s matrix%s", matrix->symmetric ? "symmetric" : "general",
                    matrix->symmetric ? ": entries off the diagonal are mirrored" : "");
    return !matrix->symmetric || fps_mtx_file_check_square(matrix, "\"symmetric\"", error);
}

bool fps_mtx_file_indices(const struct fps_mtx_file *matrix, const struct fps_record *record,
                          uint64_t indices[2], GError **error)
{
    for (size_t i = 0; i < 2; i++) {
        struct fps_cell cell = {record, i, i == 0 ? "row index" : "column index", NULL};
        if (fps_field_count(fps_cell_field(cell), &indices[i]) && indices[i] >= 1 &&
            indices[i] <= matrix->sizes[i])
            continue;
        g_autofree char *cause =
            g_strdup_printf("is not an index from 1 to %" PRIu64, matrix->sizes[i]);
        return fps_cell_fail(cell, cause, error);
    }
    return true;
}

bool fps_mtx_file_read(const struct fps_mtx_file *matrix, fps_reader *reader,
                       const struct fps_record_handler *handler, GError **error)
{
    uint64_t count = 0;
    if (!fps_reader_read_rest(reader, &matrix->layout, handler, &count, error))
        return false;
    return count == matrix->entries ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the header declares %" PRIu64 " entries, but the file has "
                    "%" PRIu64,
                    matrix->name, matrix->size_line, matrix->entries, count);
}
