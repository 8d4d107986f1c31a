/* The LDA app's hook `predict`: infers the topics of new documents. With φ_wk = (n_wk + β) / (n_k +
 * V β) from the model and x_w the document's counts, the expected topic counts m are iterated to a
 * fixed point of
 *
 *     m_k = Σ_w x_w φ_wk (m_k + α) / Σ_j φ_wj (m_j + α)
 *
 * and the proportions are (m_k + α) / Σ_j (m_j + α). Nothing is drawn at random, so a document gets
 * the same result wherever it is in the input. */
#include "apps/lda/model.h"
#include "apps/lda/terms.h"
#include "apps/lib/tsv.h"

enum {
    MAX_PASSES = 200,
    DIGITS = 6,
    RANGE_CELLS = 1 << 20, /* tokens and proportions that a thread takes at a time */
};

#define TOLERANCE 1e-5 /* of the change in a pass, summed over proportions */

typedef struct prediction {
    const struct fps_lda_params *params;
    struct fps_corpus corpus;
    struct fps_plan plan;

    /* The model's counts, for the words of the new documents alone. */
    bool by_number;
    uint32_t *rows;                    /* by word of the corpus */
    FPS_LIST(size_t) ends;             /* of each row of the model, in `counts` */
    FPS_LIST(struct fps_count) counts; /* none for a row that is not needed */
    FPS_LIST(bool) needed;             /* by row, if by_number */
    double *totals;

    struct fps_partition partition;
    fps_spool *lines;
    size_t *blocks; /* of `lines`, by range of documents */
} prediction;

static void clear_prediction(prediction *p)
{
    fps_corpus_clear(&p->corpus);
    fps_plan_clear(&p->plan);
    g_free(p->rows);
    fps_list_clear(p->ends);
    fps_list_clear(p->counts);
    fps_list_clear(p->needed);
    g_free(p->totals);
    g_free(p->partition.starts);
    g_clear_pointer(&p->lines, fps_spool_free);
    g_free(p->blocks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(prediction, clear_prediction)

/* Returns whether the new documents have this word. */
static bool match_word(prediction *p, const char *id, size_t row)
{
    uint32_t word = fps_ids_find(p->corpus.words, id, strlen(id));
    if (word != FPS_NO_ID)
        p->rows[word] = (uint32_t)row;
    return word != FPS_NO_ID;
}

static bool read_number(void *context, char *const *fields, G_GNUC_UNUSED GError **error)
{
    prediction *p = context;
    bool needed = match_word(p, fields[1], p->needed.count);
    *fps_list_add(p->needed) = needed;
    return true;
}

static bool read_counts(void *context, char *const *fields, GError **error)
{
    prediction *p = context;
    size_t row = p->ends.count;
    bool needed =
        p->by_number ? row < p->needed.count && p->needed.at[row] : match_word(p, fields[0], row);
    for (uint32_t topic = 0; topic < p->params->topics; topic++) {
        const char *field = fields[1 + topic];
        guint64 count = 0;
        if (strcmp(field, "0") == 0)
            continue;
        if (!g_ascii_string_to_unsigned(field, 10, 0, INT32_MAX, &count, NULL))
            return fps_fail(error, FPS_INVALID, "\"%.40s\" is not a count", field);
        p->totals[topic] += (double)count;
        if (needed)
            *fps_list_add(p->counts) = (struct fps_count){topic, (int32_t)count};
    }
    *fps_list_add(p->ends) = p->counts.count;
    return true;
}

static bool load_model(prediction *p, const char *folder, const char *header, GError **error)
{
    uint32_t words = fps_ids_count(p->corpus.words);
    p->rows = g_new(uint32_t, (size_t)words + 1);
    for (uint32_t word = 0; word < words; word++)
        p->rows[word] = FPS_NO_ID;
    p->totals = g_new0(double, p->params->topics);
    if (p->by_number && !fps_tsv_read(folder, FPS_WORD_NUMBERS_FILE, FPS_WORD_NUMBERS_HEADER,
                                      read_number, p, error))
        return fps_fail_within(error, "numbered words need a model that was trained on them: ");
    if (!fps_tsv_read(folder, FPS_WORD_TOPIC_FILE, header, read_counts, p, error))
        return false;
    return (p->ends.count > 0 && (!p->by_number || p->needed.count == p->ends.count)) ||
           fps_fail(error, FPS_INVALID, "%s/%s does not have a line for each word of the model",
                    folder, FPS_WORD_TOPIC_FILE);
}

/* One pass of the iteration. `weights` holds each m_k + α, and `scratch` is twice as long. Returns
 * the sum of the weights' absolute changes. */
static double refine(const prediction *p, const struct fps_term *terms, size_t count,
                     double *weights, double *scratch)
{
    size_t topics = p->params->topics;
    double beta = p->params->beta, *factors = scratch, *gains = scratch + topics;
    double factor_sum = 0, shared_gain = 0, moved = 0;
    for (size_t k = 0; k < topics; k++) {
        factor_sum += factors[k] = weights[k] / (p->totals[k] + (double)p->ends.count * beta);
        gains[k] = 0;
    }
    for (const struct fps_term *term = terms; term < terms + count; term++) {
        size_t first = term->word > 0 ? p->ends.at[term->word - 1] : 0;
        size_t end = term->count > 0 ? p->ends.at[term->word] : first;
        double sum = beta * factor_sum;
        for (size_t i = first; i < end; i++)
            sum += p->counts.at[i].count * factors[p->counts.at[i].column];
        double share = term->count / sum;
        for (size_t i = first; i < end; i++)
            gains[p->counts.at[i].column] += share * p->counts.at[i].count;
        shared_gain += share * beta;
    }
    for (size_t k = 0; k < topics; k++) {
        double weight = factors[k] * (gains[k] + shared_gain) + p->params->alpha;
        moved += fabs(weight - weights[k]);
        weights[k] = weight;
    }
    return moved;
}

static void append_proportions(const prediction *p, const struct fps_term *terms, size_t count,
                               GString *text)
{
    size_t topics = p->params->topics;
    g_autofree double *weights = g_new(double, 3 * topics);
    double sum = (double)topics * p->params->alpha;
    for (size_t i = 0; i < count; i++)
        sum += terms[i].count;
    for (size_t k = 0; k < topics; k++)
        weights[k] = sum / (double)topics;
    for (int pass = 0; pass < MAX_PASSES; pass++)
        if (refine(p, terms, count, weights, weights + topics) < TOLERANCE * sum)
            break;
    for (size_t k = 0; k < topics; k++)
        fps_tsv_append_number(text, fps_decimal_round(weights[k] / sum, DIGITS));
}

static bool predict_range(void *context, size_t range, const struct fps_term *terms, size_t count,
                          GError **error)
{
    prediction *p = context;
    GString *text = g_string_new(NULL);
    size_t end = 0;
    for (uint32_t document = p->partition.starts[range]; document < p->partition.starts[range + 1];
         document++) {
        size_t first = end, size_bytes = 0;
        while (end < count && terms[end].document == document)
            end++;
        const char *id = fps_ids_text(p->corpus.documents, document, &size_bytes);
        fps_tsv_append_id(text, id, size_bytes);
        append_proportions(p, end > first ? terms + first : terms, end - first, text);
        g_string_append_c(text, '\n');
    }
    return fps_spool_add(p->lines, g_string_free_to_bytes(text), &p->blocks[range], error);
}

static bool predict_all(prediction *p, const struct fps_resources *resources, GError **error)
{
    struct fps_term_ranges ranges = {&p->corpus, p->rows, resources};
    g_autofree uint64_t *lengths = fps_terms_count_tokens(&ranges, error);
    if (lengths == NULL)
        return false;
    struct fps_partition_request request = {
        lengths,           fps_ids_count(p->corpus.documents), "documents",
        p->params->topics, {RANGE_CELLS, RANGE_CELLS},         0};
    p->partition = fps_partition_units(&request, &p->plan);
    p->lines = fps_spool_new(resources->memory_bytes / 4, resources->spill_dir);
    p->blocks = g_new(size_t, p->partition.units);
    return fps_terms_shuffle(&ranges, &p->partition, predict_range, p, error);
}

bool fps_lda_predict(const struct fps_predict_request *request, GError **error)
{
    g_auto(prediction) p = {.params = request->job->params,
                            .by_number = fps_corpus_is_numbered(fps_source_input(request->source))};
    g_autofree char *header = fps_lda_header(p.params->topics);
    enum fps_text_version version = FPS_TEXT_VERSION;
    if (!fps_lda_description_read(request->folder, &version, error) ||
        !fps_corpus_read_to_predict(request->source, version, &p.corpus, &p.plan, error) ||
        !load_model(&p, request->folder, header, error) ||
        !predict_all(&p, fps_source_resources(request->source), error))
        return false;
    if (request->header)
        fprintf(request->out, "%s\n", header);
    for (size_t range = 0; range < p.partition.units && !ferror(request->out); range++) {
        g_autoptr(GBytes) text = fps_spool_take(p.lines, p.blocks[range], error);
        if (text == NULL)
            return false;
        fwrite(g_bytes_get_data(text, NULL), 1, g_bytes_get_size(text), request->out);
    }
    return (fflush(request->out) == 0 && !ferror(request->out)) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the predictions");
}
