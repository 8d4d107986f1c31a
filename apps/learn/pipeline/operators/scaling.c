/* Operators that scale values: tfidf, standardize and normalize. */
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/learn/vectors.h"

#include <math.h>

enum norm {
    L2,
    L1,
};

static void scale_to_unit(float *values, size_t count, enum norm norm)
{
    double size = 0;
    for (size_t i = 0; i < count; i++)
        size += norm == L1 ? fabs((double)values[i]) : (double)values[i] * values[i];
    double factor = size > 0 ? 1 / (norm == L1 ? size : sqrt(size)) : 0;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(values[i] * factor);
}

static bool bind_normalize(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->type.norm = 1;
    return true;
}

static void apply_normalize(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const struct fps_record_type *type = &fitted.node->type;
    fps_batch_append(out, type->sparse, in, type);
    for (size_t r = 0, end = 0; r < out->count; r++) {
        size_t first = fps_batch_span(out, type, r, &end);
        scale_to_unit(out->values + first, end - first, fitted.node->params.norm);
    }
}

const struct fps_operator fps_op_normalize = {
    "normalize",
    FPS_TAKES_NUMBERS,
    FPS_SAME_RECORD_KIND,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_SETTING(fps_operator_params, norm, option, .default_json = "\"l2\"",
                    .choices = FPS_WORDS("l2", "l1"), .help = "the size that becomes 1"),
        {0}},
    .bind = bind_normalize,
    .apply = apply_normalize};

/* The cells of tfidf are each feature's inverse document frequency. */

static bool bind_tfidf(fps_node *node, G_GNUC_UNUSED GError **error)
{
    const double max_weight = 32;
    node->type.sparse = true;
    node->type.norm = node->params.normalize ? 1 : node->type.norm * max_weight * max_weight;
    node->cells = (struct fps_table){.type = FPS_F32, .rows = node->type.width, .width = 1};
    node->passes = 1;
    node->sums = node->type.width;
    node->max_sum = 1;
    return true;
}

static bool add_documents(struct fps_fit_context *fitting, GError **error)
{
    return fps_sums_add_powers(fitting->sums, fitting->input, (const int[]){0}, 1, error);
}

static bool solve_tfidf(const struct fps_fit_context *fitting, G_GNUC_UNUSED GError **error)
{
    float *weights = fitting->next_cells;
    for (size_t i = 0; i < fitting->node->type.width; i++)
        weights[i] = (float)(log((1 + fitting->records) / (1 + fitting->totals[i])) + 1);
    return true;
}

static void apply_tfidf(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const fps_operator_params *params = &fitted.node->params;
    const float *weights = fitted.cells;
    for (size_t r = 0; r < in->count; r++) {
        size_t first = out->used;
        fps_batch_reserve(out, in->starts[r + 1] - in->starts[r]);
        for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++) {
            float count = in->values[i];
            fps_batch_put(out, in->indices[i],
                          (params->sublinear && count > 1 ? 1 + logf(count) : count) *
                              weights[in->indices[i]]);
        }
        if (params->normalize)
            scale_to_unit(out->values + first, out->used - first, L2);
        fps_batch_end_record(out);
    }
}

const struct fps_operator fps_op_tfidf = {
    "tfidf",
    FPS_TAKES(TOKENS) | FPS_TAKES(COLUMNS) | FPS_TAKES(VECTORS),
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_FLAG(fps_operator_params, sublinear, false, "take 1 + log(count) for a count"),
        FPS_FLAG(fps_operator_params, normalize, true, "scale each record to a length of 1"),
        {0}},
    FPS_SPARSE_ENTRIES,
    .bind = bind_tfidf,
    .add = add_documents,
    .solve = solve_tfidf,
    .apply = apply_tfidf};

/* The cells of standardize are a row of means, and a row of factors. */

static bool bind_standardize(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->max_sum = MAX(node->type.norm, 1);
    node->type.norm = (double)node->type.width * (node->params.center ? 2 : 0x1p21);
    node->cells = (struct fps_table){.type = FPS_F32, .rows = 2 * node->type.width, .width = 1};
    node->passes = 1;
    node->sums = 2 * node->type.width;
    node->has_wide_sums = true;
    return true;
}

static bool add_moments(struct fps_fit_context *fitting, GError **error)
{
    return fps_sums_add_powers(fitting->sums, fitting->input, (const int[]){1, 2}, 2, error);
}

/* A feature whose variance is negligible beside its mean is treated as constant. One of zeros and
 * ones, whose sum is a count and equals its sum of squares, is left as it is. */
static bool solve_standardize(const struct fps_fit_context *fitting, G_GNUC_UNUSED GError **error)
{
    size_t width = fitting->node->type.width;
    bool center = fitting->node->params.center;
    float *means = fitting->next_cells, *factors = means + width;
    for (size_t i = 0; i < width; i++) {
        double mean = fitting->totals[2 * i] / fitting->records;
        double variance = fitting->totals[2 * i + 1] / fitting->records - mean * mean;
        bool varies = variance > (center ? 0x1p-44 : 0x1p-20) * mean * mean && variance > 0x1p-200;
        means[i] = center ? (float)mean : 0;
        factors[i] = (float)(varies ? 1 / sqrt(variance) : 1 / fmax(fabs(mean), 1));
        double sum = fitting->totals[2 * i];
        if (sum == fitting->totals[2 * i + 1] && sum == floor(sum)) {
            means[i] = 0;
            factors[i] = 1;
        }
    }
    return true;
}

FPS_KERNEL(shift_and_scale, (const float *in, const float *means, size_t width, float *out),
           (in, means, width, out))
{
    const float *factors = means + width;
    size_t i = 0;
    for (; i + 8 <= width; i += 8)
        *(fps_f32x8 *)(out + i) = (*(const fps_f32x8 *)(in + i) - *(const fps_f32x8 *)(means + i)) *
                                  *(const fps_f32x8 *)(factors + i);
    for (; i < width; i++)
        out[i] = (in[i] - means[i]) * factors[i];
}

/* Returns the features that have a mean to subtract, followed by FPS_NO_FEATURE. */
static void *list_centred(const fps_node *node, const void *cells)
{
    const float *means = cells;
    uint32_t *centred = g_new(uint32_t, node->type.width + 1), count = 0;
    for (uint32_t i = 0; i < node->type.width; i++)
        if (means[i] != 0)
            centred[count++] = i;
    centred[count] = FPS_NO_FEATURE;
    return centred;
}

/* Merges a record's entries, which are in any order, with the centred features. */
static void standardize_sparse(struct fps_fitted_node fitted, size_t centred_count,
                               const fps_batch *in, size_t r, float *row, fps_batch *out)
{
    const float *means = fitted.cells, *factors = means + fitted.node->type.width;
    const uint32_t *centred = fitted.state;
    fps_batch_reserve(out, centred_count + in->starts[r + 1] - in->starts[r]);
    for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++)
        if (means[in->indices[i]] != 0)
            row[in->indices[i]] = in->values[i];
    for (size_t i = in->starts[r]; i <= in->starts[r + 1]; i++) {
        uint32_t index = i < in->starts[r + 1] ? in->indices[i] : FPS_NO_FEATURE;
        for (; *centred < index; row[*centred++] = 0)
            fps_batch_put(out, *centred, (row[*centred] - means[*centred]) * factors[*centred]);
        if (index != FPS_NO_FEATURE && means[index] == 0)
            fps_batch_put(out, index, in->values[i] * factors[index]);
    }
    fps_batch_end_record(out);
}

static void apply_standardize(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    size_t width = fitted.node->type.width, centred_count = 0;
    if (!fitted.node->type.sparse) {
        float *to = fps_batch_add_dense(out, in->count, width);
        for (size_t r = 0; r < in->count; r++)
            shift_and_scale(in->values + r * width, fitted.cells, width, to + r * width);
        return;
    }
    while (((const uint32_t *)fitted.state)[centred_count] != FPS_NO_FEATURE)
        centred_count++;
    g_autofree float *row = g_new0(float, width);
    for (size_t r = 0; r < in->count; r++)
        standardize_sparse(fitted, centred_count, in, r, row, out);
}

const struct fps_operator fps_op_standardize = {
    "standardize",
    FPS_TAKES_NUMBERS,
    FPS_SAME_RECORD_KIND,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_FLAG(fps_operator_params, center, true,
                 "subtract the mean, except from features of zeros and ones"),
        {0}},

    .bind = bind_standardize,
    .add = add_moments,
    .solve = solve_standardize,
    .open = list_centred,
    .close = g_free,
    .apply = apply_standardize};
