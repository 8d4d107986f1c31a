/* The fast path: most lines are bare fields with one separator between them, and are split 16 bytes
 * at a time. Any other line is split again from its start by the general rules. Every block ends
 * with a newline, so no scan needs to look for the block's end. */
#include "common/input/text/tokenizer.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    INITIAL_CAPACITY = 16,
    WINDOW_BYTES = FPS_PADDING_BYTES,
};

void fps_tokenizer_start(fps_tokenizer *tokenizer, const struct fps_dialect *dialect,
                         const struct fps_text_block *block)
{
    *tokenizer = (fps_tokenizer){.record.fields = g_new(struct fps_field, INITIAL_CAPACITY),
                                 .capacity = INITIAL_CAPACITY,
                                 .at = block->start,
                                 .end = block->end,
                                 .line = block->line,
                                 .dialect = *dialect,
                                 .separator_bytes = dialect->is_verbatim || dialect->keys != NULL
                                                        ? 0
                                                        : strlen(dialect->separator),
                                 .scratch = g_string_new(NULL)};
    tokenizer->needs_slow_path[(uint8_t)FPS_BYTE_ORDER_MARK[0]] = true;
    tokenizer->needs_slow_path[(uint8_t)NO_BREAK_SPACE[0]] = true;
    for (const char *const *mark = dialect->comments; *mark != NULL; mark++)
        tokenizer->needs_slow_path[(uint8_t)(*mark)[0]] = true;
}

void fps_tokenizer_clear(fps_tokenizer *tokenizer)
{
    g_clear_pointer(&tokenizer->record.fields, g_free);
    g_clear_pointer(&tokenizer->copies, g_string_chunk_free);
    if (tokenizer->scratch != NULL)
        g_string_free(g_steal_pointer(&tokenizer->scratch), TRUE);
}

/* A bit for each byte of the window at `at` that is the separator, a quote, a space or a control
 * character, or that ends a no-break space. */
static inline unsigned find_stops(const char *at, char separator)
{
    typedef uint8_t window __attribute__((vector_size(WINDOW_BYTES)));
    window bytes;
    memcpy(&bytes, at, sizeof bytes);
    window stops = (window)((bytes <= '"') | (bytes == (uint8_t)separator) |
                            (bytes == (uint8_t)NO_BREAK_SPACE[1]));
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)stops);
#else
    unsigned mask = 0;
    for (unsigned i = 0; i < WINDOW_BYTES; i++)
        mask |= (stops[i] & 1U) << i;
    return mask;
#endif
}

static inline bool split_bare(fps_tokenizer *tokenizer)
{
    const char *at = tokenizer->at, *window = at;
    char separator = tokenizer->dialect.separator[0];
    struct fps_field *fields = tokenizer->record.fields;
    unsigned stops = find_stops(window, separator);
    for (size_t count = 0;
         count < tokenizer->capacity && !tokenizer->needs_slow_path[(uint8_t)*at];) {
        while (stops == 0)
            stops = find_stops(window += WINDOW_BYTES, separator);
        const char *stop = window + (unsigned)__builtin_ctz(stops);
        stops &= stops - 1;
        if (stop > at || (separator != ' ' && *stop == separator))
            fields[count++] = (struct fps_field){at, (size_t)(stop - at)};
        else if (separator != ' ' || count == 0)
            return false;
        at = stop + 1;
        if (*stop == separator)
            continue;
        if (*stop == '\r')
            stop = at++;
        if (*stop != '\n')
            return false;
        tokenizer->record.count = tokenizer->record.written = count;
        tokenizer->at = at;
        tokenizer->line++;
        return true;
    }
    return false;
}

static bool starts_with(const char *at, const char *mark)
{
    return *at == *mark && strncmp(at, mark, strlen(mark)) == 0;
}

static bool splits_on_blanks(const fps_tokenizer *tokenizer)
{
    return tokenizer->dialect.separator[0] == ' ';
}

/* The size of the padding at `at`: a space, a tab that is not the separator, a no-break space. */
static size_t blank_bytes(const fps_tokenizer *tokenizer, const char *at)
{
    if (*at == ' ' || (*at == '\t' && tokenizer->dialect.separator[0] != '\t'))
        return 1;
    return starts_with(at, NO_BREAK_SPACE) ? 2 : 0;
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
        if (starts_with(at, *mark))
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
                                       : starts_with(at, tokenizer->dialect.separator);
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

struct fps_field fps_tokenizer_keep(fps_tokenizer *tokenizer, GString *text)
{
    static const char padding[FPS_PADDING_BYTES] = {0};
    size_t size = text->len;
    g_string_append_len(text, padding, sizeof padding);
    if (tokenizer->copies == NULL)
        tokenizer->copies = g_string_chunk_new(4096);
    return (struct fps_field){
        g_string_chunk_insert_len(tokenizer->copies, text->str, (gssize)text->len), size};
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

static struct fps_field *add_field(fps_tokenizer *tokenizer)
{
    struct fps_record *record = &tokenizer->record;
    if (record->count == tokenizer->capacity) {
        tokenizer->capacity = MAX(2 * tokenizer->capacity, INITIAL_CAPACITY);
        record->fields = g_renew(struct fps_field, record->fields, tokenizer->capacity);
    }
    return &record->fields[record->count++];
}

/* NetworkX ends a line with the edge's attributes, as in "a b {'weight': 2}". */
static bool starts_attributes(const fps_tokenizer *tokenizer, const char *at)
{
    return *at == '{' && (at[1] == '\'' || at[1] == '"') && tokenizer->record.count > 2 &&
           at[strcspn(at, "\r\n") - 1] == '}';
}

/* Returns where the fields end. */
static const char *read_fields(fps_tokenizer *tokenizer, const char *at)
{
    for (;;) {
        struct fps_field *field = add_field(tokenizer);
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

/* Among numbers, "#12,5" is a record that was commented out, but Excel's "#N/A,5" is not. */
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
           (shape.numbers > 1 && count > 1 && first.size > mark_bytes &&
            g_ascii_isalpha(first.text[mark_bytes]));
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
    tokenizer->last_comment = comment;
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

/* Leaves no fields if the line is not a record. */
static void split_general(fps_tokenizer *tokenizer)
{
    struct fps_record *record = &tokenizer->record;
    const char *at = tokenizer->at;
    /* On any line, since files that start with one get concatenated. */
    if (starts_with(at, FPS_BYTE_ORDER_MARK))
        at += strlen(FPS_BYTE_ORDER_MARK);
    at = skip_blanks(tokenizer, at);
    record->count = 0;
    const char *comment = after_mark(tokenizer, at);
    bool is_blank = ends_line(at);
    at = comment != NULL ? read_marked(tokenizer, at, comment) : read_fields(tokenizer, at);
    trim_fields(tokenizer, is_blank);
    at += strcspn(at, "\r\n");
    at += strspn(at, "\r");
    if (*at != '\n') {
        record->error = "ends with a lone carriage return, though other lines end with a newline";
        if (record->count == 0)
            *add_field(tokenizer) =
                (struct fps_field){record->start, MAX(strcspn(record->start, "\r"), 1)};
    }
    tokenizer->at = (const char *)memchr(at, '\n', (size_t)(tokenizer->end - at)) + 1;
    tokenizer->line++;
}

static void split_verbatim(fps_tokenizer *tokenizer)
{
    const char *at =
        tokenizer->at +
        (starts_with(tokenizer->at, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0);
    const char *end = memchr(at, '\n', (size_t)(tokenizer->end - at));
    tokenizer->at = end + 1;
    tokenizer->line++;
    end -= end > at && end[-1] == '\r';
    const char *tab = memchr(at, '\t', (size_t)(end - at));
    tokenizer->record.count = 0;
    const char *stop = tab != NULL ? tab : end;
    for (at += strspn(at, " "); stop > at && stop[-1] == ' ';)
        stop--;
    if (at + strspn(at, " \t") < end || tokenizer->dialect.keeps_blank_lines)
        *add_field(tokenizer) = (struct fps_field){at, (size_t)(stop - at)};
    else
        tokenizer->blank_count++;
    if (tab != NULL && tokenizer->record.count > 0)
        *add_field(tokenizer) = (struct fps_field){tab + 1, (size_t)(end - tab - 1)};
    tokenizer->record.written = tokenizer->record.count;
}

static void split_json(fps_tokenizer *tokenizer)
{
    struct fps_record *record = &tokenizer->record;
    struct fps_field line = {tokenizer->at, strcspn(tokenizer->at, "\n")};
    tokenizer->at += line.size + 1;
    tokenizer->line++;
    record->count = 0;
    if (strspn(line.text, " \t\r") == line.size)
        return;
    do
        *add_field(tokenizer) = (struct fps_field){line.text, 0};
    while (record->count < tokenizer->dialect.keys->names->len);
    record->written = record->count;
    fps_json_lines_split(tokenizer, line);
}

static void start_record(fps_tokenizer *tokenizer)
{
    tokenizer->record.start = tokenizer->at;
    tokenizer->record.line = tokenizer->line;
    tokenizer->record.error = NULL;
}

/* Not inlined, so that the fast path saves no registers for it. */
__attribute__((noinline)) static bool next_general(fps_tokenizer *tokenizer)
{
    while (tokenizer->at < tokenizer->end) {
        start_record(tokenizer);
        if (tokenizer->dialect.keys != NULL)
            split_json(tokenizer);
        else
            (tokenizer->dialect.is_verbatim ? split_verbatim : split_general)(tokenizer);
        if (tokenizer->record.count > 0)
            return true;
    }
    return false;
}

bool fps_tokenizer_next(fps_tokenizer *tokenizer)
{
    start_record(tokenizer);
    return (tokenizer->at < tokenizer->end && tokenizer->separator_bytes == 1 &&
            split_bare(tokenizer)) ||
           next_general(tokenizer);
}

const char *fps_dialect_last_record_end(const struct fps_dialect *dialect,
                                        const struct fps_text_block *block)
{
    if (dialect->is_verbatim || dialect->keys != NULL)
        return block->end;
    fps_tokenizer tokenizer;
    fps_tokenizer_start(&tokenizer, dialect, block);
    for (const char *quote;
         !tokenizer.in_quote &&
         (quote = memchr(tokenizer.at, '"', (size_t)(tokenizer.end - tokenizer.at))) != NULL;) {
        const char *newline = memrchr(tokenizer.at, '\n', (size_t)(quote - tokenizer.at));
        if (newline != NULL)
            tokenizer.at = newline + 1;
        start_record(&tokenizer);
        split_general(&tokenizer);
    }
    fps_tokenizer_clear(&tokenizer);
    return tokenizer.in_quote ? tokenizer.record.start : block->end;
}
