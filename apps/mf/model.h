/* What the files of the mf app share: params, tables and the formula of a prediction.
 *
 * A *side* is FPS_USERS or FPS_ITEMS. It is also the number of that side's table, group of units
 * and kind of round. A row is a bias and `rank` factors. There is a row for each id that has
 * training ratings, and one more row of zeros for any other id, so that predictions fall back to
 * the biases. */
#pragma once

#include "apps/app.h"
#include "common/input/formats/ratings/ratings.h"

enum {
    FPS_MF_MAX_RANK = 1024,
    /* Implicit jobs also have a Gram table for each side, at this index plus the side. It holds
     * fps_mf_gram_add over all the side's rows. */
    FPS_MF_GRAMS = FPS_SIDES,
};

enum fps_mf_total {
    FPS_MF_TRAIN_SQUARES,
    FPS_MF_TRAIN_COUNT,
    FPS_MF_TEST_SQUARES,
    FPS_MF_TEST_COUNT,
    FPS_MF_TOTALS,
};

struct fps_mf_params {
    uint64_t rank;
    double l2, l2_per_rating, l2_bias;
    bool implicit;
    double alpha; /* 0 unless it was set */
    double tolerance;
};

/* The mean and the range of the training ratings. Implicit feedback has FPS_MF_UNBOUNDED. */
struct fps_mf_scale {
    double mean, lowest, highest;
};

#define FPS_MF_UNBOUNDED ((struct fps_mf_scale){0, -INFINITY, INFINITY})

/* "users" or "items", which names the side's table, artifact and files. */
const char *fps_mf_side_name(size_t side);

void fps_mf_scale_set(struct fps_plan *plan, struct fps_mf_scale scale);
struct fps_mf_scale fps_mf_scale_get(const fps_job *job, const struct fps_plan *plan);

/* The largest magnitude of a training rating, explicit or not. */
double fps_mf_largest_rating(const struct fps_plan *plan);

/* The shape of a side's table for this many ids, and that of a Gram table. */
struct fps_table fps_mf_side_shape(const struct fps_mf_params *params, uint64_t ids);
struct fps_table fps_mf_gram_shape(const struct fps_mf_params *params);

/* The ids of a side's rows, from the plan's artifact. */
fps_ids *fps_mf_load_ids(fps_plan_builder *builder, size_t side, GError **error);

/* For each of `ids` its number in `known`, or else the count of `known`. The caller frees it. */
uint32_t *fps_mf_match_ids(const fps_ids *ids, fps_ids *known);

/* Counts the `ids` that fps_mf_match_ids did not find, and sets `example` to the first. */
uint32_t fps_mf_find_unmatched(const fps_ids *ids, const uint32_t *numbers, const fps_ids *known,
                               struct fps_excerpt *example);

/* gram += Σ e·eᵀ over `count` rows, with e = (1, factors, −bias). The matrix is column-major with
 * rank + 2 rows, and only its lower triangle is touched. */
void fps_mf_gram_add(double *gram, const float *rows, size_t count, size_t rank);

/* Prefetches the start of a row. The processor's own prefetcher follows a longer one. */
static inline void fps_mf_prefetch(const float *row, size_t width)
{
    __builtin_prefetch(row);
    __builtin_prefetch(row + MIN(width - 1, 16));
    __builtin_prefetch(row + MIN(width - 1, 32));
}

/* b_a + b_b + p_a · q_b, the same to the bit on any CPU and with the rows either way round. */
static inline float fps_mf_score(const float *a, const float *b, size_t rank)
{
    typedef float lanes __attribute__((vector_size(16), aligned(4), may_alias));
    lanes low = {0}, high = {0};
    size_t k = 1;
    for (; k + 7 <= rank; k += 8) {
        low += *(const lanes *)(a + k) * *(const lanes *)(b + k);
        high += *(const lanes *)(a + k + 4) * *(const lanes *)(b + k + 4);
    }
    low += high;
    float sum = (low[0] + low[2]) + (low[1] + low[3]);
    for (; k <= rank; k++)
        sum += a[k] * b[k];
    return (a[0] + b[0]) + sum;
}

static inline double fps_mf_prediction(const struct fps_mf_scale *scale, float score)
{
    double value = scale->mean + score;
    value = value < scale->lowest ? scale->lowest : value;
    return value > scale->highest ? scale->highest : value;
}

/* Hooks of struct fps_app. */
bool fps_mf_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                    GError **error);
bool fps_mf_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                  GError **error);
struct fps_memory_needs fps_mf_memory(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads);
bool fps_mf_open(const fps_job *job, const struct fps_plan *plan, const struct fps_worker_env *env,
                 struct fps_worker_state *worker_state, GError **error);
bool fps_mf_update(const struct fps_update *update, fps_contribution *out, GError **error);
bool fps_mf_write(const struct fps_model *model, const char *folder, GString *headline,
                  GError **error);
/* Adds what fps_mf_write needs of the units to the plan. */
bool fps_mf_extract_seen(fps_plan_builder *builder, GError **error);
bool fps_mf_predict(const struct fps_predict_request *request, GError **error);
