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

/* Whether a header such as "sentence, label" puts the text before the label. */
static bool puts_text_first(const fps_head *head)
{
    if (head->names == NULL || g_strv_length(head->names) < 2)
        return false;
    const struct fps_column_role *roles = head->spec->roles;
    struct fps_field first = fps_text_field(head->names[0]);
    return fps_column_role_match(&roles[LABEL], first) < FPS_HINTED &&
           !fps_name_is_like_id(head->names[0]) &&
           (fps_column_role_match(&roles[TEXT], first) == FPS_NAMED ||
            fps_column_role_match(&roles[LABEL], fps_text_field(head->names[1])) >= FPS_HINTED);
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
    bool is_text_first = *(const bool *)ctx->format;
    struct fps_cell cell = {record, is_text_first ? 0 : record->count - 1, "text",
                            ctx->input->missing};
    struct fps_cell label = {record, is_text_first ? 1 : 0, "label", ctx->input->missing};
    if (ctx->request->labelling != FPS_LABELS_IGNORED &&
        memchr(fps_cell_field(label).text, '\t', fps_cell_field(label).size) != NULL)
        return fps_cell_fail(label,
                             "has a tab; for more than two columns, set input.format to \"csv\" "
                             "and input.columns.text to the column of text",
                             error);
    struct fps_field text = fps_cell_is_empty(cell) ? fps_text_field("") : fps_cell_field(cell);
    if (!fps_record_writer_set_label(writer, label, layout, error))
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
    bool is_text_first = puts_text_first(&head);
    fps_reader_decide(ctx->reader, "%s: %s on each line",
                      head.names != NULL ? "a header" : "no header",
                      is_text_first ? "a text, a tab and a label" : "a label, a tab and a text");
    struct fps_record_handler handler = {on_line, fps_record_writer_end_block, ctx->writers};
    uint64_t count = 0;
    ctx->format = &is_text_first;
    bool ok = fps_reader_read_rest(ctx->reader, &head.layout, &handler, &count, error);
    ctx->format = NULL;
    return ok;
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
