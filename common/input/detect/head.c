#include "common/input/detect/steps.h"

#include "common/base/text.h"

#include <inttypes.h>

enum {
    MAX_HEAD_BYTES = 4 << 20, /* stop here, however few records the head has */
};

static const char *const no_comments[] = {NULL};

void fps_known_columns_add(fps_known_columns *known, const char *name)
{
    if (known->names == NULL)
        known->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (*name != '\0')
        g_hash_table_add(known->names, g_utf8_casefold(name, -1));
}

void fps_known_columns_clear(fps_known_columns *known)
{
    g_clear_pointer(&known->names, g_hash_table_unref);
}

static void take_names(fps_head *head, const fps_record_sample *top,
                       const struct fps_header_position *position)
{
    const struct fps_record *header = position->header;
    struct fps_usual_width usual = fps_record_sample_width(top, position->first);
    bool has_ids = fps_format_spec_has(head->spec, FPS_ROLE_ID);
    /* R names no column for the names of its rows, and quotes them. */
    size_t shift =
        header->written + 1 == usual.written && usual.filled == usual.written &&
        usual.records == top->records.count - position->first &&
        (!has_ids || *top->records.at[position->first].start == '"') &&
        fps_record_sample_distinct(top, position->first, 0) == top->records.count - position->first;
    head->width = header->written == usual.written || has_ids ? MAX(header->count, usual.filled)
                                                              : header->count + shift;
    head->layout.header = g_new0(char *, header->count + 1);
    for (size_t i = 0; i < header->count; i++)
        head->layout.header[i] = g_strndup(header->fields[i].text, header->fields[i].size);
    head->names = g_new0(char *, head->width + 1);
    for (size_t i = 0; i < head->width; i++)
        head->names[i] =
            g_strdup(i >= shift && i - shift < header->count ? head->layout.header[i - shift] : "");
}

/* The lines below the titles and the header. */
static struct fps_text_block skip_heading(fps_head *head, const struct fps_text_block *text,
                                          const fps_record_sample *top,
                                          const struct fps_header_position *position)
{
    if (position->first == 0 && position->header != NULL) {
        head->layout.comment_count = top->top_comment_count - 1;
        return (struct fps_text_block){top->records.at->start, text->end, top->records.at->line};
    }
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &head->layout.dialect, text);
    for (size_t i = 0; i < position->first; i++)
        fps_tokenizer_next(&tokenizer);
    struct fps_text_block body = {tokenizer.at, text->end, tokenizer.line};
    /* An empty row below a title is no record. */
    if (position->header == NULL && position->first > 0 && fps_tokenizer_next(&tokenizer))
        body = (struct fps_text_block){tokenizer.record.start, text->end, tokenizer.record.line};
    head->title_count = position->first - (position->header != NULL) + tokenizer.blank_count;
    head->layout.comment_count = tokenizer.comment_count;
    return body;
}

static void take_sample(fps_head *head, const struct fps_text_block *text,
                        const struct fps_text_block *body)
{
    fps_record_sample *sample = &head->sample;
    head->layout.start = body->start;
    fps_record_sample_take(sample, &head->layout.dialect, body, FPS_TYPE_RECORDS);
    size_t kept = 0;
    FPS_EACH (record, sample->records) {
        if (record->error != NULL || fps_layout_is_header(&head->layout, record))
            g_free(record->fields);
        else
            sample->records.at[kept++] = *record;
    }
    sample->records.count = kept;
    head->preamble = *text;
    head->preamble.end = kept > 0 ? sample->records.at->start : body->start;
    head->profiles = g_new(struct fps_column_profile, head->width);
    unsigned decimal = FPS_DECIMAL_UNKNOWN;
    for (size_t column = 0; column < head->width; column++) {
        head->profiles[column] = fps_column_profile_of(sample, 0, column, head->input->missing);
        if (fps_column_profile_type(&head->profiles[column]) == FPS_COLUMN_NUMBER)
            decimal |= head->profiles[column].decimal;
    }
    if (head->layout.decimal == FPS_DECIMAL_UNKNOWN)
        head->layout.decimal = decimal;
}

static bool detect_json(fps_head *head, const struct fps_text_block *text, GError **error)
{
    head->keys = fps_json_keys_find(text, FPS_TYPE_RECORDS);
    head->layout.dialect.keys = head->keys;
    head->width = head->keys->names->len;
    head->names = g_new0(char *, head->width + 1);
    for (size_t i = 0; i < head->width; i++)
        head->names[i] = g_strdup(head->keys->names->pdata[i]);
    head->line = 1;
    take_sample(head, text, text);
    return fps_input_refuse(head->input, FPS_WORDS("separator", "comment"),
                            "the file is JSON Lines", error) &&
           (head->input->header != FPS_HEADER_ABSENT ||
            fps_input_refuse(head->input, FPS_WORDS("header"), "the file is JSON Lines", error));
}

static bool find_header(fps_head *head, const struct fps_text_block *text,
                        const fps_record_sample *top, fps_record_sample *comment,
                        struct fps_header_position *position, GError **error)
{
    fps_head_split_top_comment(head, text, top, comment);
    if (!fps_header_detect(head, top, comment->records.at, position, error))
        return fps_head_fail_at(head, error);
    struct fps_usual_width usual = fps_record_sample_width(top, position->first);
    bool is_known = head->known != NULL && head->known->width == usual.written;
    if (position->header != NULL)
        take_names(head, top, position);
    else
        head->width = MAX(is_known ? usual.written : usual.filled, 1);
    return true;
}

static bool is_double_spaced(const fps_record_sample *top, size_t first)
{
    size_t row = MAX(first, 1);
    while (row < top->records.count &&
           top->records.at[row].line > top->records.at[row - 1].line + 1)
        row++;
    return row >= top->records.count && row > first + 2;
}

static bool detect_delimited(fps_head *head, struct fps_text_block text, GError **error)
{
    struct fps_dialect *dialect = &head->layout.dialect;
    bool guesses_comments = head->input->comment == NULL && !dialect->is_verbatim;
    if (guesses_comments && fps_head_is_mostly_marked(head, &text))
        dialect->shape.width = SIZE_MAX;
    if (!fps_separator_detect(head, &text, error))
        return false;
    g_auto(fps_record_sample) top;
    g_auto(fps_record_sample) comment = {0};
    struct fps_header_position position = {0};
    fps_record_sample_take(&top, dialect, &text, FPS_LAYOUT_RECORDS);
    if (top.records.count == 0)
        return true;
    if (!find_header(head, &text, &top, &comment, &position, error))
        return false;
    struct fps_text_block body = skip_heading(head, &text, &top, &position);
    if (guesses_comments)
        dialect->shape = fps_head_record_shape(head, &top, position.first);
    /* Where an empty cell is all that a line has, pandas writes "" and Excel nothing. */
    dialect->keeps_empty_rows = head->width == 1;
    dialect->keeps_blank_lines = head->width == 1 && !head->spec->is_ragged &&
                                 !dialect->is_verbatim && !is_double_spaced(&top, position.first);
    head->layout.min_fields = head->layout.max_fields = head->width;
    take_sample(head, &text, &body);
    if (fps_head_has_false_start(head, &top)) {
        const struct fps_record *plain = top.records.at;
        fps_record_sample_clear(&head->sample);
        g_free(head->profiles);
        head->layout.comment_count = top.top_comment_count;
        take_sample(head, &text, &(struct fps_text_block){plain->start, text.end, plain->line});
    }
    return fps_head_check_top_marks(head, &top, error);
}

/* Read as delimited text, a Matrix Market banner would pass for a comment, and the size line for a
 * record. */
static bool check_not_matrix_market(const fps_head *head, const char *start, GError **error)
{
    static const char banner[] = "%%MatrixMarket";
    return g_ascii_strncasecmp(start, banner, strlen(banner)) != 0 ||
           fps_fail(error, FPS_INVALID, "%s:1: this is Matrix Market%s", head->name,
                    fps_format_spec_has(head->spec, FPS_ROLE_ID) ? "; set input.format to \"mtx\""
                                                                 : ", which is not a table");
}

/* Whether the first line is "label"<tab>"text", as a program writes it that quotes every field. */
static bool has_quoted_fields(const struct fps_text_block *text)
{
    size_t size = text->start < text->end ? strcspn(text->start, "\r\n") : 0;
    return size > 0 && *text->start == '"' && text->start[size - 1] == '"' &&
           memmem(text->start, size, "\"\t\"", 3) != NULL;
}

bool fps_head_detect(fps_head *head, struct fps_text_block text, GError **error)
{
    head->layout = fps_numbers_layout(head->input);
    head->layout.dialect.has_attributes = head->spec->shares_ids && !head->spec->is_ragged;
    if (head->spec->is_verbatim) {
        head->layout.dialect =
            (struct fps_dialect){"\t", no_comments, .is_verbatim = !has_quoted_fields(&text)};
        return detect_delimited(head, text, error);
    }
    if (fps_json_lines_detect(&text))
        return detect_json(head, &text, error);
    size_t blanks = text.start < text.end ? strspn(text.start, " \t\r\n") : 0;
    if (text.start + blanks >= text.end)
        return true;
    if (g_strcmp0(head->input->format, "jsonl") == 0 &&
        (strchr("[{", text.start[blanks]) != NULL ||
         memmem(text.start, (size_t)(text.end - text.start), "\n{\"", 3) != NULL))
        return fps_fail(error, FPS_INVALID,
                        "%s:1: this is not JSON Lines, which has one whole object on each line",
                        head->name);
    return check_not_matrix_market(head, text.start, error) && detect_delimited(head, text, error);
}

bool fps_head_read(fps_head *head, fps_lines *lines, GError **error)
{
    struct fps_dialect dialect = {"\t", fps_numbers_layout(head->input).dialect.comments,
                                  .shape.width = SIZE_MAX};
    struct fps_text_block text = {0};
    for (bool whole = false; !whole;) {
        if (!fps_lines_peek(lines, &text, &whole, error))
            return false;
        g_auto(fps_tokenizer) tokenizer;
        fps_tokenizer_start(&tokenizer, &dialect, &text);
        size_t count = 0;
        while (count <= FPS_TYPE_RECORDS + FPS_MAX_TITLES && fps_tokenizer_next(&tokenizer))
            count++;
        whole |= count > FPS_TYPE_RECORDS + FPS_MAX_TITLES ||
                 (count > 1 && text.end - text.start > MAX_HEAD_BYTES);
    }
    return fps_head_detect(head, text, error);
}

void fps_head_clear(fps_head *head)
{
    g_clear_pointer(&head->layout.header, g_strfreev);
    g_clear_pointer(&head->names, g_strfreev);
    g_clear_pointer(&head->keys, fps_json_keys_free);
    g_clear_pointer(&head->profiles, g_free);
    fps_record_sample_clear(&head->sample);
}

bool fps_head_fail_at(const fps_head *head, GError **error)
{
    if (head->is_private && error != NULL && fps_error_status(*error) == FPS_CONFLICT)
        return false;
    g_prefix_error(error, "%s:%" PRIu64 ": ", head->name, head->line);
    return fps_error_recode(error, FPS_INVALID);
}
