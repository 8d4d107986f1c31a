/* The format `ratings`, with a user, an item and perhaps a rating on each line; `mtx`, whose
 * rows are users and whose columns are items; and plain lists of users. */
#include "common/input/formats/ratings/rating_formats.h"
#include "common/input/reader/role_reader.h"

#include <float.h>
#include <math.h>

enum {
    RATING = FPS_SIDES
};

static const char *const rating_names[] = {"rating", "ratings", NULL};

static const char *const rating_hints[] = {"r",      "score",  "stars",    "overall",  "bookrating",
                                           "value",  "weight", "count",    "plays",    "playcount",
                                           "clicks", "views",  "quantity", "strength", NULL};

static struct fps_format_spec spec_of(const struct fps_rating_reader *ctx)
{
    enum fps_rating_values values = ctx->options->values;
    return (struct fps_format_spec){
        .roles = {[FPS_USERS] = fps_user_role(ctx->input),
                  [FPS_ITEMS] = fps_item_role(ctx->input),
                  [RATING] = {"rating", FPS_ROLE_NUMBER,
                              values != FPS_VALUES_IGNORED ? ctx->input->columns.rating
                                                           : (struct fps_column){0},
                              rating_names, rating_hints, values != FPS_VALUES_REQUIRED}},
        .role_count = 3,
        .needs_two_columns = true,
        .width_advice = ", or give input.columns as numbers",
    };
}

/* `number` is NaN for a record that has none. */
static bool to_rating(struct fps_cell cell, double number, float *value, GError **error)
{
    if (fabs(number) > FLT_MAX)
        return fps_cell_fail(cell, "is out of the range of a 32-bit float", error);
    *value = isnan(number) ? 1 : (float)number + 0.0F; /* never -0 */
    return true;
}

static bool on_ratings(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                       GError **error)
{
    for (; *row < end; ++*row) {
        float value = 0;
        if (!to_rating(fps_column_batch_cell(batch, RATING, *row),
                       fps_column_batch_number(batch, RATING, *row), &value, error))
            return false;
        fps_rating_buffer_add(state, batch->records[*row].line,
                              fps_column_batch_text(batch, FPS_USERS, *row),
                              fps_column_batch_text(batch, FPS_ITEMS, *row), value);
    }
    return true;
}

static bool begin_ratings(void *context, G_GNUC_UNUSED fps_head *head,
                          struct fps_column_request *requests, G_GNUC_UNUSED GError **error)
{
    const struct fps_rating_reader *ctx = context;
    if (ctx->options->values == FPS_VALUES_IGNORED) {
        requests[RATING].position = FPS_NO_COLUMN;
        requests[RATING].is_required = false;
        requests[FPS_USERS].has_markers = requests[FPS_ITEMS].has_markers = false;
    }
    return true;
}

/* An index is a number, so 007 is the id "7". It is known not to be zero. */
static struct fps_field id_of_index(struct fps_field index)
{
    while (index.text[0] == '0')
        index = (struct fps_field){index.text + 1, index.size - 1};
    return index;
}

static bool on_entry(void *state, const struct fps_layout *layout, const struct fps_record *record,
                     GError **error)
{
    struct fps_rating_buffer *buffer = state;
    const struct fps_mtx_file *matrix = &buffer->parent->matrix;
    uint64_t indices[2];
    struct fps_cell cell = {record, RATING, "rating", NULL};
    bool has_value = !matrix->pattern && buffer->parent->options->values != FPS_VALUES_IGNORED;
    double number = NAN;
    float value = 0;
    if (!fps_mtx_file_indices(matrix, record, indices, error) ||
        (has_value && !fps_cell_real(cell, layout, &number, error)) ||
        !to_rating(cell, number, &value, error))
        return false;
    struct fps_field row = id_of_index(record->fields[0]), column = id_of_index(record->fields[1]);
    fps_rating_buffer_add(buffer, record->line, row, column, value);
    if (matrix->symmetric && indices[0] != indices[1])
        fps_rating_buffer_add(buffer, record->line, column, row, value);
    return true;
}

static bool read_matrices(struct fps_rating_reader *ctx, GError **error)
{
    struct fps_record_handler handler = {on_entry, fps_rating_buffer_end_block, ctx->buffers};
    for (size_t file = 0; file < fps_source_file_count(ctx->source); file++) {
        if (!fps_mtx_file_open(&ctx->matrix, ctx->source, ctx->reader, file, error) ||
            !fps_mtx_file_read(&ctx->matrix, ctx->reader, &handler, error))
            return false;
        if (ctx->matrix.pattern)
            fps_reader_note(ctx->reader, "pattern entries have rating 1");
    }
    return true;
}

static bool on_user(void *state, G_GNUC_UNUSED const struct fps_layout *layout,
                    const struct fps_record *record, GError **error)
{
    static const char no_item[1 + FPS_PADDING_BYTES] = "0";
    struct fps_rating_buffer *buffer = state;
    struct fps_field user;
    if (!fps_cell_id((struct fps_cell){record, 0, "user", buffer->parent->input->missing}, &user,
                     error))
        return false;
    fps_rating_buffer_add(buffer, record->line, user, (struct fps_field){no_item, 1}, 1);
    return true;
}

static bool is_known_user(const struct fps_rating_reader *ctx, struct fps_field id)
{
    return fps_ids_match(ctx->options->listed_users, id) != FPS_NO_ID;
}

static bool has_spaced_id(const fps_ids *ids)
{
    for (uint32_t number = 0; number < fps_ids_count(ids); number++) {
        size_t size_bytes = 0;
        const char *text = fps_ids_text(ids, number, &size_bytes);
        if (memchr(text, ' ', size_bytes) != NULL)
            return true;
    }
    return false;
}

/* Whether the file is a list of users. Ids may hold spaces and commas, so a whole line that is a
 * known user decides it. */
static bool is_list(const struct fps_rating_reader *ctx, const struct fps_record_sample *lines)
{
    /* Where users have names like "Ann Lee", an unknown "Ann Smith" is not Ann and an item. */
    const char *marks = has_spaced_id(ctx->options->listed_users) ? ",;|" : " ,;|";
    size_t unsplit = 0;
    FPS_EACH (line, lines->records) {
        struct fps_field id = line->fields[0];
        if (line->count == 1 && is_known_user(ctx, id))
            return true;
        const char *separator = ctx->input->separator;
        g_autofree char *text = g_strndup(id.text, id.size);
        unsplit += line->count == 1 && strpbrk(text, marks) == NULL &&
                   strstr(text, separator != NULL ? separator : "::") == NULL;
    }
    return 2 * unsplit > lines->records.count;
}

/* Where the users start: below a first line that names the column, if there is one. */
static const char *start_of_list(const struct fps_rating_reader *ctx,
                                 const struct fps_dialect *dialect,
                                 const struct fps_text_block *head)
{
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, dialect, head);
    if (!fps_tokenizer_next(&tokenizer) || is_known_user(ctx, tokenizer.record.fields[0]))
        return head->start;
    struct fps_column_role role = fps_user_role(ctx->input);
    struct fps_field name = tokenizer.record.fields[0];
    bool is_asked =
        role.asked.name != NULL && fps_field_among_any_case(name, FPS_WORDS(role.asked.name));
    return is_asked || fps_column_role_match(&role, name) >= FPS_HINTED ? tokenizer.at
                                                                        : head->start;
}

/* Reads nothing and clears `listed` if the first file is not a list. */
static bool read_list(struct fps_rating_reader *ctx, size_t file, bool *listed, GError **error)
{
    struct fps_layout layout = fps_numbers_layout(ctx->input);
    layout.dialect.separator = "\t";
    layout.dialect.shape.width = ctx->input->comment == NULL;
    fps_lines *lines = fps_reader_open(ctx->reader, file, error);
    struct fps_text_block head;
    bool whole = false;
    if (lines == NULL || !fps_lines_peek(lines, &head, &whole, error))
        return false;
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, &layout.dialect, &head, FPS_LAYOUT_RECORDS);
    if (file == 0 && !(*listed = is_list(ctx, &sample)))
        return true;
    layout.start = start_of_list(ctx, &layout.dialect, &head);
    struct fps_record_handler handler = {on_user, fps_rating_buffer_end_block, ctx->buffers};
    uint64_t count = 0;
    return fps_reader_read_rest(ctx->reader, &layout, &handler, &count, error);
}

bool fps_rating_formats_read(struct fps_rating_reader *ctx, GError **error)
{
    bool listed = ctx->options->listed_users != NULL;
    for (size_t file = 0; listed && file < fps_source_file_count(ctx->source); file++)
        if (!read_list(ctx, file, &listed, error))
            return false;
    if (listed)
        return true;
    if (g_strcmp0(ctx->input->format, "mtx") == 0)
        return read_matrices(ctx, error);
    struct fps_format_spec spec = spec_of(ctx);
    struct fps_role_handler handler = {
        {on_ratings, fps_rating_buffer_end_block, ctx->buffers, NULL}, begin_ratings, ctx};
    return fps_roles_read(ctx->reader, &spec, &handler, error);
}
