#include "apps/lda/memory.h"

#include "apps/lda/model.h"
#include "apps/lda/sampler.h"
#include "apps/lib/counters.h"
#include "apps/lib/shuffle.h"
#include "common/model/count_delta.h"

#include <math.h>

enum {
    MAX_TOPIC_BITS = 14
};

G_STATIC_ASSERT(FPS_MAX_TOPICS <= 1 << MAX_TOPIC_BITS);

/* The key of Σ min(a word's tokens, 2^bits) over all words. */
static char *pairs_key(unsigned bits)
{
    return g_strdup_printf(FPS_META_HIDDEN_PREFIX "pairs.%u", bits);
}

static void count_tokens(void *counters, const void *records, size_t count, unsigned thread)
{
    const struct fps_term *terms = records;
    for (size_t i = 0; i < count; i++)
        for (uint32_t token = 0; token < MIN(terms[i].count, 1 << MAX_TOPIC_BITS); token++)
            fps_counters_add(*(const fps_counters *)counters, thread, terms[i].word);
}

bool fps_lda_note_word_counts(const struct fps_term_ranges *ranges, struct fps_plan *plan,
                              GError **error)
{
    size_t words = fps_ids_count(ranges->corpus->words);
    fps_counters counters = fps_counters_start(words, ranges->resources->threads);
    bool counted = fps_scan_records(ranges->corpus->terms, sizeof(struct fps_term),
                                    ranges->resources, count_tokens, &counters, error);
    g_autofree uint64_t *tokens = fps_counters_finish(counters);
    for (unsigned bits = 0; counted && bits <= MAX_TOPIC_BITS; bits++) {
        uint64_t pairs = 0;
        for (size_t word = 0; word < words; word++)
            pairs += ranges->rows[word] != FPS_NO_ID ? MIN(tokens[word], 1U << bits) : 0;
        g_autofree char *key = pairs_key(bits);
        fps_plan_set_metadata(plan, key, (double)pairs);
    }
    return counted;
}

/* A plan from before the counts were noted has only its tokens. */
static double pairs_at(const struct fps_plan *plan, unsigned bits)
{
    g_autofree char *key = pairs_key(bits);
    double pairs = fps_plan_metadata(plan, key);
    return pairs > 0 ? pairs : fps_plan_metadata(plan, FPS_META_TOKENS);
}

/* The sum is concave in the topics, so it lies below the line through two earlier points. */
uint64_t fps_lda_max_word_counts(const struct fps_plan *plan, uint64_t topics)
{
    unsigned bits = MAX(g_bit_storage(topics) - 1, 1);
    double slope = (pairs_at(plan, bits) - pairs_at(plan, bits - 1)) / (1 << (bits - 1));
    double on_line = pairs_at(plan, bits) + slope * fmax((double)topics - (1 << bits), 0);
    return (uint64_t)ceil(fmin(on_line, pairs_at(plan, bits + 1)));
}

/* The changes of a round to a table of counts, and how much of that one unit makes. */
struct changes {
    const struct fps_table *table;
    double count, of_unit;
};

/* A cell may be changed though its count is zero before or after. */
static double sum_bytes_of(struct changes changes, double tokens)
{
    return fmax(changes.count / tokens, 1) * (double)fps_table_bytes(changes.table);
}

/* Each thread's delta gives way to its encoding, and those to their sum. */
static double deltas_bytes(struct changes changes, double tokens, double threads)
{
    double cells = (double)fps_table_cells(changes.table),
           sum_bytes = sum_bytes_of(changes, tokens);
    double encoded_bytes = fmin(threads * sum_bytes, sizeof(struct fps_count) * changes.count);
    if (!fps_count_deltas_may_be_dense(cells, threads, tokens))
        return fps_listed_deltas_bytes(changes.count) + encoded_bytes;
    return fmax(threads * fps_dense_delta_bytes(cells, changes.of_unit), sum_bytes) + encoded_bytes;
}

/* The first round gives every token a topic, and reads no rows. A round of a sweep makes two
 * changes for each token of a stripe. The last has freed the samplers' copies of rows. */
struct fps_memory_needs fps_lda_memory(const fps_job *job, const struct fps_plan *plan,
                                       unsigned threads)
{
    const struct fps_table *words = &plan->tables.at[FPS_WORD_TOPICS];
    const struct fps_table *documents = &plan->tables.at[FPS_DOC_TOPICS];
    struct fps_unit_sizes largest = fps_unit_sizes_of(plan, 0);
    double busy = fmin(threads, largest.units), tokens = fps_plan_metadata(plan, FPS_META_TOKENS);
    double share = 1 / (double)fps_lda_exchanges(job->params, plan);
    struct changes first = {words, tokens, largest.records},
                   last = {documents, tokens, largest.records};
    struct changes sweep = {words, 2 * share * tokens, 2 * share * largest.records};
    double rows_bytes = fps_cached_table_bytes(words) + 4 * (double)words->width;
    double copies_bytes = busy * fps_sampler_copies_bytes(words, share * largest.records + 1);
    return (struct fps_memory_needs){
        .scratch_bytes = busy * (fps_sampler_bytes(words) + sizeof(uint16_t) * largest.records),
        .rows_bytes = rows_bytes,
        .output_bytes = fmax(
            copies_bytes + deltas_bytes(sweep, tokens, busy),
            fmax(deltas_bytes(first, tokens, busy) - rows_bytes, deltas_bytes(last, tokens, busy))),
        .unit_rows_bytes = rows_bytes + copies_bytes,
        .unit_output_bytes = fps_any_delta_bytes(fmax(first.of_unit, sweep.of_unit)),
        .assigned_bytes = (double)fps_table_bytes(documents),
        .sums_bytes = sum_bytes_of(sweep, tokens),
        .push_bytes = sum_bytes_of(sweep, tokens),
        .unit_push_bytes = 2 * sizeof(struct fps_count) * fmax(first.of_unit, sweep.of_unit),
        .summing_units = largest.units,
        .final_bytes = (double)fps_table_bytes(documents),
    };
}
