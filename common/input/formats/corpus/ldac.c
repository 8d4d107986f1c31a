/* The format `ldac`: each line is a document, as the number of its terms and then WORD:COUNT for
 * each. Words are numbered from 0. */
#include "common/input/formats/corpus/term_buffer.h"

static bool read_term(const struct fps_record *record, size_t column, struct fps_term *term,
                      GError **error)
{
    struct fps_field field = record->fields[column];
    const char *colon = memchr(field.text, ':', field.size);
    size_t size = colon != NULL ? (size_t)(colon - field.text) : 0;
    uint64_t word = 0, count = 0;
    struct fps_cell cell = {record, column, "term", NULL};
    if (size == 0 || !fps_field_count((struct fps_field){field.text, size}, &word) ||
        !fps_field_count((struct fps_field){colon + 1, field.size - size - 1}, &count))
        return fps_cell_fail(cell, "is not WORD:COUNT in whole numbers", error);
    if (word >= FPS_MAX_WORDS || count > INT32_MAX)
        return fps_cell_fail(cell, "is past the limit of 2^26 words or 2^31 tokens", error);
    *term = (struct fps_term){.word = (uint32_t)word, .count = (uint32_t)count};
    return true;
}

static bool on_document(void *state, G_GNUC_UNUSED const struct fps_layout *layout,
                        const struct fps_record *record, GError **error)
{
    struct fps_term_buffer *buffer = state;
    uint32_t declared = 0, bound = buffer->word_bound;
    if (!fps_cell_between((struct fps_cell){record, 0, "number of terms", NULL}, 0, INT32_MAX,
                          &declared, error))
        return false;
    if (declared != record->count - 1)
        return fps_fail(error, FPS_INVALID, "the line declares %u terms, but has %zu", declared,
                        record->count - 1);
    g_array_set_size(buffer->terms, declared);
    for (uint32_t i = 0; i < declared; i++) {
        struct fps_term *term = &g_array_index(buffer->terms, struct fps_term, i);
        if (!read_term(record, i + 1, term, error))
            return false;
        bound = MAX(bound, term->word + 1);
    }
    buffer->word_bound = bound;
    return fps_term_buffer_add_document(buffer, record->line, (struct fps_field){0}, error);
}

bool fps_corpus_ldac_read(struct fps_corpus_reader *ctx, GError **error)
{
    struct fps_layout layout = fps_numbers_layout(ctx->input);
    struct fps_record_handler handler = {on_document, fps_term_buffer_end_block, ctx->buffers};
    for (; ctx->file < fps_source_file_count(ctx->source); ctx->file++) {
        fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
        struct fps_text_block head;
        bool whole = false;
        if (lines == NULL || !fps_lines_peek(lines, &head, &whole, error))
            return false;
        layout.start = head.start;
        uint64_t count = 0;
        if (!fps_reader_read_rest(ctx->reader, &layout, &handler, &count, error))
            return false;
    }
    return fps_reader_finish(ctx->reader, error);
}
