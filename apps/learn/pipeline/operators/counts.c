/* Bag-of-words operators, from tokens to their counts: hash (feature hashing) and vocabulary. */
#include "apps/learn/pipeline/operators/operator.h"
#include "common/base/text.h"

#include <stdlib.h>

/* FNV-1a, mixed. Saved models depend on it, so it never changes. */
static uint64_t hash_of(const char *token)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *token != '\0'; token++)
        hash = (hash ^ (uint8_t)*token) * UINT64_C(0x100000001b3);
    return fps_mix64(hash);
}

static int ascending(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort(uint32_t *indices, size_t count)
{
    if (count > 48) {
        qsort(indices, count, sizeof *indices, ascending);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        uint32_t index = indices[i];
        size_t place = i;
        for (; place > 0 && indices[place - 1] > index; place--)
            indices[place] = indices[place - 1];
        indices[place] = index;
    }
}

static void count_record(struct fps_fitted_node fitted, const char *token, const char *end,
                         fps_batch *out)
{
    fps_batch_reserve(out, (size_t)(end - token));
    uint32_t *indices = out->indices + out->used;
    size_t count = 0;
    for (; token < end; token += strlen(token) + 1) {
        uint64_t number =
            fitted.state != NULL
                ? GPOINTER_TO_SIZE(g_hash_table_lookup((GHashTable *)fitted.state, token))
                : 1 + hash_of(token) % fitted.node->type.width;
        indices[count] = (uint32_t)(number - 1);
        count += number > 0;
    }
    sort(indices, count);
    for (size_t i = 0, next = 0; i < count; i = next) {
        while (next < count && indices[next] == indices[i])
            next++;
        fps_batch_put(out, indices[i], (float)(next - i));
    }
    fps_batch_end_record(out);
}

static void apply(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    for (size_t r = 0; r < in->count; r++)
        count_record(fitted, in->text + in->starts[r], in->text + in->starts[r + 1], out);
}

static bool bind_hash(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->type.width = node->params.features;
    node->type.sparse = true;
    return true;
}

const struct fps_operator fps_op_hash = {
    "hash",
    FPS_TAKES(TOKENS),
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){FPS_OP_SETTING,
                                 FPS_COUNT(fps_operator_params, features, 262144, 1,
                                           FPS_MAX_FEATURES, "how many the tokens share"),
                                 {0}},
    .bind = bind_hash,
    .apply = apply,
    .name_feature = fps_name_by_number};

/* A vocabulary's cells are its NUL-terminated words in byte order, padded with NULs. */

struct word {
    uint64_t documents, last;
    char text[];
};

struct word_counts {
    GHashTable *words;
    uint64_t documents;
};

static guint hash_word(const void *word)
{
    return (guint)hash_of(word);
}

static struct word *find_word(GHashTable *words, const char *text)
{
    struct word *word = g_hash_table_lookup(words, text);
    if (word == NULL) {
        size_t size = strlen(text) + 1;
        word = g_malloc0(sizeof *word + size);
        g_hash_table_insert(words, memcpy(word->text, text, size), word);
    }
    return word;
}

static void count_documents(void *context, const fps_batch *batch)
{
    struct word_counts *word_counts = context;
    for (size_t r = 0; r < batch->count; r++) {
        word_counts->documents++;
        const char *end = batch->text + batch->starts[r + 1];
        for (const char *token = batch->text + batch->starts[r]; token < end;
             token += strlen(token) + 1) {
            struct word *word = find_word(word_counts->words, token);
            word->documents += word->last != word_counts->documents;
            word->last = word_counts->documents;
        }
    }
}

static void free_word_counts(void *data)
{
    g_hash_table_unref(((struct word_counts *)data)->words);
    g_free(data);
}

static int by_text(const void *a, const void *b)
{
    return strcmp((*(struct word *const *)a)->text, (*(struct word *const *)b)->text);
}

static int commonest_first(const void *a, const void *b)
{
    uint64_t first = (*(struct word *const *)a)->documents,
             second = (*(struct word *const *)b)->documents;
    return first != second ? (first < second) - (first > second) : by_text(a, b);
}

static GPtrArray *choose_words(GPtrArray *per_thread, const fps_operator_params *params)
{
    GHashTable *all = ((struct word_counts *)per_thread->pdata[0])->words;
    GHashTableIter each;
    struct word *word = NULL;
    for (unsigned t = 1; t < per_thread->len; t++)
        for (g_hash_table_iter_init(&each, ((struct word_counts *)per_thread->pdata[t])->words);
             g_hash_table_iter_next(&each, NULL, (void **)&word);)
            find_word(all, word->text)->documents += word->documents;
    GPtrArray *words = g_ptr_array_new();
    for (g_hash_table_iter_init(&each, all); g_hash_table_iter_next(&each, NULL, (void **)&word);)
        if (word->documents >= params->min_documents)
            g_ptr_array_add(words, word);
    if (words->len > params->max_words) {
        g_ptr_array_sort(words, commonest_first);
        g_ptr_array_set_size(words, (int)params->max_words);
    }
    g_ptr_array_sort(words, by_text);
    return words;
}

static GBytes *build_vocabulary(struct fps_stats_pass *pass, GError **error)
{
    g_autoptr(GPtrArray) per_thread = g_ptr_array_new_with_free_func(free_word_counts);
    for (unsigned t = 0; t < pass->threads; t++)
        g_ptr_array_add(per_thread,
                        g_memdup2(
                            &(struct word_counts){
                                g_hash_table_new_full(hash_word, g_str_equal, NULL, g_free), 0},
                            sizeof(struct word_counts)));
    if (!pass->scan(pass, count_documents, per_thread->pdata, error))
        return NULL;
    g_autoptr(GPtrArray) words = choose_words(per_thread, &pass->node->params);
    GString *cells = g_string_new(NULL);
    for (unsigned i = 0; i < words->len; i++)
        g_string_append_c(g_string_append(cells, ((struct word *)words->pdata[i])->text), '\0');
    do
        g_string_append_c(cells, '\0');
    while (cells->len % sizeof(int32_t) != 0);
    return g_string_free_to_bytes(cells);
}

static uint64_t count_words(GBytes *cells)
{
    const char *bytes = g_bytes_get_data(cells, NULL);
    uint64_t count = 0;
    for (size_t i = 1; i < g_bytes_get_size(cells); i++)
        count += bytes[i] == '\0' && bytes[i - 1] != '\0';
    return count;
}

static bool bind_vocabulary(fps_node *node, GError **error)
{
    node->type.width = node->found_count;
    node->type.sparse = true;
    node->cells = (struct fps_table){
        .type = FPS_I32, .rows = node->found_bytes / sizeof(int32_t), .width = 1};
    return (node->found_count > 0 && node->found_count <= node->found_bytes / 2 &&
            node->cells.rows > 0) ||
           fps_fail(error, FPS_INVALID,
                    node->params.min_documents > 1
                        ? "no token is in as many training records as min_documents asks"
                        : "the training records have no tokens");
}

/* A hash table from each word to its index + 1. The key "", which is never a token, holds the array
 * of words. */
static void *open_vocabulary(const fps_node *node, const void *cells)
{
    size_t size_bytes = fps_table_bytes(&node->cells), count = node->type.width;
    const char **words = g_malloc0(count * sizeof *words + size_bytes + 1);
    char *at = memcpy(words + count, cells, size_bytes), *end = at + size_bytes;
    GHashTable *numbers = g_hash_table_new(hash_word, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        words[i] = at;
        g_hash_table_insert(numbers, at, GSIZE_TO_POINTER(i + 1));
        at = MIN(at + strlen(at) + 1, end);
    }
    g_hash_table_insert(numbers, (char *)"", (void *)words);
    return numbers;
}

static void close_vocabulary(void *numbers)
{
    g_free(g_hash_table_lookup(numbers, ""));
    g_hash_table_unref(numbers);
}

static void name_word(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    const char *const *words = g_hash_table_lookup((GHashTable *)naming->fitted.state, "");
    g_autofree char *word = g_utf8_make_valid(words[feature], -1);
    g_string_append(name, word);
}

const struct fps_operator fps_op_vocabulary = {
    "vocabulary",
    FPS_TAKES(TOKENS),
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){FPS_OP_SETTING,
                                 FPS_COUNT(fps_operator_params, min_documents, 1, 1, 1e12,
                                           "leave out tokens that are in fewer training records"),
                                 FPS_COUNT(fps_operator_params, max_words, 16777216, 1,
                                           FPS_MAX_FEATURES,
                                           "keep at most this many, those in the most records"),
                                 {0}},
    .bind = bind_vocabulary,
    .collect_stats = build_vocabulary,
    .count = count_words,
    .open = open_vocabulary,
    .close = close_vocabulary,
    .apply = apply,
    .name_feature = name_word};
