/* The LDA app's hook `write`: the files of a topic model, and the top words for the terminal. */
#include "apps/lda/model.h"
#include "apps/lib/npy.h"
#include "apps/lib/tsv.h"
#include "common/base/text.h"
#include "common/input/formats/corpus/corpus.h"

enum {
    TOP_WORDS = 20,
    HEADLINE_TOPICS = 20,
    HEADLINE_WORDS = 8,
    /* Lines are formatted in spans, so that the text in memory does not grow with the topics. */
    SPAN_COLUMNS = 64,
    MAX_NPY_CELLS = 1 << 25,
};

typedef struct matrix {
    const struct fps_table *shape;
    struct fps_count_row *rows;
    fps_ids *ids;
    size_t spans; /* in a row */
} matrix;

static void clear_matrix(matrix *m)
{
    g_free(m->rows);
    g_clear_pointer(&m->ids, fps_ids_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(matrix, clear_matrix)

static bool load_matrix(matrix *m, const struct fps_model *model, size_t table, const char *ids,
                        GError **error)
{
    m->shape = &model->builder->plan.tables.at[table];
    m->spans = (m->shape->width + SPAN_COLUMNS - 1) / SPAN_COLUMNS;
    if ((m->ids = fps_lda_load_ids(model->builder, ids, error)) == NULL)
        return false;
    GBytes *cells = model->tables[table];
    if (fps_ids_count(m->ids) != m->shape->rows || !fps_table_accepts(m->shape, cells))
        return fps_fail(error, FPS_FAILED, "table \"%s\" is damaged", m->shape->name);
    m->rows = g_new0(struct fps_count_row, m->shape->rows);
    fps_counts_index(g_bytes_get_data(cells, NULL), g_bytes_get_size(cells), m->rows);
    return true;
}

static void append_id(GString *text, const fps_ids *ids, size_t row)
{
    size_t size_bytes = 0;
    const char *id = fps_ids_text(ids, (uint32_t)row, &size_bytes);
    fps_tsv_append_id(text, id, size_bytes);
}

static void format_spans(const void *context, size_t first, size_t end, GString *text)
{
    const matrix *m = context;
    char buffer[SPAN_COLUMNS * (1 + FPS_NUMBER_BYTES) + 1];
    for (size_t span = first, i = 0; span < end; span++) {
        struct fps_count_row row = m->rows[span / m->spans];
        size_t column = span % m->spans * SPAN_COLUMNS;
        if (column == 0) {
            append_id(text, m->ids, span / m->spans);
            i = 0;
        }
        while (i < row.length && row.counts[i].column < column)
            i++;
        char *out = buffer;
        for (size_t stop = MIN(column + SPAN_COLUMNS, m->shape->width); column < stop; column++) {
            *out++ = '\t';
            if (i < row.length && row.counts[i].column == column)
                out = fps_format_count(out, (uint32_t)row.counts[i++].count);
            else
                *out++ = '0';
        }
        if (column == m->shape->width)
            *out++ = '\n';
        g_string_append_len(text, buffer, out - buffer);
    }
}

static bool write_npy(const matrix *m, const char *folder, GError **error)
{
    struct fps_table dense = {.type = FPS_I32, .rows = m->shape->rows, .width = m->shape->width};
    g_autofree int32_t *cells = g_new0(int32_t, fps_table_cells(&dense));
    for (size_t row = 0; row < dense.rows; row++)
        for (size_t i = 0; i < m->rows[row].length; i++)
            cells[row * dense.width + m->rows[row].counts[i].column] = m->rows[row].counts[i].count;
    g_autofree char *name = g_strconcat(m->shape->name, ".npy", NULL);
    return fps_npy_write(folder, name, &dense, cells, error);
}

static bool write_matrix(const matrix *m, const char *folder, const char *name, unsigned threads,
                         GError **error)
{
    g_autofree char *header = fps_lda_header(m->shape->width);
    struct fps_tsv_lines lines = {m->shape->rows * m->spans, format_spans, m, threads};
    return fps_tsv_write(folder, name, header, &lines, error) &&
           (fps_table_cells(m->shape) > MAX_NPY_CELLS || write_npy(m, folder, error));
}

struct topic {
    uint64_t tokens;
    struct {
        uint32_t word;
        int32_t count;
    } top[TOP_WORDS]; /* by descending count, then by row; a count of 0 ends them */
};

struct topics {
    const fps_ids *words;
    struct topic *at;
    size_t count;
};

static void offer_word(struct topic *topic, uint32_t word, int32_t count)
{
    topic->tokens += (uint32_t)count;
    size_t place = TOP_WORDS - 1;
    if (count <= topic->top[place].count)
        return;
    for (; place > 0 && topic->top[place - 1].count < count; place--)
        topic->top[place] = topic->top[place - 1];
    topic->top[place].word = word;
    topic->top[place].count = count;
}

static void append_top_words(GString *text, const struct topics *topics, size_t k, size_t max)
{
    for (size_t i = 0; i < max && topics->at[k].top[i].count > 0; i++) {
        g_string_append(text, i > 0 ? " " : "");
        append_id(text, topics->words, topics->at[k].top[i].word);
    }
}

static void format_topics(const void *context, size_t first, size_t end, GString *text)
{
    const struct topics *topics = context;
    for (size_t k = first; k < end; k++) {
        g_string_append_printf(text, "%zu\t%" G_GUINT64_FORMAT "\t", k + 1, topics->at[k].tokens);
        append_top_words(text, topics, k, TOP_WORDS);
        g_string_append_c(text, '\n');
    }
}

static void add_headline(const struct topics *topics, GString *headline)
{
    for (size_t k = 0; k < MIN(topics->count, HEADLINE_TOPICS); k++) {
        g_autoptr(GString) words = g_string_new(NULL);
        append_top_words(words, topics, k, HEADLINE_WORDS);
        g_autofree char *printable = fps_text_printable(words->str);
        g_string_append_printf(headline, "  topic %2zu  %s\n", k + 1, printable);
    }
    if (topics->count > HEADLINE_TOPICS)
        g_string_append_printf(headline, "  and %zu more in topics.tsv\n",
                               topics->count - HEADLINE_TOPICS);
}

static bool write_topics(const matrix *words, const char *folder, GString *headline, GError **error)
{
    g_autofree struct topic *all = g_new0(struct topic, words->shape->width);
    for (uint32_t word = 0; word < words->shape->rows; word++) {
        struct fps_count_row row = words->rows[word];
        for (size_t i = 0; i < row.length; i++)
            offer_word(&all[row.counts[i].column], word, row.counts[i].count);
    }
    struct topics topics = {words->ids, all, words->shape->width};
    add_headline(&topics, headline);
    return fps_tsv_write(folder, "topics.tsv", "topic\ttokens\twords",
                         &(struct fps_tsv_lines){topics.count, format_topics, &topics, 1}, error);
}

static void format_numbers(const void *context, size_t first, size_t end, GString *text)
{
    const fps_ids *const *columns = context;
    for (size_t row = first; row < end; row++) {
        append_id(text, columns[0], row);
        g_string_append_c(text, '\t');
        append_id(text, columns[1], row);
        g_string_append_c(text, '\n');
    }
}

/* This file lets `predict` read numbered words without the vocabulary file. */
static bool write_numbers(const struct fps_model *model, const fps_ids *names, const char *folder,
                          GError **error)
{
    g_autoptr(fps_ids) numbers = fps_lda_load_ids(model->builder, FPS_WORD_IDS, error);
    if (numbers == NULL)
        return false;
    const fps_ids *columns[] = {names, numbers};
    struct fps_tsv_lines lines = {MIN(fps_ids_count(names), fps_ids_count(numbers)), format_numbers,
                                  columns, model->threads};
    return fps_tsv_write(folder, FPS_WORD_NUMBERS_FILE, FPS_WORD_NUMBERS_HEADER, &lines, error);
}

bool fps_lda_write(const struct fps_model *model, const char *folder, GString *headline,
                   GError **error)
{
    const struct fps_input *input = &model->job->input;
    g_auto(matrix) words = {0};
    g_auto(matrix) documents = {0};
    double text_version = fps_plan_metadata(&model->builder->plan, FPS_META_TEXT_VERSION);
    return fps_lda_description_write(folder, fps_text_version_of(text_version), error) &&
           load_matrix(&words, model, FPS_WORD_TOPICS,
                       input->vocabulary_file != NULL ? FPS_WORD_NAMES : FPS_WORD_IDS, error) &&
           load_matrix(&documents, model, FPS_DOC_TOPICS, FPS_DOCUMENT_IDS, error) &&
           write_topics(&words, folder, headline, error) &&
           write_matrix(&words, folder, FPS_WORD_TOPIC_FILE, model->threads, error) &&
           write_matrix(&documents, folder, "doc_topic.tsv", model->threads, error) &&
           (!fps_corpus_is_numbered(input) || write_numbers(model, words.ids, folder, error));
}
