/* The format `csv`: a file with a column of text, and perhaps one of ids. Prose is full of spaces
 * and punctuation, so the separator is the one that shows a header with a name for the text. */
#include "common/base/text.h"
#include "common/input/formats/corpus/term_buffer.h"

enum role {
    ID,
    TEXT,
};

#define NO_HEADER SIZE_MAX

static const char *const no_comments[] = {NULL};
static const char *const id_names[] = {"id", "doc", "document", NULL};
static const char *const id_hints[] = {"key", "uuid", "url", "file", "filename", NULL};
static const char *const text_names[] = {"text", "body", "content", "contents", NULL};
static const char *const text_hints[] = {"abstract", "article",  "comment", "description",
                                         "message",  "document", "review",  "sentence",
                                         "summary",  "tweet",    NULL};

/* One way to read the head of a file. */
struct guess {
    const char *separator;
    size_t header; /* the index of its record */
    size_t width;
    size_t fitting; /* records that are no wider, and have more than one field */
};

static struct fps_column_role role_of(const struct fps_input *input, enum role role)
{
    return role == ID ? (struct fps_column_role){"id", input->columns.id, id_names, id_hints,
                                                 .is_number = false}
                      : (struct fps_column_role){"text", input->columns.text, text_names,
                                                 text_hints, .is_number = false};
}

static size_t find_column(const struct fps_input *input, enum role which,
                          const struct fps_record *header)
{
    struct fps_column_role role = role_of(input, which);
    enum fps_name_match naming = FPS_UNNAMED;
    if (role.asked.number != 0)
        return role.asked.number - 1;
    return header != NULL ? fps_column_role_find(&role, header, &naming) : FPS_NO_COLUMN;
}

/* A later file has its header on top or not at all, since one of its documents may say "text". */
static size_t find_header(const struct fps_input *input, const struct fps_record_sample *sample,
                          const struct fps_layout *earlier)
{
    struct fps_column_role text = role_of(input, TEXT);
    size_t width = fps_record_sample_width(sample, 0), full = NO_HEADER;
    for (size_t i = 0; i < MIN(sample->records.count, FPS_MAX_TITLES + 1); i++) {
        const struct fps_record *record = &sample->records.at[i];
        enum fps_name_match naming = FPS_UNNAMED;
        size_t column = fps_column_role_find(&text, record, &naming);
        bool in_place = text.asked.number == 0 || column + 1 == text.asked.number;
        if (column != FPS_NO_COLUMN && in_place && (full == NO_HEADER || earlier->start == NULL) &&
            (naming == FPS_NAMED || full == NO_HEADER))
            return i;
        if (full == NO_HEADER && record->count >= width)
            full = i;
    }
    bool promised = input->header == FPS_HEADER_PRESENT || input->columns.id.name != NULL;
    return promised && earlier->start == NULL && text.asked.number != 0 ? full : NO_HEADER;
}

static struct guess try_dialect(const struct fps_input *input, const struct fps_dialect *dialect,
                                const struct fps_text_block *head, const struct fps_layout *earlier)
{
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, dialect, head);
    struct guess guess = {dialect->separator, NO_HEADER, fps_record_sample_width(&sample, 0), 0};
    if (input->header != FPS_HEADER_ABSENT)
        guess.header = find_header(input, &sample, earlier);
    if (guess.header != NO_HEADER)
        guess.width = sample.records.at[guess.header].count;
    FPS_EACH (record, sample.records)
        guess.fitting += record->count > 1 && record->count <= guess.width && record->error == NULL;
    return guess;
}

static struct guess best_guess(const struct fps_input *input, struct fps_dialect dialect,
                               const struct fps_text_block *head, const struct fps_layout *earlier)
{
    static const char *const usual[] = {"\t", ",", ";", "|", "::", NULL};
    const char *const given[] = {input->separator, NULL};
    struct guess best = {0};
    for (const char *const *mark = given[0] != NULL ? given : usual; *mark != NULL; mark++) {
        dialect.separator = *mark;
        struct guess guess = try_dialect(input, &dialect, head, earlier);
        bool named = guess.header != NO_HEADER, best_named = best.header != NO_HEADER;
        if (best.separator == NULL || (named != best_named ? named : guess.fitting > best.fitting))
            best = guess;
    }
    /* A single column shows no separator, and is quoted as if it were a comma. */
    if (best.fitting == 0 && given[0] == NULL)
        best.separator = ",";
    return best;
}

static bool assign_columns(const struct fps_input *input, const struct fps_record *header,
                           struct fps_layout *layout, GError **error)
{
    for (enum role role = ID; role <= TEXT; role++) {
        struct fps_column_role wanted = role_of(input, role);
        size_t column = layout->columns[role] = find_column(input, role, header);
        if (column == FPS_NO_COLUMN && wanted.asked.name != NULL)
            return fps_fail(error, FPS_INVALID, "no column is named \"%s\" (input.columns.%s)",
                            wanted.asked.name, wanted.key);
        if (column != FPS_NO_COLUMN && column >= layout->width)
            return fps_fail(error, FPS_INVALID, "there is no column %zu (input.columns.%s)",
                            column + 1, wanted.key);
    }
    if (layout->columns[ID] == layout->columns[TEXT] && !fps_column_is_set(&input->columns.id))
        layout->columns[ID] = FPS_NO_COLUMN;
    return layout->columns[TEXT] != FPS_NO_COLUMN ||
           fps_fail(error, FPS_INVALID,
                    "no header shows which column is the text; set input.columns.text to its name "
                    "or number");
}

/* Replaces the layout of the earlier files, unless this one goes on where they stopped. */
static bool settle(const struct fps_input *input, const struct fps_text_block *head,
                   struct fps_layout *layout, GError **error)
{
    struct fps_dialect dialect = {",", .comments = input->comment != NULL
                                                       ? (const char *const *)input->comment
                                                       : no_comments};
    struct guess guess = best_guess(input, dialect, head, layout);
    if (guess.header == NO_HEADER && layout->start != NULL) {
        layout->start = head->start;
        return true;
    }
    fps_layout_clear(layout);
    dialect.separator = guess.separator;
    *layout = (struct fps_layout){
        .dialect = dialect, .width = guess.width, .max_fields = guess.width, .start = head->start};
    if (guess.header == NO_HEADER)
        return assign_columns(input, NULL, layout, error);
    g_auto(fps_tokenizer) cursor;
    fps_tokenizer_start(&cursor, &dialect, head);
    for (size_t i = 0; i <= guess.header; i++)
        fps_tokenizer_next(&cursor);
    const struct fps_record *header = &cursor.record;
    layout->names = g_new0(char *, header->count + 1);
    for (size_t i = 0; i < header->count; i++)
        layout->names[i] = g_strndup(header->fields[i].text, header->fields[i].size);
    layout->title_count = guess.header;
    layout->start = cursor.at;
    return assign_columns(input, header, layout, error);
}

static void note_layout(fps_reader *reader, const struct fps_layout *layout)
{
    g_autofree char *separator = fps_separator_name(layout->dialect.separator);
    fps_reader_note(reader, "fields separated by %s", separator);
    if (layout->title_count > 0)
        fps_reader_note(reader, "%" G_GUINT64_FORMAT " title line%s skipped", layout->title_count,
                        fps_plural(layout->title_count));
    g_autofree char *id = g_strdup_printf("id in column %zu", layout->columns[ID] + 1);
    fps_reader_note(reader, "%s: text in column %zu, %s",
                    layout->names != NULL ? "a header" : "no header", layout->columns[TEXT] + 1,
                    layout->columns[ID] != FPS_NO_COLUMN ? id : "documents numbered from 1");
}

static bool take_document(void *state, const struct fps_layout *layout,
                          const struct fps_record *record, GError **error)
{
    struct fps_term_buffer *buffer = state;
    char *const *missing = buffer->parent->input->missing;
    struct fps_field id = {0};
    if (layout->columns[ID] != FPS_NO_COLUMN &&
        !fps_cell_id((struct fps_cell){record, layout->columns[ID], "id", missing}, &id, error))
        return false;
    struct fps_cell cell = {record, layout->columns[TEXT], "text", missing};
    struct fps_field text =
        fps_cell_is_empty(cell) ? (struct fps_field){"", 0} : fps_cell_field(cell);
    return fps_term_buffer_add_text(buffer, record->line, id, text, error);
}

static bool read_part(struct fps_corpus_reader *ctx, struct fps_layout *layout, GError **error)
{
    fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
    if (lines == NULL)
        return false;
    struct fps_text_block head = {0};
    for (bool whole = false; !whole && head.start == head.end;)
        if (!fps_lines_peek(lines, &head, &whole, error))
            return false;
    if (head.start == head.end)
        return true;
    if (!settle(ctx->input, &head, layout, error))
        return fps_fail_within(error, "%s:1: ", fps_source_file_at(ctx->source, ctx->file)->name);
    note_layout(ctx->reader, layout);
    struct fps_record_handler handler = {take_document, fps_term_buffer_end_block, ctx->buffers,
                                         NULL};
    uint64_t count = 0;
    return fps_reader_read_rest(ctx->reader, layout, &handler, &count, error);
}

bool fps_corpus_csv_read(struct fps_corpus_reader *ctx, GError **error)
{
    struct fps_layout layout = {0};
    bool ok = true;
    for (; ok && ctx->file < fps_source_file_count(ctx->source); ctx->file++)
        ok = read_part(ctx, &layout, error);
    fps_layout_clear(&layout);
    return ok && fps_reader_finish(ctx->reader, error);
}
