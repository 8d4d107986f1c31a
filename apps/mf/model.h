/* What the parts of the app agree on: params, tables and the prediction.
 *
 * A side, users or items, numbers its table, its group of units and its kind of round. A row is a
 * bias and `rank` factors. Rows follow the ids that have training ratings, and one more row of
 * zeros stands for any other id, which is how predictions fall back to the biases. */
#pragma once

#include "apps/app.h"
#include "common/input/formats/ratings/ratings.h"

enum {
    FPS_MF_MAX_RANK = 1024,
    /* Implicit jobs have a further table for each side, of fps_mf_gram_add over all its rows. */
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

/* Of the training ratings. For implicit feedback it is 0, with no bounds. */
struct fps_mf_scale {
    double mean, lowest, highest;
};

#define FPS_MF_UNBOUNDED ((struct fps_mf_scale){0, -INFINITY, INFINITY})

/* "users" or "items", which names the side's table, attachment and files. */
const char *fps_mf_side_name(size_t side);

void fps_mf_scale_set(struct fps_plan *plan, struct fps_mf_scale scale);
struct fps_mf_scale fps_mf_scale_get(const fps_job *job, const struct fps_plan *plan);

/* The shape of a side's table for this many ids, and that of a Gram table. */
struct fps_table fps_mf_side_shape(const struct fps_mf_params *params, uint64_t ids);
struct fps_table fps_mf_gram_shape(const struct fps_mf_params *params);

/* The ids of a side's rows, from the draft's attachment. */
fps_ids *fps_mf_load_ids(fps_plan_builder *builder, size_t side, GError **error);

/* For each of `ids` its number in `known`, or else the count of `known`. The caller frees it. */
uint32_t *fps_mf_match_ids(const fps_ids *ids, fps_ids *known);

/* gram += Σ e·eᵀ over `count` rows, with e = (1, factors, −bias). The matrix is column-major with
 * rank + 2 rows, and only its lower triangle is touched. */
void fps_mf_gram_add(double *gram, const float *rows, size_t count, size_t rank);

/* Asks for the start of a row ahead of its use. The processor follows a longer one by itself. */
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

/* The members of fps_mf_app. */
bool fps_mf_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                    GError **error);
bool fps_mf_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                  GError **error);
bool fps_mf_open(const fps_job *job, const struct fps_plan *plan, const struct fps_worker_env *host,
                 struct fps_worker_state *worker_state, GError **error);
bool fps_mf_update(const struct fps_update *update, fps_contribution *out, GError **error);
bool fps_mf_write(const struct fps_model *model, const char *folder, GString *headline,
                  GError **error);
bool fps_mf_predict(const struct fps_predict_request *query, GError **error);
