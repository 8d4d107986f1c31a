/* The formats `csv` and `jsonl`: a column of text, and perhaps one of ids. */
#include "common/input/formats/corpus/term_buffer.h"
#include "common/input/reader/role_reader.h"

enum role {
    TEXT,
    ID,
    ROLES,
};

static const char *const id_names[] = {"id", "doc", "document", NULL};
static const char *const id_hints[] = {"key", "uuid", "url", "file", "filename", NULL};

static bool on_documents(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                         GError **error)
{
    for (; *row < end; ++*row)
        if (!fps_term_buffer_add_text(state, batch->records[*row].line,
                                      fps_column_batch_text(batch, ID, *row),
                                      fps_column_batch_text(batch, TEXT, *row), error))
            return false;
    return true;
}

static bool begin_file(void *context, fps_head *head, struct fps_column_request *requests,
                       G_GNUC_UNUSED GError **error)
{
    struct fps_corpus_reader *ctx = context;
    ctx->file = fps_reader_file_index(ctx->reader);
    requests[ID].type = FPS_COLUMN_WORD;
    requests[ID].is_required = requests[ID].position != FPS_NO_COLUMN;
    /* Documents that are known by their numbers must all count. */
    head->layout.dialect.keeps_empty_rows = !requests[ID].is_required;
    return true;
}

bool fps_corpus_csv_read(struct fps_corpus_reader *ctx, GError **error)
{
    struct fps_format_spec spec = {
        .roles = {[TEXT] = fps_text_role(ctx->input),
                  [ID] = {"id", FPS_ROLE_EXTRA, ctx->input->columns.id, id_names, id_hints, true}},
        .role_count = ROLES,
    };
    struct fps_role_handler handler = {
        {on_documents, fps_term_buffer_end_block, ctx->buffers, NULL}, begin_file, ctx};
    return fps_roles_read(ctx->reader, &spec, &handler, error) &&
           fps_reader_finish(ctx->reader, error);
}
