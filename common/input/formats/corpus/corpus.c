#include "common/input/formats/corpus/term_buffer.h"
#include "common/input/ids/id_remap.h"

#include <stdlib.h>

static const struct format {
    const char *name;
    bool (*read)(struct fps_corpus_reader *reading, GError **error);
    bool numbered;
    uint32_t first_number;
    const char *accepted[3], *refused[5];
    const char *reason;
} formats[] = {
    {"text", fps_corpus_text_read, .refused = {"header", "separator", "comment", "missing"},
     .reason = "each line of the format \"text\" is a document; for a table, use \"csv\""},
    {"csv", fps_corpus_csv_read, .accepted = {"id", "text"}},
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

static int compare_places(const void *left, const void *right)
{
    const struct fps_document_position *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Returns the number of each ticket. */
static uint32_t *number_documents(const GPtrArray *all, uint32_t count, fps_ids **ids)
{
    g_autofree struct fps_document_position *documents = g_new(struct fps_document_position, count);
    size_t gathered = 0;
    for (guint thread = 0; thread < all->len; thread++) {
        struct fps_term_buffer *buffer = all->pdata[thread];
        FPS_EACH (document, buffer->documents)
            documents[gathered++] = *document;
        fps_list_clear(buffer->documents);
    }
    qsort(documents, gathered, sizeof *documents, compare_places);
    uint32_t *numbers = g_new(uint32_t, count);
    *ids = fps_ids_new(count);
    for (uint32_t number = 0; number < gathered; number++) {
        const char *id = documents[number].id;
        numbers[documents[number].temp_id] = number;
        if (id != NULL)
            fps_ids_append(*ids, id, strlen(id));
        else
            append_number(*ids, number + 1);
    }
    return numbers;
}

static fps_ids *list_numbered_words(const struct fps_corpus_reader *reading, const GPtrArray *all)
{
    uint32_t count = reading->declared_words;
    for (guint thread = 0; thread < all->len; thread++)
        count = MAX(count, ((const struct fps_term_buffer *)all->pdata[thread])->word_bound);
    fps_ids *words = fps_ids_new(count);
    for (uint32_t word = 0; word < count; word++)
        append_number(words, word + fps_corpus_first_number(reading->input));
    return words;
}

struct renumbering {
    const fps_id_remap *words; /* NULL if they are numbers already */
    const uint32_t *documents;
};

static void renumber_block(const void *context, void *data, size_t size_bytes)
{
    const struct renumbering *how = context;
    struct fps_term *terms = data;
    size_t count = size_bytes / sizeof *terms;
    if (how->words != NULL)
        fps_id_remap_apply(how->words, data, count, sizeof *terms / sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        terms[i].document = how->documents[terms[i].document];
}

static bool number_all(const struct fps_corpus_reader *reading, const GPtrArray *all,
                       fps_dictionary *dictionary, struct fps_corpus *corpus, GError **error)
{
    g_autoptr(fps_id_remap) numbering = NULL;
    if (fps_corpus_is_numbered(reading->input))
        corpus->words = list_numbered_words(reading, all);
    else if ((numbering = fps_id_remap_new(dictionary, &corpus->words, error)) == NULL)
        return false;
    if (reading->declared_documents > 0) {
        corpus->documents = fps_ids_new_sequence(reading->declared_documents);
        return true;
    }
    g_autofree uint32_t *numbers =
        number_documents(all, (uint32_t)reading->temp_ids, &corpus->documents);
    return fps_spool_edit(corpus->terms, all->len, renumber_block,
                          &(struct renumbering){numbering, numbers}, error);
}

bool fps_corpus_read(fps_source *source, struct fps_corpus *corpus, struct fps_plan *plan,
                     GError **error)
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
    struct fps_corpus_reader reading = {source, input, plan, reader, .spool = corpus->terms};
    g_autoptr(fps_dictionary) dictionary = fps_dictionary_new();
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(fps_term_buffer_free);
    while (all->len < MAX(resources->threads, 1))
        g_ptr_array_add(all, fps_term_buffer_new(&reading, dictionary));
    reading.buffers = all->pdata;
    if (!format->read(&reading, error))
        return false;
    for (guint thread = 0; thread < all->len; thread++)
        if (!fps_term_buffer_flush(all->pdata[thread], error))
            return false;
    return number_all(&reading, all, dictionary, corpus, error);
}

void fps_corpus_clear(struct fps_corpus *corpus)
{
    g_clear_pointer(&corpus->words, fps_ids_free);
    g_clear_pointer(&corpus->documents, fps_ids_free);
    g_clear_pointer(&corpus->terms, fps_spool_free);
}
