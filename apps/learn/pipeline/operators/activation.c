/* Nonlinear operators: cosine (random Fourier features) and relu. */
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/learn/vectors.h"

#include <math.h>

/* Random features after Rahimi and Recht: √(2/D) cos(xW + b), whose dot products approximate the
 * kernel exp(−γ‖x − y‖²). The cells are W and then b, both in turns rather than radians. */

static bool bind_cosine(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->cells = (struct fps_table){
        .type = FPS_F32, .rows = node->type.width + 1, .width = node->params.features};
    node->type = (struct fps_record_type){FPS_RECORD_VECTORS, node->params.features, .norm = 2};
    return true;
}

static GBytes *draw_frequencies(struct fps_stats_pass *pass, G_GNUC_UNUSED GError **error)
{
    const fps_node *node = pass->node;
    size_t inputs = node->cells.rows - 1, weights = inputs * node->cells.width;
    double gamma = node->params.gamma > 0 ? node->params.gamma : 1 / (double)inputs;
    float *cells = g_malloc(fps_table_bytes(&node->cells));
    fps_random_normals(&pass->random, sqrt(2 * gamma) / (2 * M_PI), cells, weights);
    for (size_t i = 0; i < node->cells.width; i++)
        cells[weights + i] = (float)fps_random_real(&pass->random);
    return g_bytes_new_take(cells, fps_table_bytes(&node->cells));
}

/* cos 2πt = sin 2π(¼ − |t|) for |t| ≤ ½, and there six terms of the sine's series are enough. */
FPS_IN_KERNEL void scaled_cosine(fps_f32x8 *value, float amplitude)
{
    const float rounder = 0x1.8p23F;
    fps_f32x8 turns = *value - ((*value + rounder) - rounder);
    turns = (fps_f32x8)((fps_i32x8)turns & INT32_MAX);
    turns = (fps_f32x8)((fps_i32x8)turns & (turns <= 0.5F));
    fps_f32x8 x = (0.25F - turns) * (float)(2 * M_PI), x2 = x * x;
    *value = x * amplitude *
             (1 + x2 * (-1 / 6.F +
                        x2 * (1 / 120.F +
                              x2 * (-1 / 5040.F + x2 * (1 / 362880.F + x2 * (-1 / 39916800.F))))));
}

FPS_KERNEL(take_cosines, (float *values, size_t count, float amplitude), (values, count, amplitude))
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        scaled_cosine((fps_f32x8 *)(values + i), amplitude);
    fps_f32x8 last = {0};
    memcpy(&last, values + i, (count - i) * sizeof *values);
    scaled_cosine(&last, amplitude);
    memcpy(values + i, &last, (count - i) * sizeof *values);
}

static void apply_cosine(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    size_t width = fitted.node->type.width;
    fps_batch_project(fitted, in, width, out);
    take_cosines(out->values, out->used, (float)sqrt(2 / (double)width));
}

const struct fps_operator fps_op_cosine = {
    "cosine",
    FPS_TAKES_NUMBERS,
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, features, 1024, 1, 1048576, "how many to make"),
        FPS_SETTING(fps_operator_params, gamma, real, .min = 1e-30, .max = 1e30,
                    .help = "of the Gaussian kernel; 1 over the input's width by default"),
        FPS_SEED_SETTING,
        {0}},
    .depends_on_batch = true,
    .bind = bind_cosine,
    .collect_stats = draw_frequencies,
    .apply = apply_cosine,
    .name_feature = fps_name_by_number};

/* With both_signs, the relu of a pixel or a record is followed by the relu of its negative. */

static bool bind_relu(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->type.width <<= node->params.both_signs;
    node->type.channels <<= node->params.both_signs;

    return true;
}

static size_t group_size(const struct fps_record_type *type)
{
    return type->kind == FPS_RECORD_IMAGES ? type->channels : type->width;
}

FPS_IN_KERNEL void rectify(const float *in, size_t count, float sign, float threshold, float *out)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        fps_f32x8 value = sign * *(const fps_f32x8 *)(in + i) - threshold;
        *(fps_i32x8 *)(out + i) = (fps_i32x8)value & (value > 0);
    }
    for (; i < count; i++)
        out[i] = MAX(sign * in[i] - threshold, 0);
}

FPS_KERNEL(rectify_dense, (const fps_node *node, const fps_batch *in, float *out), (node, in, out))
{
    size_t count = in->count * fps_node_input(node)->width;
    bool both = node->params.both_signs;
    size_t group = both ? group_size(fps_node_input(node)) : count;
    for (size_t first = 0; first < count; first += group) {
        rectify(in->values + first, group, 1, (float)node->params.threshold, out + (first << both));
        if (both)
            rectify(in->values + first, group, -1, (float)node->params.threshold,
                    out + 2 * first + group);
    }
}

static void rectify_entries(const fps_node *node, const fps_batch *in, size_t r, bool negative,
                            fps_batch *out)
{
    for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++) {
        float size = (negative ? -in->values[i] : in->values[i]) - (float)node->params.threshold;
        if (size > 0)
            fps_batch_put(out, in->indices[i] + (negative ? (uint32_t)node->type.width / 2 : 0),
                          size);
    }
}

static void apply_relu(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const fps_node *node = fitted.node;
    if (!node->type.sparse) {
        rectify_dense(node, in, fps_batch_add_dense(out, in->count, node->type.width));
        return;
    }
    for (size_t r = 0; r < in->count; r++) {
        fps_batch_reserve(out, in->starts[r + 1] - in->starts[r]);
        rectify_entries(node, in, r, false, out);
        if (node->params.both_signs)
            rectify_entries(node, in, r, true, out);
        fps_batch_end_record(out);
    }
}

static void name_rectified(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    const fps_node *node = naming->fitted.node;
    size_t group = group_size(fps_node_input(node));
    bool both = node->params.both_signs;
    naming->name_of(naming->context, node->inputs.at[0],
                    both ? feature / (2 * group) * group + feature % group : feature, name);
    if (both)
        g_string_append(name, feature / group % 2 == 0 ? " above" : " below");
}

const struct fps_operator fps_op_relu = {
    "relu",
    FPS_TAKES_NUMBERS,
    FPS_SAME_RECORD_KIND,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_REAL(fps_operator_params, threshold, 0, 0, 1e30, "what is subtracted first"),
        FPS_FLAG(fps_operator_params, both_signs, false,
                 "do the same to the negative, for twice the features"),
        {0}},
    .bind = bind_relu,
    .apply = apply_relu,
    .name_feature = name_rectified};
