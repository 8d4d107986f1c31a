/* Collapsed Gibbs sampling. With token i of word w in document d taken out of the counts,
 *
 *     p(z_i = k) ∝ (n_dk + α) (n_wk + β) / (n_k + V β)
 *
 * Both methods draw from exactly that, though not the same topic for the same random number. */
#pragma once

#include "apps/lda/unit.h"
#include "common/base/random.h"
#include "common/model/count_delta.h"
#include "common/model/plan.h"

enum fps_lda_method {
    FPS_LDA_DENSE,  /* computes the weight of every topic */
    FPS_LDA_SPARSE, /* only of the topics that the word has, and now and then of the rest */
};

struct fps_sampler_options {
    uint32_t topics, words;
    double alpha, beta;
    enum fps_lda_method method;
    bool portable; /* do without the CPU's extensions, which changes no result */
};

/* The method that is faster for this many topics. */
enum fps_lda_method fps_lda_method_for(uint64_t topics);

/* One thread's scratch space. Nothing in it carries from one stripe to the next. */
typedef struct fps_sampler fps_sampler;

fps_sampler *fps_sampler_new(struct fps_sampler_options options);
void fps_sampler_free(fps_sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_sampler, fps_sampler_free)

/* What it takes for this table of words by topics, and the most that its copies of rows add to that
 * for stripes of up to `tokens`. */
double fps_sampler_bytes(const struct fps_table *words);
double fps_sampler_copies_bytes(const struct fps_table *words, double tokens);

/* Frees those copies. Threads may do so at once, while none samples. */
void fps_sampler_trim(fps_sampler *sampler);

/* A range of a unit's tokens to sample, and the counts, which include those tokens. */
struct fps_stripe {
    const struct fps_lda_unit *unit;
    uint32_t first, end;
    const struct fps_count_row *rows;
    const int32_t *totals;
    struct fps_random random;

    uint16_t *topics;                 /* of all the unit's tokens; the stripe's are replaced */
    struct fps_count_change *changes; /* space for two for each token of the stripe */
    size_t change_count;
    double *total_changes; /* by topic */
};

/* Draws a new topic for each token in turn. False if the counts do not include the old ones. */
bool fps_sampler_run(fps_sampler *sampler, struct fps_stripe *stripe);
