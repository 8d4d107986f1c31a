#include "common/input/formats/corpus/term_buffer.h"

#include "common/base/sizes.h"
#include "common/input/text/words.h"

enum {
    BLOCK_TERMS = FPS_SIZE(1 << 16, 16)
};

struct fps_term_buffer *fps_term_buffer_new(struct fps_corpus_reader *reading,
                                            fps_dictionary *dictionary)
{
    struct fps_term_buffer *bags = g_new0(struct fps_term_buffer, 1);
    bags->reading = reading;
    bags->ids = g_string_chunk_new(1 << 16);
    bags->terms = g_array_new(FALSE, FALSE, sizeof(struct fps_term));
    bags->words = g_string_new(NULL);
    bags->places = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    fps_lookups_start(&bags->lookups, dictionary);
    return bags;
}

void fps_term_buffer_free(void *self)
{
    struct fps_term_buffer *bags = self;
    fps_list_clear(bags->documents);
    g_string_chunk_free(bags->ids);
    g_free(bags->block);
    g_array_unref(bags->terms);
    g_string_free(bags->words, TRUE);
    g_array_unref(bags->places);
    g_free(bags);
}

bool fps_term_buffer_flush(struct fps_term_buffer *bags, GError **error)
{
    size_t size_bytes = bags->block_count * sizeof *bags->block;
    if (size_bytes == 0)
        return true;
    bags->block_count = 0;
    void *block = g_realloc(g_steal_pointer(&bags->block), size_bytes);
    return fps_spool_add(bags->reading->spool, g_bytes_new_take(block, size_bytes), NULL, error);
}

/* Nothing refers to a block's text once its record has been taken. */
void fps_term_buffer_end_block(G_GNUC_UNUSED void *bags)
{
}

bool fps_term_buffer_add_term(struct fps_term_buffer *bags, struct fps_term term, GError **error)
{
    if (term.count == 0)
        return true;
    if (bags->block == NULL)
        bags->block = g_new(struct fps_term, BLOCK_TERMS);
    bags->block[bags->block_count++] = term;
    return bags->block_count < BLOCK_TERMS || fps_term_buffer_flush(bags, error);
}

bool fps_term_buffer_add_document(struct fps_term_buffer *bags, uint64_t line, struct fps_field id,
                                  GError **error)
{
    uint64_t ticket = __atomic_fetch_add(&bags->reading->tickets, 1, __ATOMIC_RELAXED);
    if (ticket >= INT32_MAX)
        return fps_fail(error, FPS_FAILED, "a corpus has at most %d documents", INT32_MAX);
    *fps_list_add(bags->documents) = (struct fps_document_position){
        line, (uint32_t)bags->reading->part, (uint32_t)ticket,
        id.size > 0 ? g_string_chunk_insert_len(bags->ids, id.text, (gssize)id.size) : NULL};
    for (guint i = 0; i < bags->terms->len; i++) {
        struct fps_term term = g_array_index(bags->terms, struct fps_term, i);
        term.document = (uint32_t)ticket;
        if (!fps_term_buffer_add_term(bags, term, error))
            return false;
    }
    return true;
}

/* Leaves one term for each word. No word is a number, so none is its own ticket. */
static void merge_repeats(struct fps_term_buffer *bags, size_t count)
{
    struct fps_term *terms = (void *)bags->terms->data;
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word = terms[i].word, index = word - FPS_NUMERIC_ID_LIMIT;
        if (index >= bags->places->len)
            g_array_set_size(bags->places, index + 1);
        uint32_t *place = &g_array_index(bags->places, uint32_t, index);
        if (*place < kept && terms[*place].word == word) {
            terms[*place].count++;
        } else {
            *place = kept;
            terms[kept++] = (struct fps_term){.word = word, .count = 1};
        }
    }
    g_array_set_size(bags->terms, kept);
}

bool fps_term_buffer_add_text(struct fps_term_buffer *bags, uint64_t line, struct fps_field id,
                              struct fps_field text, GError **error)
{
    static const char padding[FPS_PADDING_BYTES] = {0};
    fps_words_split(text, g_string_truncate(bags->words, 0));
    /* A word takes at least two bytes and its NUL. */
    g_array_set_size(bags->terms, (guint)(bags->words->len / 3));
    g_string_append_len(bags->words, padding, sizeof padding);
    size_t count = 0;
    for (const char *at = bags->words->str; *at != '\0'; count++) {
        struct fps_field word = {at, strlen(at)};
        fps_lookups_add(&bags->lookups, word,
                        &g_array_index(bags->terms, struct fps_term, count).word);
        at += word.size + 1;
    }
    fps_lookups_flush(&bags->lookups);
    merge_repeats(bags, count);
    return fps_term_buffer_add_document(bags, line, id, error);
}

bool fps_cell_between(struct fps_cell cell, uint32_t least, uint32_t most, uint32_t *value,
                      GError **error)
{
    struct fps_field field = fps_cell_field(cell);
    if (field.size > 2 && memcmp(field.text + field.size - 2, ".0", 2) == 0)
        field.size -= 2;
    uint64_t number = 0;
    if (fps_field_count(field, &number) && number >= least && number <= most) {
        *value = (uint32_t)number;
        return true;
    }
    g_autofree char *cause = g_strdup_printf("is not a whole number from %u to %u", least, most);
    return fps_cell_fail(cell, cause, error);
}
