/* The LDA app's hook `prepare`: chooses the vocabulary, counts each document's tokens, partitions
 * the documents, and packs each range of them as a unit. */
#include "apps/lda/memory.h"
#include "apps/lda/model.h"
#include "apps/lda/stop_words.h"
#include "apps/lda/terms.h"
#include "apps/lda/unit.h"
#include "apps/lib/counters.h"
#include "apps/lib/shuffle.h"
#include "common/base/text.h"

#include <inttypes.h>

enum {
    DOCUMENT_WORK_TOKENS = 1,
    MIN_UNIT_TOKENS = 1 << 15,
    MAX_UNIT_TOKENS = 1 << 19,
    TEXT_MIN_DOCUMENTS = 2,
};

typedef struct preparation {
    const fps_job *job;
    const struct fps_resources *resources;
    fps_plan_builder *builder;
    bool numbered;

    struct fps_corpus corpus;
    uint32_t *rows;    /* by word; FPS_NO_ID for one that is left out */
    uint32_t kept;     /* words */
    uint64_t *lengths; /* by document */
    struct fps_partition partition;
} preparation;

static void clear_preparation(preparation *p)
{
    fps_corpus_clear(&p->corpus);
    g_free(p->rows);
    g_free(p->lengths);
    g_free(p->partition.starts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(preparation, clear_preparation)

static void count_documents(void *counters, const void *records, size_t count, unsigned thread)
{
    const struct fps_term *terms = records;
    for (size_t i = 0; i < count; i++)
        fps_counters_add(*(const fps_counters *)counters, thread, terms[i].word);
}

static bool is_stop_word(const fps_ids *words, uint32_t word, GHashTable *stop_words)
{
    size_t size_bytes = 0;
    const char *text = fps_ids_text(words, word, &size_bytes);
    g_autofree char *copy = g_strndup(text, size_bytes);
    return fps_stop_words_contain(stop_words, copy);
}

/* `frequencies` has the number of documents that each word is in. */
static void assign_rows(preparation *p, const uint64_t *frequencies)
{
    const struct fps_lda_params *params = p->job->params;
    g_autoptr(GHashTable) stop_words = fps_stop_words_new(params->stop_words);
    uint64_t min = params->min_documents;
    if (min == 0 && !p->numbered)
        min = TEXT_MIN_DOCUMENTS;
    double documents = fps_ids_count(p->corpus.documents);
    uint32_t words = fps_ids_count(p->corpus.words), stopped = 0, rare = 0, common = 0;
    p->rows = g_new(uint32_t, words);
    for (uint32_t word = 0; word < words; word++) {
        p->rows[word] = FPS_NO_ID;
        if (!p->numbered && is_stop_word(p->corpus.words, word, stop_words))
            stopped++;
        else if (frequencies[word] < min)
            rare++;
        else if (MIN((double)frequencies[word] / documents, 1) > params->max_share)
            common++;
        else
            p->rows[word] = p->kept++;
    }
    if (p->kept < words)
        fps_plan_add_note(&p->builder->plan,
                          "words left out: %u stop word%s, %u in under %" PRIu64
                          " documents, %u in too many",
                          stopped, fps_plural(stopped), rare, MAX(min, 1), common);
}

static bool choose_words(preparation *p, GError **error)
{
    fps_counters counters =
        fps_counters_start(fps_ids_count(p->corpus.words), p->resources->threads);
    bool counted = fps_scan_records(p->corpus.terms, sizeof(struct fps_term), p->resources,
                                    count_documents, &counters, error);
    g_autofree uint64_t *frequencies = fps_counters_finish(counters);
    if (counted)
        assign_rows(p, frequencies);
    return counted;
}

static bool check_size(const preparation *p, GError **error)
{
    struct fps_plan *plan = &p->builder->plan;
    uint32_t documents = fps_ids_count(p->corpus.documents), empty = 0;
    uint64_t tokens = 0;
    for (uint32_t document = 0; document < documents; document++) {
        tokens += p->lengths[document];
        empty += p->lengths[document] == 0;
    }
    if (tokens == 0)
        return fps_fail(
            error, FPS_INVALID,
            fps_ids_count(p->corpus.words) == 0
                ? "the corpus has no words; if it holds word counts, set input.format to \"uci\" "
                  "or \"ldac\""
                : "no word of the corpus is left; set params.min_documents to 1, params.max_share "
                  "to 1 and params.stop_words to \"none\" to keep all");
    if (tokens > INT32_MAX || p->kept > FPS_MAX_WORDS)
        return fps_fail(error, FPS_INVALID,
                        "the corpus has %" PRIu64 " tokens of %u words; the limits are %d and %d",
                        tokens, p->kept, INT32_MAX, FPS_MAX_WORDS);
    if (empty > 0)
        fps_plan_add_decision(plan, "%u document%s without a word", empty, fps_plural(empty));
    fps_plan_set_metadata(plan, FPS_META_DOCUMENTS, documents);
    fps_plan_set_metadata(plan, FPS_META_WORDS, p->kept);
    fps_plan_set_metadata(plan, FPS_META_TOKENS, (double)tokens);
    plan->state_bytes = tokens * sizeof(uint16_t);
    return fps_plan_check_memory(plan, &p->builder->mem_budget, error);
}

static bool build_unit(void *context, size_t unit, const struct fps_term *terms, size_t count,
                       GError **error)
{
    const preparation *p = context;
    uint32_t first = p->partition.starts[unit], end = p->partition.starts[unit + 1];
    double moments[FPS_MOMENTS] = {0};
    for (uint32_t document = first; document < end; document++)
        fps_moments_add(moments, (double)p->lengths[document]);
    if (moments[1] > FPS_MAX_UNIT_TOKENS)
        return fps_fail(error, FPS_INVALID,
                        "a unit would hold %.0f tokens, and the limit is %d; raise \"units\" or "
                        "split the longest documents",
                        moments[1], FPS_MAX_UNIT_TOKENS);
    struct fps_lda_head head = {first, end - first, (uint32_t)moments[1]};
    g_autoptr(GBytes) blob = fps_lda_unit_pack(head, terms, count);
    return fps_plan_builder_set_unit(p->builder, unit, 0, moments, blob, error);
}

static bool add_id_artifacts(const preparation *p, GError **error)
{
    g_autoptr(fps_ids) kept = fps_ids_new(p->kept);
    for (uint32_t word = 0; word < fps_ids_count(p->corpus.words); word++) {
        size_t size_bytes = 0;
        const char *text = fps_ids_text(p->corpus.words, word, &size_bytes);
        if (p->rows[word] != FPS_NO_ID)
            fps_ids_append(kept, text, size_bytes);
    }
    g_autoptr(GBytes) words = fps_ids_pack(kept, NULL);
    g_autoptr(GBytes) documents = fps_ids_pack(p->corpus.documents, NULL);
    return fps_plan_builder_add_artifact(p->builder, FPS_WORD_IDS, words, error) &&
           fps_plan_builder_add_artifact(p->builder, FPS_DOCUMENT_IDS, documents, error);
}

bool fps_lda_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                     GError **error)
{
    const struct fps_lda_params *params = job->params;
    g_auto(preparation) p = {.job = job,
                             .resources = fps_source_resources(data->input),
                             .builder = builder,
                             .numbered = fps_corpus_is_numbered(&job->input)};
    if (p.numbered && params->stop_words != NULL &&
        g_strcmp0(json_string_value(params->stop_words), "none") != 0)
        return fps_fail(error, FPS_INVALID,
                        "params.stop_words: does not apply, because \"%s\" gives words as numbers",
                        job->input.format);
    if (!fps_corpus_read(data->input, &p.corpus, &builder->plan, error) || !choose_words(&p, error))
        return false;
    struct fps_term_ranges ranges = {&p.corpus, p.rows, p.resources};
    if ((p.lengths = fps_terms_count_tokens(&ranges, error)) == NULL || !check_size(&p, error) ||
        !fps_lda_note_word_counts(&ranges, &builder->plan, error))
        return false;
    struct fps_partition_request request = {
        .records = p.lengths,
        .parameters = fps_ids_count(p.corpus.documents),
        .noun = "documents",
        .overhead = DOCUMENT_WORK_TOKENS,
        .unit_work = {MIN_UNIT_TOKENS, MAX_UNIT_TOKENS},
        .units = job->units,
    };
    p.partition = fps_partition_units(&request, &builder->plan);
    fps_plan_builder_reserve_units(builder, p.partition.units);
    return fps_terms_shuffle(&ranges, &p.partition, build_unit, &p, error) &&
           add_id_artifacts(&p, error);
}
