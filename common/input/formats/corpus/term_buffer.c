#include "common/input/formats/corpus/term_buffer.h"

#include "common/base/sizes.h"

enum {
    BLOCK_TERMS = FPS_SIZE(1 << 16, 16)
};

struct fps_term_buffer *fps_term_buffer_new(struct fps_corpus_reader *ctx,
                                            fps_dictionary *dictionary)
{
    struct fps_term_buffer *buffer = g_new0(struct fps_term_buffer, 1);
    buffer->parent = ctx;
    buffer->ids = g_string_chunk_new(1 << 16);
    buffer->terms = g_array_new(FALSE, FALSE, sizeof(struct fps_term));
    buffer->words = g_string_new(NULL);
    buffer->positions = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    fps_lookups_start(&buffer->lookups, dictionary);
    return buffer;
}

void fps_term_buffer_free(void *self)
{
    struct fps_term_buffer *buffer = self;
    fps_list_clear(buffer->documents);
    g_string_chunk_free(buffer->ids);
    g_free(buffer->block);
    g_array_unref(buffer->terms);
    g_string_free(buffer->words, TRUE);
    g_array_unref(buffer->positions);
    g_free(buffer);
}

bool fps_term_buffer_flush(struct fps_term_buffer *buffer, GError **error)
{
    size_t size_bytes = buffer->block_count * sizeof *buffer->block;
    if (size_bytes == 0)
        return true;
    buffer->block_count = 0;
    void *block = g_realloc(g_steal_pointer(&buffer->block), size_bytes);
    return fps_spool_add(buffer->parent->spool, g_bytes_new_take(block, size_bytes), NULL, error);
}

/* Nothing refers to a block's text once its record has been handled. */
void fps_term_buffer_end_block(G_GNUC_UNUSED void *buffer)
{
}

bool fps_term_buffer_add_term(struct fps_term_buffer *buffer, struct fps_term term, GError **error)
{
    if (term.count == 0)
        return true;
    if (buffer->block == NULL)
        buffer->block = g_new(struct fps_term, BLOCK_TERMS);
    buffer->block[buffer->block_count++] = term;
    return buffer->block_count < BLOCK_TERMS || fps_term_buffer_flush(buffer, error);
}

bool fps_term_buffer_add_document(struct fps_term_buffer *buffer, uint64_t line,
                                  struct fps_field id, GError **error)
{
    uint64_t temp_id = __atomic_fetch_add(&buffer->parent->temp_ids, 1, __ATOMIC_RELAXED);
    if (temp_id >= INT32_MAX)
        return fps_fail(error, FPS_FAILED, "a corpus has at most %d documents", INT32_MAX);
    *fps_list_add(buffer->documents) = (struct fps_document_position){
        line, (uint32_t)buffer->parent->file, (uint32_t)temp_id,
        id.size > 0 ? g_string_chunk_insert_len(buffer->ids, id.text, (gssize)id.size) : NULL};
    for (guint i = 0; i < buffer->terms->len; i++) {
        struct fps_term term = g_array_index(buffer->terms, struct fps_term, i);
        term.document = (uint32_t)temp_id;
        if (!fps_term_buffer_add_term(buffer, term, error))
            return false;
    }
    return true;
}

/* For a document during which the dictionary began a new run. */
static void unify_temp_ids(struct fps_term_buffer *buffer)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    struct fps_term *term = (void *)buffer->terms->data;
    for (char *word = buffer->words->str; *word != '\0'; word += strlen(word) + 1, term++) {
        const struct fps_term *first = g_hash_table_lookup(firsts, word);
        if (first != NULL)
            term->word = first->word;
        else
            g_hash_table_insert(firsts, word, term);
    }
}

/* Leaves one term for each word. No word is a number, so none is a numeric id. */
static void merge_repeats(struct fps_term_buffer *buffer, size_t count)
{
    struct fps_term *terms = (void *)buffer->terms->data;
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word = terms[i].word, index = word - FPS_NUMERIC_ID_LIMIT;
        if (index >= buffer->positions->len)
            g_array_set_size(buffer->positions, index + 1);
        uint32_t *position = &g_array_index(buffer->positions, uint32_t, index);
        if (*position < kept && terms[*position].word == word) {
            terms[*position].count++;
        } else {
            *position = kept;
            terms[kept++] = (struct fps_term){.word = word, .count = 1};
        }
    }
    g_array_set_size(buffer->terms, kept);
}

bool fps_term_buffer_add_text(struct fps_term_buffer *buffer, uint64_t line, struct fps_field id,
                              struct fps_field text, GError **error)
{
    static const char padding[FPS_PADDING_BYTES] = {0};
    fps_words_split_by(&buffer->parent->word_rule, text, g_string_truncate(buffer->words, 0));
    /* A word takes at least two bytes and its NUL. */
    g_array_set_size(buffer->terms, (guint)(buffer->words->len / 3));
    g_string_append_len(buffer->words, padding, sizeof padding);
    size_t count = 0;
    uint32_t run = fps_dictionary_run(buffer->lookups.dictionary);
    for (const char *at = buffer->words->str; *at != '\0'; count++) {
        struct fps_field word = {at, strlen(at)};
        fps_lookups_add(&buffer->lookups, word,
                        &g_array_index(buffer->terms, struct fps_term, count).word);
        at += word.size + 1;
    }
    fps_lookups_flush(&buffer->lookups);
    if (fps_dictionary_run(buffer->lookups.dictionary) != run)
        unify_temp_ids(buffer);
    merge_repeats(buffer, count);
    return fps_term_buffer_add_document(buffer, line, id, error);
}

bool fps_cell_between(struct fps_cell cell, uint32_t min, uint32_t max, uint32_t *value,
                      GError **error)
{
    struct fps_field field = fps_cell_field(cell);
    if (field.size > 2 && memcmp(field.text + field.size - 2, ".0", 2) == 0)
        field.size -= 2;
    uint64_t number = 0;
    if (fps_field_count(field, &number) && number >= min && number <= max) {
        *value = (uint32_t)number;
        return true;
    }
    g_autofree char *cause = g_strdup_printf("is not a whole number from %u to %u", min, max);
    return fps_cell_fail(cell, cause, error);
}
