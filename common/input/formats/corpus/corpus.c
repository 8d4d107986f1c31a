#include "common/input/formats/corpus/term_buffer.h"
#include "common/input/ids/id_remap.h"

#include <stdlib.h>

static const struct format {
    const char *name;
    bool (*read)(struct fps_corpus_reader *ctx, GError **error);
    bool numbered;
    uint32_t first_number;
    const char *accepted[3], *refused[5];
    const char *reason;
} formats[] = {
    {"text", fps_corpus_text_read, .refused = {"header", "separator", "comment", "missing"},
     .reason = "each line of the format \"text\" is a document; for a table, use \"csv\""},
    {"csv", fps_corpus_csv_read, .accepted = {"id", "text"}},
    {"jsonl", fps_corpus_csv_read, .accepted = {"id", "text"}},
    {"uci", fps_corpus_uci_read, true, 1, .accepted = {"vocabulary_file"},
     .refused = {"header", "missing"}, .reason = "the format \"uci\" has a fixed layout"},
    {"ldac", fps_corpus_ldac_read, true, 0, .accepted = {"vocabulary_file"},
     .refused = {"header", "missing"}, .reason = "the format \"ldac\" has a fixed layout"},
};

/* A job has checked its format against the app's. */
static const struct format *format_of(const struct fps_input *input)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_strcmp0(formats[i].name, input->format) == 0)
            return &formats[i];
    return &formats[0];
}

bool fps_corpus_is_numbered(const struct fps_input *input)
{
    return format_of(input)->numbered;
}

uint32_t fps_corpus_first_number(const struct fps_input *input)
{
    return format_of(input)->first_number;
}

static void append_number(fps_ids *ids, uint32_t number)
{
    char digits[FPS_DECIMAL_BYTES];
    struct fps_field text = fps_field_decimal(number, digits);
    fps_ids_append(ids, text.text, text.size);
}

static int compare_positions(const void *left, const void *right)
{
    const struct fps_document_position *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Numbers the documents in file order, and returns the number for each temporary id. */
static uint32_t *number_documents(const struct fps_corpus_reader *ctx, const GPtrArray *buffers,
                                  fps_ids **ids)
{
    uint32_t count = (uint32_t)ctx->temp_ids;
    g_autofree struct fps_document_position *documents = g_new(struct fps_document_position, count);
    size_t gathered = 0;
    for (guint thread = 0; thread < buffers->len; thread++) {
        struct fps_term_buffer *buffer = buffers->pdata[thread];
        FPS_EACH (document, buffer->documents)
            documents[gathered++] = *document;
        fps_list_clear(buffer->documents);
    }
    qsort(documents, gathered, sizeof *documents, compare_positions);
    uint32_t *numbers = g_new(uint32_t, count);
    *ids = fps_ids_new(count);
    for (uint32_t number = 0; number < gathered; number++) {
        const char *id = documents[number].id;
        numbers[documents[number].temp_id] = number;
        if (id != NULL)
            fps_ids_append(*ids, id, strlen(id));
        else
            append_number(*ids,
                          (uint32_t)fps_skip_log_number(fps_source_skips(ctx->source), number));
    }
    return numbers;
}

static fps_ids *list_numbered_words(const struct fps_corpus_reader *ctx, const GPtrArray *buffers)
{
    uint32_t count = ctx->declared_words;
    for (guint thread = 0; thread < buffers->len; thread++)
        count = MAX(count, ((const struct fps_term_buffer *)buffers->pdata[thread])->word_bound);
    fps_ids *words = fps_ids_new(count);
    for (uint32_t word = 0; word < count; word++)
        append_number(words, word + fps_corpus_first_number(ctx->input));
    return words;
}

struct remap_context {
    const fps_id_remap *words; /* NULL if they are numbers already */
    const uint32_t *documents;
};

static void remap_block(const void *context, void *data, size_t size_bytes)
{
    const struct remap_context *remap_context = context;
    struct fps_term *terms = data;
    size_t count = size_bytes / sizeof *terms;
    if (remap_context->words != NULL)
        fps_id_remap_apply(remap_context->words, data, count, sizeof *terms / sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        terms[i].document = remap_context->documents[terms[i].document];
}

static bool number_all(const struct fps_corpus_reader *ctx, const GPtrArray *buffers,
                       fps_dictionary *dictionary, struct fps_corpus *corpus, GError **error)
{
    g_autoptr(fps_id_remap) remap = NULL;
    if (fps_corpus_is_numbered(ctx->input))
        corpus->words = list_numbered_words(ctx, buffers);
    else if ((remap = fps_id_remap_new(dictionary, &corpus->words, error)) == NULL)
        return false;
    if (ctx->declared_documents > 0) {
        corpus->documents = fps_ids_new_sequence(ctx->declared_documents);
        return true;
    }
    g_autofree uint32_t *numbers = number_documents(ctx, buffers, &corpus->documents);
    return fps_spool_edit(corpus->terms, buffers->len, remap_block,
                          &(struct remap_context){remap, numbers}, error);
}

static bool read_corpus(fps_source *source, enum fps_text_version version, bool keeps_blank_lines,
                        struct fps_corpus *corpus, struct fps_plan *plan, GError **error)
{
    *corpus = (struct fps_corpus){0};
    const struct fps_input *input = fps_source_input(source);
    const struct format *format = format_of(input);
    if (!fps_input_accept_only(input, format->accepted, error) ||
        !fps_input_refuse(input, format->refused, format->reason, error))
        return false;
    const struct fps_resources *resources = fps_source_resources(source);
    corpus->terms = fps_spool_new(resources->memory_bytes, resources->spill_dir);
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    struct fps_corpus_reader ctx = {source,
                                    input,
                                    plan,
                                    reader,
                                    .spool = corpus->terms,
                                    .word_rule = fps_topic_word_rule(version),
                                    .keeps_blank_lines = keeps_blank_lines};
    g_autoptr(fps_dictionary) dictionary = fps_dictionary_new();
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(fps_term_buffer_free);
    while (buffers->len < MAX(resources->threads, 1))
        g_ptr_array_add(buffers, fps_term_buffer_new(&ctx, dictionary));
    ctx.buffers = buffers->pdata;
    if (!format->read(&ctx, error))
        return false;
    for (guint thread = 0; thread < buffers->len; thread++)
        if (!fps_term_buffer_flush(buffers->pdata[thread], error))
            return false;
    return number_all(&ctx, buffers, dictionary, corpus, error);
}

bool fps_corpus_read(fps_source *source, struct fps_corpus *corpus, struct fps_plan *plan,
                     GError **error)
{
    return read_corpus(source, FPS_TEXT_VERSION, false, corpus, plan, error);
}

bool fps_corpus_read_to_predict(fps_source *source, enum fps_text_version version,
                                struct fps_corpus *corpus, struct fps_plan *plan, GError **error)
{
    return read_corpus(source, version, true, corpus, plan, error);
}

void fps_corpus_clear(struct fps_corpus *corpus)
{
    g_clear_pointer(&corpus->words, fps_ids_free);
    g_clear_pointer(&corpus->documents, fps_ids_free);
    g_clear_pointer(&corpus->terms, fps_spool_free);
}
