/* Labelled documents: the format `labelled-text`, with a label, a tab and the text on each line,
 * and `csv` with a column of text. */
#include "common/base/text.h"
#include "common/input/formats/csv/head.h"
#include "common/input/formats/labelled/record_writer.h"

enum role {
    TEXT,
    LABEL,
    ID,
};

static const char *const no_comments[] = {NULL};

static bool on_document(void *state, const struct fps_layout *layout,
                        const struct fps_record *record, GError **error)
{
    fps_record_writer *writer = state;
    const struct fps_labelled_reader *ctx = writer->parent;
    bool is_bare = layout->dialect.is_verbatim && record->count == 1;
    if (is_bare && ctx->request->labelling != FPS_LABELS_IGNORED)
        return fps_fail(error, FPS_INVALID, "\"%s\" has no tab between a label and its text",
                        fps_record_excerpt(record).text);
    if (record->written < layout->width)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu field%s, and other lines have %zu",
                        fps_record_excerpt(record).text, record->written,
                        fps_plural(record->written), layout->width);
    fps_record_writer_begin(writer, 0);
    struct fps_cell cell = {record, is_bare ? 0 : layout->columns[TEXT], "text",
                            ctx->input->missing};
    struct fps_field text = fps_cell_is_empty(cell) ? fps_text_field("") : fps_cell_field(cell);
    if (!fps_record_writer_set_label(
            writer, (struct fps_cell){record, layout->columns[LABEL], "label", ctx->input->missing},
            layout, error) ||
        (ctx->data->has_ids &&
         !fps_cell_id((struct fps_cell){record, layout->columns[ID], "id", NULL}, &writer->id,
                      error)))
        return false;
    fps_record_writer_add_dense(writer, record->line, FPS_LABELLED_TEXT, text.text, text.size);
    return true;
}

static bool read_rest(struct fps_labelled_reader *ctx, const struct fps_layout *layout,
                      GError **error)
{
    uint64_t count = 0;
    return fps_reader_read_rest(
        ctx->reader, layout,
        &(struct fps_record_handler){on_document, fps_record_writer_end_block, ctx->writers, NULL},
        &count, error);
}

static bool is_header(const struct fps_input *input, const struct fps_record *record)
{
    if (input->header != FPS_HEADER_DETECT)
        return input->header == FPS_HEADER_PRESENT;
    return record->count == 2 && fps_csv_is_label_name(record->fields[0]) &&
           record->fields[0].size > 1 &&
           memchr(record->fields[1].text, ' ', record->fields[1].size) == NULL;
}

static bool read_lines(struct fps_labelled_reader *ctx, fps_lines *lines, GError **error)
{
    bool predicts = !ctx->request->trains && ctx->request->labelling == FPS_LABELS_IGNORED;
    struct fps_layout layout = {{"\t", no_comments, true, .keeps_blank_lines = predicts},
                                {[TEXT] = 1, [LABEL] = 0},
                                .max_fields = 2};
    struct fps_text_block head = {0};
    if (!fps_lines_peek(lines, &head, &(bool){false}, error))
        return false;
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &layout.dialect, &head);
    bool has_header = fps_tokenizer_next(&tokenizer) && is_header(ctx->input, &tokenizer.record);
    layout.start = has_header ? tokenizer.at : head.start;
    fps_reader_note(ctx->reader, "%s: a label, a tab and a text on each line",
                    has_header ? "a header" : "no header");
    return read_rest(ctx, &layout, error);
}

static size_t find_column(const fps_csv_head *head, const struct fps_column *asked)
{
    for (size_t column = 0;
         asked->name != NULL && head->names != NULL && column < head->layout.width; column++)
        if (g_ascii_strcasecmp(head->names[column], asked->name) == 0)
            return column;
    return asked->number - 1 < head->layout.width ? asked->number - 1 : FPS_NO_COLUMN;
}

/* One with a well-known name, or else the last that has no other role. */
static size_t guess_label(const fps_csv_head *head, const size_t *columns)
{
    size_t label = FPS_NO_COLUMN;
    for (size_t column = 0; column < head->layout.width; column++) {
        if (column == columns[TEXT] || column == columns[ID])
            continue;
        label = column;
        if (head->names != NULL && fps_csv_is_label_name(fps_text_field(head->names[column])))
            break;
    }
    return label;
}

static bool assign_columns(struct fps_labelled_reader *ctx, fps_csv_head *head, GError **error)
{
    const struct fps_columns *asked = &ctx->input->columns;
    size_t *columns = head->layout.columns;
    bool labelled = ctx->request->labelling != FPS_LABELS_IGNORED;
    columns[TEXT] = head->layout.width == 1 && !labelled ? 0 : find_column(head, &asked->text);
    columns[ID] = find_column(head, fps_column_is_set(&asked->id)
                                        ? &asked->id
                                        : &(struct fps_column){.name = (char[]){"id"}});
    columns[LABEL] = fps_column_is_set(&asked->label) ? find_column(head, &asked->label)
                                                      : guess_label(head, columns);
    if (ctx->file == 0)
        ctx->data->has_ids = !ctx->request->trains && !labelled && columns[ID] != FPS_NO_COLUMN;
    const char *missing_role =
        columns[TEXT] == FPS_NO_COLUMN                                                     ? "text"
        : labelled && (columns[LABEL] == FPS_NO_COLUMN || columns[LABEL] == columns[TEXT]) ? "label"
        : labelled && fps_column_is_set(&asked->id) && columns[ID] == FPS_NO_COLUMN        ? "id"
                                                                                           : NULL;
    return missing_role == NULL ||
           fps_fail(error, FPS_INVALID, "cannot find the %s column (input.columns.%s)",
                    missing_role, missing_role);
}

static bool read_csv(struct fps_labelled_reader *ctx, fps_lines *lines, GError **error)
{
    g_auto(fps_csv_head) head = {fps_source_file_at(ctx->request->source, ctx->file)->name,
                                 .input = ctx->input};
    if (!fps_csv_head_read(&head, lines, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (!assign_columns(ctx, &head, error))
        return fps_csv_fail_at(&head, error);
    g_autofree char *separator = fps_separator_name(head.layout.dialect.separator);
    fps_reader_note(ctx->reader, "fields separated by %s", separator);
    fps_reader_note(ctx->reader, "%s: text in column %zu",
                    head.names != NULL ? "a header" : "no header", head.layout.columns[TEXT] + 1);
    if (ctx->request->labelling != FPS_LABELS_IGNORED)
        fps_reader_note(ctx->reader, "label in column %zu", head.layout.columns[LABEL] + 1);
    const size_t *columns = head.layout.columns;
    if (head.layout.width > 1U + (columns[LABEL] != FPS_NO_COLUMN) + (columns[ID] != FPS_NO_COLUMN))
        fps_reader_note(ctx->reader, "the other columns are ignored");
    return read_rest(ctx, &head.layout, error);
}

static bool read_files(struct fps_labelled_reader *ctx,
                       bool (*read)(struct fps_labelled_reader *, fps_lines *, GError **),
                       GError **error)
{
    ctx->data->is_text = true;
    for (; ctx->file < fps_source_file_count(ctx->request->source); ctx->file++) {
        fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
        if (lines == NULL || !read(ctx, lines, error))
            return false;
    }
    return fps_reader_finish(ctx->reader, error);
}

bool fps_labelled_text_read(struct fps_labelled_reader *ctx, GError **error)
{
    return read_files(ctx, read_lines, error);
}

bool fps_labelled_text_read_csv(struct fps_labelled_reader *ctx, GError **error)
{
    return read_files(ctx, read_csv, error);
}
