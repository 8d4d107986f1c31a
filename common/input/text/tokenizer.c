/* The fast path: most lines are bare fields with one separator between them, and are split 16 bytes
 * at a time. Any other line is split again from its start by the general rules. Every block ends
 * with a newline, so no scan needs to look for the block's end. */
#include "common/input/text/tokenizer_private.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    WINDOW_BYTES = FPS_PADDING_BYTES,
};

void fps_tokenizer_start(fps_tokenizer *tokenizer, const struct fps_dialect *dialect,
                         const struct fps_text_block *block)
{
    *tokenizer = (fps_tokenizer){.record.fields = g_new(struct fps_field, FPS_INITIAL_FIELDS),
                                 .capacity = FPS_INITIAL_FIELDS,
                                 .at = block->start,
                                 .end = block->end,
                                 .line = block->line,
                                 .dialect = *dialect,
                                 .separator_bytes = dialect->is_verbatim || dialect->keys != NULL
                                                        ? 0
                                                        : strlen(dialect->separator),
                                 .scratch = g_string_new(NULL)};
    tokenizer->needs_slow_path[(uint8_t)FPS_BYTE_ORDER_MARK[0]] = true;
    tokenizer->needs_slow_path[(uint8_t)FPS_NO_BREAK_SPACE[0]] = true;
    tokenizer->needs_slow_path['{'] = dialect->has_attributes;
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
                            (bytes == (uint8_t)FPS_NO_BREAK_SPACE[1]));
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

static void split_verbatim(fps_tokenizer *tokenizer)
{
    const char *at =
        tokenizer->at +
        (fps_starts_with(tokenizer->at, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0);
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
        *fps_tokenizer_add_field(tokenizer) = (struct fps_field){at, (size_t)(stop - at)};
    else
        tokenizer->blank_count++;
    if (tab != NULL && tokenizer->record.count > 0)
        *fps_tokenizer_add_field(tokenizer) = (struct fps_field){tab + 1, (size_t)(end - tab - 1)};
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
        fps_tokenizer_add_field(tokenizer);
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
            (tokenizer->dialect.is_verbatim ? split_verbatim : fps_tokenizer_split_line)(tokenizer);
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
        fps_tokenizer_split_line(&tokenizer);
    }
    fps_tokenizer_clear(&tokenizer);
    if (tokenizer.in_quote)
        return tokenizer.record.start;
    /* Blank lines wait for the next block, which shows whether they are the end of the file. */
    const char *end = block->end;
    while (dialect->keeps_blank_lines && end > block->start && g_ascii_isspace(end[-1]))
        end--;
    return end == block->end || end == block->start ? end : strchr(end, '\n') + 1;
}
