/* pool: the mean or the largest value of each channel in square windows. A last window may be cut
 * short by the image's edge. */
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/learn/vectors.h"

#include <math.h>

enum method {
    MEAN,
    LARGEST,
};

static size_t stride_of(const fps_node *node)
{
    return node->params.stride > 0 ? node->params.stride : node->params.size;
}

static uint64_t count_windows(const fps_node *node, uint64_t side)
{
    uint64_t stride = stride_of(node), rest = side - MIN(side, node->params.size);
    return MIN((rest + stride - 1) / stride, (side - 1) / stride) + 1;
}

static bool bind(fps_node *node, G_GNUC_UNUSED GError **error)
{
    struct fps_record_type *type = &node->type;
    double overlap = ceil((double)node->params.size / (double)stride_of(node));
    type->rows = count_windows(node, type->rows);
    type->columns = count_windows(node, type->columns);
    type->width = type->rows * type->columns * type->channels;
    type->sparse = false;
    type->norm *= overlap * overlap;
    return true;
}

FPS_IN_KERNEL void keep_larger(float *to, const float *from, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        fps_f32x8 a = *(fps_f32x8 *)(to + i), b = *(const fps_f32x8 *)(from + i);
        *(fps_i32x8 *)(to + i) = ((fps_i32x8)a & (a > b)) | ((fps_i32x8)b & ~(a > b));
    }
    for (; i < count; i++)
        to[i] = MAX(to[i], from[i]);
}

FPS_KERNEL(pool_window,
           (const fps_node *node, const float *pixels, size_t top, size_t left, float *to),
           (node, pixels, top, left, to))
{
    const struct fps_record_type *image = fps_node_input(node);
    size_t bottom = MIN(top + node->params.size, image->rows),
           right = MIN(left + node->params.size, image->columns);
    float share = 1 / (float)((bottom - top) * (right - left));
    for (size_t c = 0; c < image->channels; c++)
        to[c] = node->params.method == MEAN ? 0 : -INFINITY;
    for (size_t y = top; y < bottom; y++) {
        for (size_t x = left; x < right; x++) {
            const float *pixel = pixels + (y * image->columns + x) * image->channels;
            if (node->params.method == MEAN)
                fps_add_floats(to, share, pixel, image->channels);
            else
                keep_larger(to, pixel, image->channels);
        }
    }
}

static void apply(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const fps_node *node = fitted.node;
    float *to = fps_batch_add_dense(out, in->count, node->type.width);
    for (size_t r = 0; r < in->count; r++)
        for (size_t y = 0; y < node->type.rows; y++)
            for (size_t x = 0; x < node->type.columns; x++, to += node->type.channels)
                pool_window(node, in->values + r * fps_node_input(node)->width, y * stride_of(node),
                            x * stride_of(node), to);
}

const struct fps_operator fps_op_pool = {
    "pool",
    FPS_TAKES(IMAGES),
    FPS_RECORD_IMAGES,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, size, 2, 1, 1048576, "the side of a window, in pixels"),
        FPS_SETTING(fps_operator_params, stride, count, .min = 1, .max = 1048576,
                    .help = "the pixels from one window to the next; its side by default"),
        FPS_SETTING(fps_operator_params, method, option, .default_json = "\"mean\"",
                    .choices = FPS_WORDS("mean", "max"), .help = "what is taken of a window"),
        {0}},
    FPS_DENSE,
    .bind = bind,
    .apply = apply,
    .name_feature = fps_name_by_number};
