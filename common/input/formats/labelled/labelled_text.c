/* Labelled documents: the format `labelled-text`, with a label, a tab and the text on each line,
 * and tables with a column of text. */
#include "common/input/formats/labelled/record_writer.h"
#include "common/input/reader/role_reader.h"

enum role {
    TEXT,
    LABEL,
    ID,
    ROLES,
};

static const char *const id_names[] = {"id", NULL};

static bool predicts(const struct fps_labelled_reader *ctx)
{
    return !ctx->request->trains && ctx->request->labelling == FPS_LABELS_IGNORED;
}

static struct fps_format_spec spec_of(const struct fps_labelled_reader *ctx)
{
    bool labelled = ctx->request->labelling != FPS_LABELS_IGNORED;
    struct fps_format_spec spec = {
        .roles = {[TEXT] = fps_text_role(ctx->input),
                  [LABEL] = fps_label_role(ctx->input),
                  [ID] = {"id", FPS_ROLE_EXTRA, ctx->input->columns.id, id_names,
                          .is_optional = true}},
        .role_count = ROLES,
        .needs_two_columns = labelled,
    };
    if (!labelled) {
        spec.roles[LABEL].asked = (struct fps_column){0};
        spec.roles[LABEL].is_optional = true;
    }
    return spec;
}

static bool on_line(void *state, const struct fps_layout *layout, const struct fps_record *record,
                    GError **error)
{
    fps_record_writer *writer = state;
    const struct fps_labelled_reader *ctx = writer->parent;
    if (record->count == 1 && ctx->request->labelling != FPS_LABELS_IGNORED)
        return fps_fail(error, FPS_INVALID, "\"%s\" has no tab between a label and its text",
                        fps_record_excerpt(record).text);
    fps_record_writer_begin(writer, 0);
    struct fps_cell cell = {record, record->count - 1, "text", ctx->input->missing};
    struct fps_field text = fps_cell_is_empty(cell) ? fps_text_field("") : fps_cell_field(cell);
    if (!fps_record_writer_set_label(
            writer, (struct fps_cell){record, 0, "label", ctx->input->missing}, layout, error))
        return false;
    fps_record_writer_add_dense(writer, record->line, FPS_LABELLED_TEXT, text.text, text.size);
    return true;
}

static bool read_lines(struct fps_labelled_reader *ctx, GError **error)
{
    struct fps_format_spec spec = spec_of(ctx);
    spec.is_verbatim = true;
    g_auto(fps_head) head = {.spec = &spec};
    if (!fps_reader_open_head(ctx->reader, ctx->file, &head, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    head.layout.dialect.keeps_blank_lines = predicts(ctx);
    head.layout.min_fields = 0;
    head.layout.max_fields = 2;
    fps_reader_decide(ctx->reader, "%s: a label, a tab and a text on each line",
                      head.names != NULL ? "a header" : "no header");
    struct fps_record_handler handler = {on_line, fps_record_writer_end_block, ctx->writers};
    uint64_t count = 0;
    return fps_reader_read_rest(ctx->reader, &head.layout, &handler, &count, error);
}

bool fps_labelled_text_read(struct fps_labelled_reader *ctx, GError **error)
{
    ctx->data->is_text = true;
    for (; ctx->file < fps_source_file_count(ctx->request->source); ctx->file++)
        if (!read_lines(ctx, error))
            return false;
    return fps_reader_finish(ctx->reader, error);
}

static bool on_rows(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                    GError **error)
{
    fps_record_writer *writer = state;
    for (; *row < end; ++*row) {
        struct fps_field text = fps_column_batch_text(batch, TEXT, *row);
        fps_record_writer_begin(writer, 0);
        if (!fps_record_writer_take_label(writer, batch, LABEL, *row, error))
            return false;
        writer->id = fps_column_batch_text(batch, ID, *row);
        fps_record_writer_add_dense(writer, batch->records[*row].line, FPS_LABELLED_TEXT, text.text,
                                    text.size);
    }
    return true;
}

static bool begin_file(void *context, fps_head *head, struct fps_column_request *requests,
                       G_GNUC_UNUSED GError **error)
{
    struct fps_labelled_reader *ctx = context;
    ctx->file = fps_reader_file_index(ctx->reader);
    if (ctx->file == 0)
        ctx->data->has_ids = predicts(ctx) && requests[ID].position != FPS_NO_COLUMN;
    bool has_ids = ctx->data->has_ids;
    requests[LABEL] = fps_label_request(ctx, head, requests[LABEL].position);
    requests[ID] = (struct fps_column_request){has_ids ? requests[ID].position : FPS_NO_COLUMN,
                                               "id", FPS_COLUMN_WORD, .is_required = has_ids};
    head->layout.min_fields = head->width;
    head->layout.dialect.keeps_empty_rows |= predicts(ctx) && !has_ids;
    return true;
}

bool fps_labelled_text_read_csv(struct fps_labelled_reader *ctx, GError **error)
{
    struct fps_format_spec spec = spec_of(ctx);
    struct fps_role_handler handler = {
        {on_rows, fps_record_writer_end_block, ctx->writers, NULL}, begin_file, ctx};
    ctx->data->is_text = true;
    return fps_roles_read(ctx->reader, &spec, &handler, error) &&
           fps_reader_finish(ctx->reader, error);
}
