/* Files whose lines are taken whole: the format `text`, with a document on each, and vocabularies.
 * Quotes and comment marks mean nothing in them. */
#include "common/base/text.h"
#include "common/input/formats/corpus/term_buffer.h"

#include <inttypes.h>

static const char *find_block_end(G_GNUC_UNUSED void *context, const struct fps_text_block *block)
{
    return block->end;
}

/* Moves past the next line, and gives it without the spaces around it. */
static bool next_line(struct fps_text_block *rest, struct fps_field *text, uint64_t *line)
{
    if (rest->start == rest->end)
        return false;
    const char *start = rest->start, *end = memchr(start, '\n', (size_t)(rest->end - start));
    rest->start = end + 1;
    *line = rest->line++;
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (start < end && g_ascii_isspace(end[-1]))
        end--;
    *text = (struct fps_field){start, (size_t)(end - start)};
    return true;
}

static bool parse_documents(void *context, const struct fps_text_block *block, unsigned thread,
                            GError **error)
{
    const struct fps_corpus_reader *ctx = context;
    struct fps_text_block rest = *block;
    struct fps_skip_block blanks = {ctx->file, .line = block->line};
    struct fps_field text;
    bool ok = true;
    for (uint64_t line = 0; ok && next_line(&rest, &text, &line);) {
        if (text.size == 0 && !ctx->keeps_blank_lines) {
            *fps_list_add(blanks.skips) = blanks.kept;
            continue;
        }
        ok = fps_term_buffer_add_text(ctx->buffers[thread], line, (struct fps_field){0}, text,
                                      error);
        blanks.kept++;
    }
    fps_skip_log_add(fps_source_skips(ctx->source), blanks);
    return ok;
}

static void count_blank_lines(const struct fps_corpus_reader *ctx)
{
    fps_skip_log *log = fps_source_skips(ctx->source);
    fps_skip_log_finish(log);
    uint64_t count = fps_skip_log_count(log);
    if (count > 0)
        fps_plan_add_decision(
            ctx->plan, "%" PRIu64 " blank line%s skipped; a document's id is its line number",
            count, fps_plural(count));
}

bool fps_corpus_text_read(struct fps_corpus_reader *ctx, GError **error)
{
    unsigned threads = fps_source_resources(ctx->source)->threads;
    struct fps_text_block_handler handler = {find_block_end, parse_documents, ctx};
    for (; ctx->file < fps_source_file_count(ctx->source); ctx->file++) {
        fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
        if (lines == NULL || !fps_lines_parse(lines, threads, &handler, error))
            return false;
    }
    fps_reader_note(ctx->reader, "a document on each line that is not blank");
    count_blank_lines(ctx);
    ctx->plan->records_read = ctx->temp_ids;
    return ctx->temp_ids > 0 ||
           fps_fail(error, FPS_INVALID, "%s: no records", fps_source_file_at(ctx->source, 0)->name);
}

struct vocabulary {
    const char *name;
    GPtrArray *words;
};

static bool parse_words(void *context, const struct fps_text_block *block,
                        G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct vocabulary *vocabulary = context;
    struct fps_text_block rest = *block;
    struct fps_field word;
    for (uint64_t line = 0; next_line(&rest, &word, &line);) {
        if (word.size > FPS_MAX_ID_BYTES)
            return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": \"%s\" is too long for a word",
                            vocabulary->name, line, fps_field_excerpt(word).text);
        if (word.size > 0)
            g_ptr_array_add(vocabulary->words, g_strndup(word.text, word.size));
    }
    return true;
}

GPtrArray *fps_vocabulary_read(const fps_source *source, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < fps_source_file_count(source); i++) {
        const struct fps_source_file *file = fps_source_file_at(source, i);
        struct vocabulary vocabulary = {file->name, words};
        struct fps_text_block_handler handler = {find_block_end, parse_words, &vocabulary};
        g_autoptr(fps_lines) lines = fps_lines_open(file, error);
        if (lines == NULL || !fps_lines_parse(lines, 1, &handler, error))
            return NULL;
    }
    return g_steal_pointer(&words);
}
