/* The format `ratings`, with a user, an item and perhaps a rating on each line; `mtx`, whose
 * rows are users and whose columns are items; and plain lists of users. */
#include "common/input/formats/ratings/rating_formats.h"

#include <float.h>
#include <math.h>

enum {
    RATING = FPS_SIDES
};

static const char *const user_names[] = {"user",     "users",  "uid", "customer",
                                         "reviewer", "member", NULL};
static const char *const item_names[] = {"item", "items", "iid", "movie", "product", NULL};
static const char *const rating_names[] = {"rating", "ratings", NULL};

static const char *const user_hints[] = {"u",       "visitor", "client", "account", "reader",
                                         "profile", "person",  "viewer", "player",  NULL};
static const char *const item_hints[] = {"i",     "book",   "isbn",     "asin",  "sku",  "song",
                                         "track", "artist", "article",  "film",  "game", "anime",
                                         "joke",  "video",  "business", "title", NULL};
static const char *const rating_hints[] = {"r",      "score",  "stars",    "overall",  "bookrating",
                                           "value",  "weight", "count",    "plays",    "playcount",
                                           "clicks", "views",  "quantity", "strength", NULL};

static struct fps_format_spec spec_of(const struct fps_rating_reader *ctx)
{
    const struct fps_columns *asked = &ctx->input->columns;
    enum fps_rating_values values = ctx->options->values;
    struct fps_column rating = asked->rating;
    if (values == FPS_VALUES_IGNORED)
        rating.name = NULL;
    return (struct fps_format_spec){
        .roles = {[FPS_USERS] = {"user", asked->user, user_names, .hints = user_hints},
                  [FPS_ITEMS] = {"item", asked->item, item_names, .hints = item_hints},
                  [RATING] = {"rating", rating, rating_names, rating_hints, .is_number = true,
                              .is_optional = values != FPS_VALUES_REQUIRED}},
        .role_count = 3,
    };
}

static bool read_value(const struct fps_rating_buffer *buffer, const struct fps_layout *layout,
                       const struct fps_record *record, size_t column, float *value, GError **error)
{
    const struct fps_rating_reader *ctx = buffer->parent;
    struct fps_cell cell = {record, column, "rating", ctx->input->missing};
    double number = 1;
    if (column != FPS_NO_COLUMN && ctx->options->values != FPS_VALUES_IGNORED &&
        !fps_cell_real(cell, layout, &number, error))
        return false;
    if (fabs(number) > FLT_MAX)
        return fps_cell_fail(cell, "is out of the range of a 32-bit float", error);
    *value = (float)number + 0.0F; /* never -0 */
    return true;
}

static bool on_rating(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error)
{
    struct fps_rating_buffer *buffer = state;
    char *const *missing = buffer->parent->input->missing;
    const size_t *columns = layout->columns;
    struct fps_field user, item;
    float value = 0;
    if (!fps_cell_id((struct fps_cell){record, columns[FPS_USERS], "user", missing}, &user,
                     error) ||
        !fps_cell_id((struct fps_cell){record, columns[FPS_ITEMS], "item", missing}, &item,
                     error) ||
        !read_value(buffer, layout, record, columns[RATING], &value, error))
        return false;
    fps_rating_buffer_add(buffer, record->line, user, item, value);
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
    float value = 0;
    if (!fps_mtx_file_indices(matrix, record, indices, error) ||
        !read_value(buffer, layout, record, matrix->pattern ? FPS_NO_COLUMN : RATING, &value,
                    error))
        return false;
    struct fps_field row = id_of_index(record->fields[0]), column = id_of_index(record->fields[1]);
    fps_rating_buffer_add(buffer, record->line, row, column, value);
    if (matrix->symmetric && indices[0] != indices[1])
        fps_rating_buffer_add(buffer, record->line, column, row, value);
    return true;
}

static bool read_matrices(struct fps_rating_reader *ctx, GError **error)
{
    struct fps_record_handler handler = {on_entry, fps_rating_buffer_end_block, ctx->buffers, NULL};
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
    struct fps_column_role role = spec_of(ctx).roles[FPS_USERS];
    enum fps_name_match as_asked = FPS_UNNAMED, as_usual = FPS_UNNAMED;
    fps_column_role_find(&role, &tokenizer.record, &as_asked);
    role.asked.name = NULL;
    fps_column_role_find(&role, &tokenizer.record, &as_usual);
    return as_asked != FPS_UNNAMED || as_usual != FPS_UNNAMED ? tokenizer.at : head->start;
}

/* Reads nothing and clears `listed` if the first file is not a list. */
static bool read_list(struct fps_rating_reader *ctx, size_t file, bool *listed, GError **error)
{
    static const char *const usual_comments[] = {"#", "%", NULL};
    const char *const *comments = (const char *const *)ctx->input->comment;
    struct fps_layout layout = {
        .dialect = {"\t", .comments = comments != NULL ? comments : usual_comments},
        .max_fields = SIZE_MAX};
    fps_lines *lines = fps_reader_open(ctx->reader, file, error);
    struct fps_text_block head;
    bool whole = false;
    if (lines == NULL || !fps_lines_peek(lines, &head, &whole, error))
        return false;
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, &layout.dialect, &head);
    if (file == 0 && !(*listed = is_list(ctx, &sample)))
        return true;
    layout.start = start_of_list(ctx, &layout.dialect, &head);
    struct fps_record_handler handler = {on_user, fps_rating_buffer_end_block, ctx->buffers, NULL};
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
    struct fps_record_handler handler = {on_rating, fps_rating_buffer_end_block, ctx->buffers,
                                         NULL};
    return fps_reader_read_all(ctx->reader, &spec, &handler, error);
}
