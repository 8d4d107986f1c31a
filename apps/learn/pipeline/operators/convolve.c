/* convolve, after Coates and Ng. Its filters are random patches of the training images, whitened
 * and normalized. Input patches are also centred and whitened, which is folded into the cells: they
 * have a row for each value of a patch, and then a row of offsets.
 *
 * The sums are the Gram matrix of a sample of patches, the size of that sample, and the patches
 * that become filters. */
#include "apps/learn/gram.h"
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"

#include <math.h>

enum {
    SAMPLE_PATCHES = 100000,
    MAX_PATCH_VALUES = 4096,
    TRIES = 16, /* to find a patch that is not flat */
};

static bool read_shape(const json_t *shape, struct fps_record_type *type, GError **error)
{
    uint64_t sizes[3] = {0, 0, 1};
    for (size_t i = 0; i < MIN(json_array_size(shape), 3); i++)
        sizes[i] = (uint64_t)CLAMP(json_integer_value(json_array_get(shape, i)), 0, 1 << 20);
    type->rows = sizes[0];
    type->columns = sizes[1];
    type->channels = sizes[2];
    return (json_array_size(shape) <= 3 && sizes[0] * sizes[1] * sizes[2] == type->width) ||
           fps_fail(error, FPS_INVALID,
                    "shape must be rows, columns and perhaps channels, whose product is the "
                    "input's %" G_GUINT64_FORMAT " features",
                    type->width);
}

static struct fps_record_type image_of(const fps_node *node)
{
    struct fps_record_type image = *fps_node_input(node);
    image.sparse = false;
    if (node->params.shape != NULL)
        read_shape(node->params.shape, &image, NULL);
    return image;
}

static struct fps_gram gram_of(const fps_node *node)
{
    return (struct fps_gram){node->cells.rows - 1, node->cells.rows - 1};
}

static bool bind(fps_node *node, GError **error)
{
    const fps_operator_params *params = &node->params;
    struct fps_record_type *type = &node->type;
    if (params->shape != NULL && !read_shape(params->shape, type, error))
        return false;
    uint64_t values = params->size * params->size * type->channels;
    if (params->size > MIN(type->rows, type->columns) || values > MAX_PATCH_VALUES)
        return fps_fail(error, FPS_INVALID,
                        "a patch must fit in the images, which are %" G_GUINT64_FORMAT
                        " by %" G_GUINT64_FORMAT ", and have at most %d values",
                        type->rows, type->columns, MAX_PATCH_VALUES);
    node->cells = (struct fps_table){.type = FPS_F32, .rows = values + 1, .width = params->filters};
    node->passes = 1;
    node->sums = fps_gram_cells(gram_of(node)) + 1 + params->filters * values;
    node->max_sum = (double)(type->rows * type->columns) * MAX(type->norm, 1);
    type->rows = (type->rows - params->size) / params->stride + 1;
    type->columns = (type->columns - params->size) / params->stride + 1;
    type->channels = params->filters;
    type->width = type->rows * type->columns * type->channels;
    type->sparse = false;
    type->norm = 64 * (double)type->width; /* 1 for each on the sample */
    return true;
}

static inline void copy_patch(const struct fps_record_type *image, const float *corner, size_t size,
                              float *patch)
{
    size_t row_values = size * image->channels;
    for (size_t y = 0; y < size; y++)
        for (size_t i = 0; i < row_values; i++)
            patch[y * row_values + i] = corner[y * image->columns * image->channels + i];
}

/* Draws a random patch and subtracts its mean. Returns false if the patch is constant. */
static bool draw_patch(struct fps_fit_context *fitting, const float *pixels, float *patch)
{
    struct fps_record_type image = image_of(fitting->node);
    size_t size = fitting->node->params.size, values = fitting->node->cells.rows - 1;
    size_t y = fps_random_below(&fitting->random, image.rows - size + 1);
    size_t x = fps_random_below(&fitting->random, image.columns - size + 1);
    copy_patch(&image, pixels + (y * image.columns + x) * image.channels, size, patch);
    double mean = 0;
    bool varies = false;
    for (size_t i = 0; i < values; i++) {
        mean += patch[i] / (double)values;
        varies |= patch[i] != patch[0];
    }
    for (size_t i = 0; i < values; i++)
        patch[i] = (float)(patch[i] - mean);
    return varies;
}

static bool add_sample(struct fps_fit_context *fitting, fps_batch *scratch, GError **error)
{
    struct fps_record_type image = image_of(fitting->node);
    size_t values = fitting->node->cells.rows - 1, records = fitting->input->records;
    size_t each = MIN((size_t)ceil(SAMPLE_PATCHES / fitting->records),
                      image.rows * image.columns / values * image.channels + 1);
    g_autofree float *patches = g_new(float, records *each *values + 1);
    g_autofree uint32_t *features = g_new(uint32_t, values);
    for (uint32_t i = 0; i < values; i++)
        features[i] = i;
    for (size_t r = 0; r < records; r++) {
        fps_batch one = fps_batch_unpack(fitting->input, &image, r, 1, scratch);
        for (size_t p = r * each; p < (r + 1) * each; p++)
            draw_patch(fitting, one.values, patches + p * values);
    }
    struct fps_examples sample = {(uint32_t)(records * each), 0, (uint32_t)values, features,
                                  .values = patches};
    return fps_gram_add(gram_of(fitting->node), &sample, fitting->sums, error) &&
           fps_sums_add(fitting->sums, fps_gram_cells(gram_of(fitting->node)),
                        &(double){sample.records}, 1, error);
}

static bool add(struct fps_fit_context *fitting, GError **error)
{
    const fps_node *node = fitting->node;
    struct fps_record_type image = image_of(node);
    size_t values = node->cells.rows - 1, first = fps_gram_cells(gram_of(node)) + 1;
    g_auto(fps_batch) scratch = {0};
    g_autofree float *patch = g_new0(float, values);
    g_autofree double *terms = g_new(double, values);
    for (size_t filter = fitting->unit;
         filter < node->params.filters && fitting->input->records > 0; filter += fitting->units) {
        for (int tries = 0; tries < TRIES; tries++) {
            size_t r = fps_random_below(&fitting->random, fitting->input->records);
            if (draw_patch(fitting, fps_batch_unpack(fitting->input, &image, r, 1, &scratch).values,
                           patch))
                break;
        }
        for (size_t i = 0; i < values; i++)
            terms[i] = patch[i];
        if (!fps_sums_add(fitting->sums, first + filter * values, terms, values, error))
            return false;
    }
    return add_sample(fitting, &scratch, error);
}

struct whitening {
    size_t values;
    const double *means, *directions;
    const double *variances; /* damped */
};

static void set_filter(const struct whitening *w, const double *patch, size_t width, float *column)
{
    g_autofree double *weights = g_new0(double, w->values);
    double length = 0, mean = 0, offset = 0;
    for (size_t k = 0; k < w->values; k++) {
        const double *direction = w->directions + k * w->values;
        double projection = 0;
        for (size_t i = 0; i < w->values; i++)
            projection += direction[i] * (patch[i] - w->means[i]);
        length += projection * projection / w->variances[k];
        for (size_t i = 0; i < w->values; i++)
            weights[i] += direction[i] * projection / w->variances[k];
    }
    double factor = length > 0x1p-200 ? 1 / sqrt(length) : 0;
    for (size_t i = 0; i < w->values; i++) {
        mean += weights[i] / (double)w->values;
        offset -= weights[i] * w->means[i];
    }
    for (size_t i = 0; i < w->values; i++)
        column[i * width] = (float)((weights[i] - mean) * factor);
    column[w->values * width] = (float)(offset * factor);
}

static bool solve(const struct fps_fit_context *fitting, GError **error)
{
    const fps_node *node = fitting->node;
    size_t values = node->cells.rows - 1;
    const double *count = fitting->totals + fps_gram_cells(gram_of(node));
    fps_aligned double *matrix = fps_aligned_doubles(values * values);
    fps_aligned double *directions = fps_aligned_doubles(values * values);
    g_autofree double *variances = g_new(double, values);
    g_autofree double *means = g_new(double, values);
    fps_gram_unpack(gram_of(node), fitting->totals, 0, *count, matrix);
    if (!fps_blas_eigenvectors(matrix, values, values, variances, directions, error))
        return false;
    double mean_variance = 0;
    for (size_t i = 0; i < values; i++)
        mean_variance += fmax(variances[i], 0) / (double)values;
    for (size_t i = 0; i < values; i++) {
        variances[i] = mean_variance > 0
                           ? (fmax(variances[i], 0) + node->params.damping * mean_variance) / *count
                           : 1;
        means[i] = fitting->totals[i] / *count;
    }
    for (size_t filter = 0; filter < node->params.filters; filter++)
        set_filter(&(struct whitening){values, means, directions, variances},
                   count + 1 + filter * values, node->cells.width,
                   (float *)fitting->next_cells + filter);
    return true;
}

/* A unit draws patches from each of its records, but no more than fill it. */
static double fitting_bytes(const fps_node *node, const struct fps_unit_shape *input,
                            double threads)
{
    double values = (double)node->cells.rows, cells = (double)fps_node_input(node)->width;
    double patches = input->records * fmin(SAMPLE_PATCHES / input->records + 1, cells / values + 2);
    struct fps_unit_shape sample = {patches, patches * values, values, true};
    return threads * sample.entries * sizeof(float) +
           fps_gram_scratch_bytes(gram_of(node), &sample, threads) +
           3 * values * values * sizeof(double);
}

/* im2col, with a 1 after each patch for the offsets. Each image has its own matrix product, so its
 * result does not depend on the batch. */
static void apply(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const fps_node *node = fitted.node;
    struct fps_record_type image = image_of(node);
    size_t depth = node->cells.rows, positions = node->type.rows * node->type.columns,
           stride = node->params.stride;
    fps_aligned float *patches = fps_aligned_alloc(positions * depth, sizeof(float));
    float *results = fps_batch_add_dense(out, in->count, node->type.width);
    fps_aligned float *result = in->count > 1 ? fps_aligned_floats(node->type.width) : NULL;
    for (size_t r = 0; r < in->count; r++) {
        float *patch = patches;
        for (size_t y = 0; y < node->type.rows; y++) {
            for (size_t x = 0; x < node->type.columns; x++, patch += depth) {
                copy_patch(&image,
                           in->values + r * image.width +
                               (y * image.columns + x) * stride * image.channels,
                           node->params.size, patch);
                patch[depth - 1] = 1;
            }
        }
        fps_blas_multiply_floats(
            fps_blas_load(NULL),
            (struct fps_product){positions, node->cells.width, depth, .alpha = 1}, patches,
            fitted.cells, result != NULL ? result : results);
        if (result != NULL)
            memcpy(results + r * node->type.width, result, node->type.width * sizeof *result);
    }
}

const struct fps_operator fps_op_convolve = {
    "convolve",
    FPS_TAKES(IMAGES),
    FPS_RECORD_IMAGES,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, filters, 128, 1, 65536, "how many random patches to take"),
        FPS_COUNT(fps_operator_params, size, 6, 2, 64, "the side of a patch, in pixels"),
        FPS_COUNT(fps_operator_params, stride, 1, 1, 1024, "the pixels from one patch to the next"),
        FPS_REAL(fps_operator_params, damping, 0.1, 1e-6, 1e6,
                 "of the whitening: the share of the mean variance that is added to each"),
        FPS_SETTING(fps_operator_params, shape, list,
                    .help = "rows, columns and perhaps channels, to take vectors as images"),
        FPS_SEED_SETTING,
        {0}},
    FPS_DENSE,
    .bind = bind,
    .add = add,
    .solve = solve,
    .fitting_bytes = fitting_bytes,
    .apply = apply,
    .name_feature = fps_name_by_number};
