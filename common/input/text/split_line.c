/* The general rules by which a line of delimited text is split: quotes, padding and comments. */
#include "common/input/text/tokenizer_private.h"

static bool splits_on_blanks(const fps_tokenizer *tokenizer)
{
    return tokenizer->dialect.separator[0] == ' ';
}

/* The size of the padding at `at`: a space, a tab that is not the separator, a no-break space. */
static size_t blank_bytes(const fps_tokenizer *tokenizer, const char *at)
{
    if (*at == ' ' || (*at == '\t' && tokenizer->dialect.separator[0] != '\t'))
        return 1;
    return fps_starts_with(at, FPS_NO_BREAK_SPACE) ? 2 : 0;
}

static const char *skip_blanks(const fps_tokenizer *tokenizer, const char *at)
{
    for (size_t size; (size = blank_bytes(tokenizer, at)) > 0;)
        at += size;
    return at;
}

/* What follows the comment mark at `at`, or NULL if there is none. */
static const char *after_mark(const fps_tokenizer *tokenizer, const char *at)
{
    for (const char *const *mark = tokenizer->dialect.comments; *mark != NULL; mark++)
        if (fps_starts_with(at, *mark))
            return at + strlen(*mark);
    return NULL;
}

/* After a field, a mark starts a comment only where it cannot be part of an id: it follows a
 * number, or it stands alone between blank-separated fields. */
static bool starts_trailing_comment(const fps_tokenizer *tokenizer, struct fps_field before,
                                    const char *at)
{
    const char *text = after_mark(tokenizer, at);
    if (text == NULL)
        return false;
    if (splits_on_blanks(tokenizer))
        return *text == ' ';
    return (*text == ' ' || text[-1] == ' ') && fps_field_is_integer(before);
}

static bool ends_line(const char *at)
{
    return *at == '\n' || *at == '\r';
}

static bool at_separator(const fps_tokenizer *tokenizer, const char *at)
{
    return splits_on_blanks(tokenizer) ? *at == ' ' || *at == '\t'
                                       : fps_starts_with(at, tokenizer->dialect.separator);
}

static const char *read_plain(const fps_tokenizer *tokenizer, const char *at,
                              struct fps_field *field)
{
    *field = (struct fps_field){at, 0};
    while (!ends_line(at) && !at_separator(tokenizer, at)) {
        const char *next = skip_blanks(tokenizer, at);
        if (next > at && starts_trailing_comment(tokenizer, *field, next))
            return at;
        if (next == at)
            field->size = (size_t)(++next - field->text);
        else if (splits_on_blanks(tokenizer))
            next = at + blank_bytes(tokenizer, at);
        at = next;
    }
    return at;
}

static struct fps_field unescape(fps_tokenizer *tokenizer, struct fps_field field)
{
    GString *text = g_string_truncate(tokenizer->scratch, 0);
    for (const char *at = field.text; at < field.text + field.size; at += *at == '"' ? 2 : 1)
        g_string_append_c(text, *at);
    return fps_tokenizer_keep(tokenizer, text);
}

/* The quote that closes the one at `open`, or the block's end. */
static const char *find_close(const fps_tokenizer *tokenizer, const char *open, uint64_t *newlines)
{
    bool spans_tab = false;
    for (const char *at = open + 1; at < tokenizer->end; at++) {
        if (*at == '"' && *++at != '"')
            return at - 1;
        *newlines += *at == '\n';
        spans_tab |= *at == '\t';
        /* More likely records between two stray quotes than one field. */
        if (spans_tab && *newlines > 0 && tokenizer->dialect.separator[0] == '\t')
            return NULL;
    }
    return tokenizer->end;
}

static const char *read_quoted(fps_tokenizer *tokenizer, const char *open, struct fps_field *field)
{
    uint64_t newlines = 0;
    const char *close = find_close(tokenizer, open, &newlines);
    bool closed = close != NULL && close < tokenizer->end;
    tokenizer->in_quote |= close == tokenizer->end;
    if (closed) {
        const char *next =
            splits_on_blanks(tokenizer) ? close + 1 : skip_blanks(tokenizer, close + 1);
        if (ends_line(next) || at_separator(tokenizer, next)) {
            *field = (struct fps_field){open + 1, (size_t)(close - open - 1)};
            if (memchr(field->text, '"', field->size) != NULL)
                *field = unescape(tokenizer, *field);
            tokenizer->line += newlines;
            return next;
        }
    }
    /* Tab-separated files often do without quoting, and then a quote is just a character. */
    if (tokenizer->dialect.separator[0] != '\t')
        tokenizer->record.error = "opens a quote that does not close at the end of a field";
    return read_plain(tokenizer, open, field);
}

/* NetworkX ends a line with the edge's attributes, as in "a b {'weight': 2}". */
static bool starts_attributes(const fps_tokenizer *tokenizer, const char *at)
{
    return *at == '{' && (at[1] == '\'' || at[1] == '"') && tokenizer->dialect.has_attributes &&
           tokenizer->record.count == 3 && at[strcspn(at, "\r\n") - 1] == '}';
}

/* Returns where the fields end. */
static const char *read_fields(fps_tokenizer *tokenizer, const char *at)
{
    for (;;) {
        struct fps_field *field = fps_tokenizer_add_field(tokenizer);
        if (starts_attributes(tokenizer, at)) {
            *field = (struct fps_field){at, strcspn(at, "\r\n")};
            return at + field->size;
        }
        at = *at == '"' ? read_quoted(tokenizer, at, field) : read_plain(tokenizer, at, field);
        if (tokenizer->record.error != NULL || !at_separator(tokenizer, at))
            return at;
        at = skip_blanks(tokenizer, at + tokenizer->separator_bytes);
        if (splits_on_blanks(tokenizer) && starts_trailing_comment(tokenizer, *field, at))
            return at;
    }
}

/* Among numbers, "#12,5" is a record that was commented out, but Excel's "#N/A,5" is not. Between
 * blanks, "#part 2" is a comment too. */
static bool has_record_shape(const fps_tokenizer *tokenizer, size_t mark_bytes)
{
    const struct fps_record *record = &tokenizer->record;
    struct fps_record_shape shape = tokenizer->dialect.shape;
    size_t count = record->count;
    while (count > 1 && record->fields[count - 1].size == 0)
        count--;
    if (record->error != NULL ||
        (shape.width != SIZE_MAX && (count > shape.width || record->count < shape.width)))
        return false;
    for (size_t column = 1; column < MIN(count, 64); column++) {
        struct fps_field field = record->fields[column];
        if ((shape.numbers >> column & 1) != 0 && field.size > 0 && !fps_field_is_number(field) &&
            !fps_field_is_missing_marker(field))
            return false;
    }
    struct fps_field first = record->fields[0];
    return (shape.numbers & 1) == 0 || fps_field_is_missing_marker(first) ||
           (shape.numbers > 1 && count > 1 && !splits_on_blanks(tokenizer) &&
            first.size > mark_bytes && g_ascii_isalpha(first.text[mark_bytes]));
}

/* Reads the line at `at`, which has `comment` after a mark, as a record if it has the shape of
 * one. Returns where its fields end. */
static const char *read_marked(fps_tokenizer *tokenizer, const char *at, const char *comment)
{
    struct fps_record_shape shape = tokenizer->dialect.shape;
    bool is_tight = !g_ascii_isspace(*comment) && after_mark(tokenizer, comment) == NULL;
    uint64_t line = tokenizer->line;
    if (shape.width > 0 && (is_tight || shape.starts_with_text)) {
        const char *end = read_fields(tokenizer, at);
        if (tokenizer->in_quote || has_record_shape(tokenizer, (size_t)(comment - at)))
            return end;
    }
    tokenizer->record.count = 0;
    tokenizer->record.error = NULL;
    tokenizer->line = line;
    tokenizer->comment_count++;
    return at;
}

/* Leaves no fields if all are empty, unless such a row is a record. */
static void trim_fields(fps_tokenizer *tokenizer, bool is_blank)
{
    struct fps_record *record = &tokenizer->record;
    record->written = record->count;
    while (record->count > 0 && record->fields[record->count - 1].size == 0)
        record->count--;
    if (record->count == 0 && record->written > 0 && !is_blank) {
        record->count = tokenizer->dialect.keeps_empty_rows;
        tokenizer->blank_count += record->count == 0;
    }
    if (splits_on_blanks(tokenizer))
        record->written = record->count;
}

/* Whether anything but blank lines follows `at` in the block. */
static bool has_more(fps_tokenizer *tokenizer, const char *at)
{
    const char **next = &tokenizer->next_filled;
    for (*next = *next != NULL && *next > at ? *next : at;
         *next < tokenizer->end && g_ascii_isspace(**next);)
        ++*next;
    return *next < tokenizer->end;
}

void fps_tokenizer_split_line(fps_tokenizer *tokenizer)
{
    struct fps_record *record = &tokenizer->record;
    const char *at = tokenizer->at;
    /* On any line, since files that start with one get concatenated. */
    if (fps_starts_with(at, FPS_BYTE_ORDER_MARK))
        at += strlen(FPS_BYTE_ORDER_MARK);
    at = skip_blanks(tokenizer, at);
    record->count = 0;
    const char *comment = after_mark(tokenizer, at);
    bool is_blank =
        ends_line(at) && !(tokenizer->dialect.keeps_blank_lines && has_more(tokenizer, at));
    at = comment != NULL ? read_marked(tokenizer, at, comment) : read_fields(tokenizer, at);
    trim_fields(tokenizer, is_blank);
    at += strcspn(at, "\r\n");
    at += strspn(at, "\r");
    if (*at != '\n') {
        record->error = "ends with a lone carriage return, though other lines end with a newline";
        if (record->count == 0)
            *fps_tokenizer_add_field(tokenizer) =
                (struct fps_field){record->start, MAX(strcspn(record->start, "\r"), 1)};
    }
    tokenizer->at = (const char *)memchr(at, '\n', (size_t)(tokenizer->end - at)) + 1;
    tokenizer->line++;
}
