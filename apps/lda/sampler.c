/* With f_k = (n_dk + α) / (n_k + V β), a topic's weight is f_k n_wk + f_k β. The dense method
 * computes that for all k. The sparse one sums the first term over the word's row and keeps Σ f_k
 * up to date, so it visits all topics only when the draw falls in the second.
 *
 * A word's row is copied when the stripe first meets it, and the copy takes the changes. */
#include "apps/lda/sampler.h"

#include "apps/lda/simd_sampler.h"
#include "common/base/yield.h"

enum {
    MAX_DENSE_TOPICS = 96,
    PREFETCH_TOKENS = 8,
    PREFETCH_DRAWS = 2,
    PREFETCH_LINES = 4,
};

/* A copy of a word's row. A dense copy is the counts of all topics. A sparse one is pairs of
 * blocks, eight topics and then their counts, in no order; a free slot has the topic that is one
 * past the last. */
struct copy {
    size_t offset; /* in the arena, which leaves its first block unused so that 0 means none */
    uint32_t length, capacity;
};

struct fps_sampler {
    struct fps_sampler_options options;
    uint32_t blocks;
    float alpha, beta, all_beta;

    /* By topic, with zeros after the last. */
    int32_t *in_document, *totals;
    float *factors;
    double factor_sum;

    fps_floats *sums;
    struct copy *copies; /* by word */
    fps_ints *arena;
    size_t arena_used, arena_capacity;
};

/* A check that the old topics were in the counts. It is accumulated without a branch, and read
 * once. */
struct audit {
    fps_ints found; /* minus the tokens whose old topic was in their row, summed over lanes */
    fps_ints signs; /* of the counts that tokens were taken from */
};

enum fps_lda_method fps_lda_method_for(uint64_t topics)
{
    return topics <= MAX_DENSE_TOPICS ? FPS_LDA_DENSE : FPS_LDA_SPARSE;
}

fps_sampler *fps_sampler_new(struct fps_sampler_options options)
{
    size_t blocks = (options.topics + FPS_LANES - 1) / FPS_LANES;
    fps_sampler *sampler = g_new(fps_sampler, 1);
    *sampler = (fps_sampler){
        .options = options,
        .blocks = (uint32_t)blocks,
        .alpha = (float)options.alpha,
        .beta = (float)options.beta,
        .all_beta = (float)(options.beta * options.words),
        .in_document = g_new0(int32_t, options.topics),
        .totals = g_new0(int32_t, options.topics),
        .factors = g_new0(float, (blocks + 1) * FPS_LANES),
        .sums = g_new(fps_floats, blocks),
        .copies = g_new0(struct copy, options.words),
    };
    return sampler;
}

void fps_sampler_free(fps_sampler *sampler)
{
    g_free(sampler->in_document);
    g_free(sampler->totals);
    g_free(sampler->factors);
    g_free(sampler->sums);
    g_free(sampler->copies);
    g_free(sampler->arena);
    g_free(sampler);
}

void fps_sampler_trim(fps_sampler *sampler)
{
    fps_ints *arena = __atomic_exchange_n(&sampler->arena, NULL, __ATOMIC_RELAXED);
    if (arena != NULL)
        sampler->arena_capacity = 0;
    g_free(arena);
}

/* With the index by word that its thread takes to encode a list of changes. */
double fps_sampler_bytes(const struct fps_table *words)
{
    return (double)words->rows * (sizeof(struct copy) + sizeof(size_t)) +
           32 * (double)(words->width + FPS_LANES);
}

/* A sparse copy has spare slots, and moves when they are used up. The arena leaves its smaller
 * buffers behind as it grows. */
double fps_sampler_copies_bytes(const struct fps_table *words, double tokens)
{
    double copies = MIN(tokens, (double)words->rows), topics = (double)words->width + FPS_LANES;
    double counts = MIN(copies * topics, (double)words->max_counts) + copies * FPS_LANES;
    return 1.25 * (fps_lda_method_for(words->width) == FPS_LDA_DENSE
                       ? copies * topics * sizeof(int32_t)
                       : counts * sizeof(struct fps_count));
}

/* The arena may move. */
FPS_INLINE fps_ints *allocate_copy(fps_sampler *s, struct copy *copy, size_t blocks)
{
    copy->offset = s->arena_used;
    s->arena_used += blocks;
    if (s->arena_used > s->arena_capacity) {
        s->arena_capacity = 2 * s->arena_used;
        s->arena = g_renew(fps_ints, s->arena, s->arena_capacity);
    }
    return s->arena + copy->offset;
}

FPS_INLINE float factor_of(const fps_sampler *s, uint32_t topic)
{
    return ((float)s->in_document[topic] + s->alpha) / ((float)s->totals[topic] + s->all_beta);
}

FPS_INLINE void refresh_factor(fps_sampler *s, uint32_t topic)
{
    float factor = factor_of(s, topic);
    s->factor_sum += (double)factor - s->factors[topic];
    s->factors[topic] = factor;
}

/* The dense method stores a whole block, since loading one stalls after a narrower store. */
FPS_INLINE void change_topic_count(fps_sampler *s, uint32_t topic, int32_t delta, bool dense)
{
    s->in_document[topic] += delta;
    s->totals[topic] += delta;
    float factor = factor_of(s, topic);
    if (dense) {
        fps_ints *block = (fps_ints *)s->factors + topic / FPS_LANES;
        fps_ints here = (fps_ints){0, 1, 2, 3, 4, 5, 6, 7} == (int32_t)(topic % FPS_LANES);
        fps_floats all = {factor, factor, factor, factor, factor, factor, factor, factor};
        *block = (*block & ~here) | ((fps_ints)all & here);
    } else {
        s->factor_sum += (double)factor - s->factors[topic];
        s->factors[topic] = factor;
    }
}

/* Adds a document's tokens to n_dk, or takes them out. */
FPS_INLINE void count_document(fps_sampler *s, const uint16_t *topics, uint32_t count,
                               int32_t delta)
{
    for (uint32_t i = 0; i < count; i++)
        s->in_document[topics[i]] += delta;
    bool few_topics = s->options.topics < count;
    for (uint32_t i = 0; i < MIN(s->options.topics, count); i++)
        refresh_factor(s, few_topics ? i : topics[i]);
}

FPS_INLINE void copy_dense(fps_sampler *s, struct copy *copy, struct fps_count_row row)
{
    fps_ints *blocks = allocate_copy(s, copy, s->blocks);
    memset(blocks, 0, s->blocks * sizeof *blocks);
    for (size_t i = 0; i < row.length; i++)
        ((int32_t *)blocks)[row.counts[i].column] = row.counts[i].count;
}

FPS_INLINE uint32_t draw_dense(fps_sampler *s, const struct copy *copy, uint32_t old, float uniform,
                               struct audit *audit)
{
    fps_ints *row = s->arena + copy->offset;
    const fps_floats *factors = (const void *)s->factors;
    struct fps_simd_sampler simd = {.sums = s->sums, .blocks = s->blocks};
    fps_ints topics = {0, 1, 2, 3, 4, 5, 6, 7};
    fps_floats sum = {0}, *sums = s->sums;
    float beta = s->beta;
    for (uint32_t b = 0; b < simd.blocks; b++, topics += FPS_LANES) {
        fps_ints own = topics == (int32_t)old, counts = row[b] += own;
        audit->found += own;
        audit->signs |= counts;
        sums[b] = sum += (__builtin_convertvector(counts, fps_floats) + beta) * factors[b];
    }
    uint32_t topic = fps_simd_sampler_find(&simd, uniform * fps_simd_sampler_prepare(&simd, &sum));
    topic = topic < s->options.topics ? topic : old;
    ((int32_t *)row)[topic]++;
    return topic;
}

/* The topic in a slot of a sparse copy. Its count is a block further on. */
FPS_INLINE int32_t *slot_of(fps_ints *row, size_t slot)
{
    return (int32_t *)row + slot + slot / FPS_LANES * FPS_LANES;
}

FPS_INLINE void add_free_slots(const fps_sampler *s, struct copy *copy, fps_ints *pair)
{
    pair[0] = (fps_ints){0} + (int32_t)s->options.topics;
    pair[1] = (fps_ints){0};
    copy->capacity += FPS_LANES;
}

FPS_INLINE void copy_sparse(fps_sampler *s, struct copy *copy, struct fps_count_row row)
{
    size_t whole = row.length / FPS_LANES;
    fps_ints *pairs = allocate_copy(s, copy, 2 * whole + 2);
    const fps_ints *from = (const void *)row.counts;
    for (size_t b = 0; b < 2 * whole; b += 2) {
        fps_ints low = from[b], high = from[b + 1];
        pairs[b] = FPS_SHUFFLE(low, high, 0, 2, 8, 10, 4, 6, 12, 14);
        pairs[b + 1] = FPS_SHUFFLE(low, high, 1, 3, 9, 11, 5, 7, 13, 15);
    }
    copy->length = (uint32_t)row.length;
    copy->capacity = (uint32_t)whole * FPS_LANES;
    add_free_slots(s, copy, pairs + 2 * whole);
    int32_t *rest = (int32_t *)(pairs + 2 * whole);
    for (size_t i = whole * FPS_LANES; i < row.length; i++, rest++) {
        rest[0] = (int32_t)row.counts[i].column;
        rest[FPS_LANES] = row.counts[i].count;
    }
}

FPS_INLINE void add_sparse(fps_sampler *s, struct copy *copy, uint32_t topic)
{
    size_t blocks = (size_t)copy->capacity / FPS_LANES * 2, offset = copy->offset;
    fps_ints *row = s->arena + offset, found = {0};
    for (size_t b = 0; b < blocks; b += 2) {
        fps_ints here = row[b] == (int32_t)topic;
        row[b + 1] -= here;
        found += here;
    }
    if (fps_simd_sum(&found) != 0)
        return;
    if (copy->length == copy->capacity) {
        row = allocate_copy(s, copy, blocks + 2);
        memcpy(row, s->arena + offset, blocks * sizeof *row);
        add_free_slots(s, copy, row + blocks);
    }
    int32_t *slot = slot_of(row, copy->length++);
    slot[0] = (int32_t)topic;
    slot[FPS_LANES] = 1;
}

/* Draws in proportion to f_k alone. */
FPS_INLINE uint32_t draw_any(fps_sampler *s, float uniform)
{
    const fps_floats *factors = (const void *)s->factors;
    struct fps_simd_sampler simd = {.sums = s->sums, .blocks = s->blocks};
    fps_floats sum = {0}, *sums = s->sums;
    for (uint32_t b = 0; b < simd.blocks; b++)
        sums[b] = sum += factors[b];
    return fps_simd_sampler_find(&simd, uniform * fps_simd_sampler_prepare(&simd, &sum));
}

FPS_INLINE uint32_t draw_sparse(fps_sampler *s, struct copy *copy, uint32_t old, float uniform,
                                struct audit *audit)
{
    fps_ints *row = s->arena + copy->offset;
    const float *f = s->factors;
    struct fps_simd_sampler simd = {.sums = s->sums,
                                    .blocks = (copy->length + FPS_LANES - 1) / FPS_LANES};
    fps_floats sum = {0}, *sums = s->sums;
    for (size_t b = 0; b < simd.blocks; b++) {
        const uint32_t *k = (const void *)&row[2 * b];
        fps_floats factors = {f[k[0]], f[k[1]], f[k[2]], f[k[3]],
                              f[k[4]], f[k[5]], f[k[6]], f[k[7]]};
        fps_ints own = row[2 * b] == (int32_t)old, counts = row[2 * b + 1] += own;
        audit->found += own;
        audit->signs |= counts;
        sums[b] = sum += __builtin_convertvector(counts, fps_floats) * factors;
    }
    float in_row = fps_simd_sampler_prepare(&simd, &sum), in_prior = s->beta * (float)s->factor_sum;
    float point = uniform * (in_row + in_prior);
    uint32_t topic = old;
    if (point < in_row) {
        uint32_t slot = fps_simd_sampler_find(&simd, point);
        if (slot < copy->length) {
            slot_of(row, slot)[FPS_LANES]++;
            return (uint32_t)*slot_of(row, slot);
        }
    } else {
        topic = draw_any(s, (point - in_row) / in_prior);
        topic = topic < s->options.topics ? topic : old;
    }
    add_sparse(s, copy, topic);
    return topic;
}

/* Copies the rows before the draws, each of which waits for the last, so that these cache misses
 * overlap. */
FPS_INLINE void copy_rows(fps_sampler *s, const struct fps_stripe *stripe, uint32_t first,
                          uint32_t end, bool dense)
{
    const uint32_t *words = stripe->unit->words;
    for (uint32_t token = first; token < end; token++) {
        uint32_t far = words[MIN(token + 2 * PREFETCH_TOKENS, stripe->end - 1)];
        __builtin_prefetch(&stripe->rows[far]);
        __builtin_prefetch(&s->copies[far]);
        const struct fps_count *near =
            stripe->rows[words[MIN(token + PREFETCH_TOKENS, stripe->end - 1)]].counts;
        __builtin_prefetch(near);
        __builtin_prefetch((const void *)((uintptr_t)near + 64));
        struct copy *copy = &s->copies[words[token]];
        if (copy->offset == 0 && dense)
            copy_dense(s, copy, stripe->rows[words[token]]);
        else if (copy->offset == 0)
            copy_sparse(s, copy, stripe->rows[words[token]]);
    }
}

/* The copies of a large vocabulary outgrow the cache. */
FPS_INLINE void prefetch_copy(const fps_sampler *s, uint32_t word)
{
    const char *row = (const char *)(s->arena + s->copies[word].offset);
    for (size_t line = 0; line < PREFETCH_LINES; line++)
        __builtin_prefetch(row + 64 * line, 1);
}

FPS_INLINE void sample_tokens(fps_sampler *s, struct fps_stripe *stripe, uint32_t first,
                              uint32_t end, bool dense, struct audit *audit)
{
    copy_rows(s, stripe, first, end, dense);
    for (uint32_t token = first; token < end; token++) {
        uint32_t word = stripe->unit->words[token], old = stripe->topics[token];
        struct copy *copy = &s->copies[word];
        prefetch_copy(s, stripe->unit->words[MIN(token + PREFETCH_DRAWS, end - 1)]);
        float uniform = (float)(int32_t)(fps_random_next(&stripe->random) >> 40) * 0x1p-24F;
        change_topic_count(s, old, -1, dense);
        uint32_t topic = dense ? draw_dense(s, copy, old, uniform, audit)
                               : draw_sparse(s, copy, old, uniform, audit);
        change_topic_count(s, topic, 1, dense);
        stripe->topics[token] = (uint16_t)topic;
        stripe->changes[stripe->change_count] = (struct fps_count_change){word, old, -1};
        stripe->changes[stripe->change_count + 1] = (struct fps_count_change){word, topic, 1};
        stripe->change_count += topic != old ? 2 : 0;
    }
}

FPS_INLINE bool sample_documents(fps_sampler *s, struct fps_stripe *stripe, bool dense)
{
    const struct fps_lda_unit *unit = stripe->unit;
    struct audit audit = {0};
    for (uint32_t d = 0, start = 0; start < stripe->end; start = unit->ends[d++]) {
        uint32_t end = unit->ends[d];
        if (end <= stripe->first)
            continue;
        fps_yield();
        count_document(s, stripe->topics + start, end - start, 1);
        sample_tokens(s, stripe, MAX(start, stripe->first), MIN(end, stripe->end), dense, &audit);
        count_document(s, stripe->topics + start, end - start, -1);
    }
    audit.signs = audit.signs < 0;
    return fps_simd_sum(&audit.signs) == 0 &&
           fps_simd_sum(&audit.found) == -(int32_t)(stripe->end - stripe->first);
}

static bool sample_portably(fps_sampler *s, struct fps_stripe *stripe)
{
    return s->options.method == FPS_LDA_DENSE ? sample_documents(s, stripe, true)
                                              : sample_documents(s, stripe, false);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static bool sample_with_avx2(fps_sampler *s,
                                                             struct fps_stripe *stripe)
{
    return s->options.method == FPS_LDA_DENSE ? sample_documents(s, stripe, true)
                                              : sample_documents(s, stripe, false);
}
#endif

static bool sample(fps_sampler *s, struct fps_stripe *stripe)
{
#ifdef __x86_64__
    if (!s->options.portable && __builtin_cpu_supports("avx2"))
        return sample_with_avx2(s, stripe);
#endif
    return sample_portably(s, stripe);
}

bool fps_sampler_run(fps_sampler *sampler, struct fps_stripe *stripe)
{
    uint32_t topics = sampler->options.topics;
    memcpy(sampler->totals, stripe->totals, topics * sizeof *sampler->totals);
    memset(sampler->factors, 0, topics * sizeof *sampler->factors);
    sampler->factor_sum = 0;
    for (uint32_t topic = 0; topic < topics; topic++)
        refresh_factor(sampler, topic);
    sampler->arena_used = 1;
    stripe->change_count = 0;

    bool consistent = sample(sampler, stripe);
    for (uint32_t token = stripe->first; token < stripe->end; token++)
        sampler->copies[stripe->unit->words[token]].offset = 0;
    for (uint32_t topic = 0; topic < topics; topic++)
        stripe->total_changes[topic] = (double)sampler->totals[topic] - stripe->totals[topic];
    return consistent;
}
