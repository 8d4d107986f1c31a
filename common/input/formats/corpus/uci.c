/* The format `uci`: three lines with the numbers of documents, words and entries, and then a
 * document, a word and a count on each line. Both are numbered from 1. A later file either goes on
 * where the last one stopped, or has a header of its own and further documents. */
#include "common/input/formats/corpus/term_buffer.h"

#include <inttypes.h>

struct header {
    const char *name; /* of its file; NULL before the first header */
    uint64_t line;
    uint32_t documents, words, entries;
    uint32_t first_document;
    uint64_t found; /* entries so far */
};

static uint32_t max_rows(uint32_t limit)
{
    return (uint32_t)MIN(fps_max_declared_rows(), limit);
}

static bool check_entries(const struct header *header, GError **error)
{
    return header->found == header->entries ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the header declares %u entries, but there are %" PRIu64,
                    header->name, header->line, header->entries, header->found);
}

static bool read_size(const struct fps_record *record, const char *what, uint32_t max,
                      uint32_t *size, GError **error)
{
    if (record->count != 1)
        return fps_fail(error, FPS_INVALID, "expected the %s alone on a line, not \"%s\"", what,
                        fps_record_excerpt(record).text);
    return fps_cell_between((struct fps_cell){record, 0, what, NULL}, 0, max, size, error);
}

static bool read_header(struct fps_corpus_reader *ctx, const struct fps_record *records,
                        struct header *header, GError **error)
{
    *header = (struct header){fps_source_file_at(ctx->source, ctx->file)->name, records[2].line,
                              .first_document = ctx->declared_documents};
    const char *names[] = {"number of documents", "number of words", "number of entries"};
    uint32_t *sizes[] = {&header->documents, &header->words, &header->entries};
    uint32_t max[] = {max_rows(INT32_MAX) - header->first_document, max_rows(FPS_MAX_WORDS),
                      INT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        if (!read_size(&records[i], names[i], max[i], sizes[i], error))
            return fps_fail_within(error, "%s:%" PRIu64 ": ", header->name, records[i].line);
    ctx->declared_documents += header->documents;
    ctx->declared_words = MAX(ctx->declared_words, header->words);
    return true;
}

/* Reads up to the first entry, which layout->start then points at. */
static bool read_preamble(struct fps_corpus_reader *ctx, fps_lines *lines, struct header *header,
                          struct fps_layout *layout, GError **error)
{
    for (bool whole = false; !whole;) {
        struct fps_text_block head;
        if (!fps_lines_peek(lines, &head, &whole, error))
            return false;
        g_auto(fps_record_sample) sample;
        fps_record_sample_take(&sample, &layout->dialect, &head, FPS_LAYOUT_RECORDS);
        size_t count = sample.records.count;
        layout->start = head.start;
        if (count == 0 ? whole : header->name != NULL && sample.records.at[0].count > 1)
            return true;
        if (count >= 3) {
            layout->start = strchr(sample.records.at[2].start, '\n') + 1;
            return check_entries(header, error) &&
                   read_header(ctx, sample.records.at, header, error);
        }
    }
    return fps_fail(error, FPS_INVALID,
                    "%s: expected the numbers of documents, words and entries on three lines",
                    fps_source_file_at(ctx->source, ctx->file)->name);
}

static bool on_entry(void *state, G_GNUC_UNUSED const struct fps_layout *layout,
                     const struct fps_record *record, GError **error)
{
    struct fps_term_buffer *buffer = state;
    const struct header *header = buffer->parent->context;
    uint32_t document = 0, word = 0, count = 0;
    return fps_cell_between((struct fps_cell){record, 0, "document", NULL}, 1, header->documents,
                            &document, error) &&
           fps_cell_between((struct fps_cell){record, 1, "word", NULL}, 1, header->words, &word,
                            error) &&
           fps_cell_between((struct fps_cell){record, 2, "count", NULL}, 0, INT32_MAX, &count,
                            error) &&
           fps_term_buffer_add_term(
               buffer, (struct fps_term){word - 1, header->first_document + document - 1, count},
               error);
}

static bool read_files(struct fps_corpus_reader *ctx, struct header *header, GError **error)
{
    struct fps_layout layout = fps_numbers_layout(ctx->input);
    struct fps_record_handler handler = {on_entry, fps_term_buffer_end_block, ctx->buffers};
    for (; ctx->file < fps_source_file_count(ctx->source); ctx->file++) {
        fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
        uint64_t count = 0;
        if (lines == NULL || !read_preamble(ctx, lines, header, &layout, error) ||
            !fps_reader_read_rest(ctx->reader, &layout, &handler, &count, error))
            return false;
        header->found += count;
    }
    return check_entries(header, error) && fps_reader_finish(ctx->reader, error);
}

bool fps_corpus_uci_read(struct fps_corpus_reader *ctx, GError **error)
{
    struct header header = {0};
    ctx->context = &header;
    bool ok = read_files(ctx, &header, error);
    ctx->context = NULL;
    return ok;
}
