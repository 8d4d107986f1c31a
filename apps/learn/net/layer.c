#include "apps/learn/net/layer.h"

#include "apps/learn/vectors.h"

typedef struct fps_layer_batch batch;

enum {
    LINE_BYTES = 64
};

/* Records are in shuffled order, which defeats the hardware prefetcher. */
FPS_IN_KERNEL void prefetch_record(const struct fps_examples *e, size_t record)
{
    size_t size_bytes = e->columns * (e->values != NULL ? sizeof *e->values : 1);
    const char *cells = e->values != NULL ? (const char *)e->values : (const char *)e->bytes;
    for (size_t at = 0; at < MIN(size_bytes, (size_t)16 * LINE_BYTES); at += LINE_BYTES)
        __builtin_prefetch(cells + record * size_bytes + at);
}

FPS_KERNEL(load, (const batch *b), (b))
{
    size_t columns = b->layer.inputs;
    for (size_t r = 0; r < b->count; r++) {
        if (r + 2 < b->count)
            prefetch_record(b->examples, b->records[r + 2]);
        fps_dense_values(b->examples, b->records[r] * columns, columns, b->inputs + r * columns);
    }
}

void fps_layer_load(const batch *b)
{
    load(b);
}

FPS_IN_KERNEL void add_sparse_product(const batch *b, const float *weights, size_t width)
{
    const struct fps_examples *e = b->examples;
    for (size_t r = 0; r < b->count; r++) {
        float *row = b->outputs + r * width, single = *row;
        for (size_t i = e->starts[b->records[r]], end = e->starts[b->records[r] + 1]; i < end; i++)
            fps_add_floats(width == 1 ? &single : row, fps_entry_value(e->values, i),
                           weights + e->indices[i] * width, width);
        if (width == 1)
            *row = single;
    }
}

/* Y += X W */
FPS_KERNEL(add_product, (const batch *b, const float *weights), (b, weights))
{
    size_t depth = b->layer.inputs, width = b->layer.outputs;
    if (b->inputs == NULL && width == 1)
        add_sparse_product(b, weights, 1);
    else if (b->inputs == NULL)
        add_sparse_product(b, weights, width);
    else if (width == 1)
        for (size_t r = 0; r < b->count; r++)
            b->outputs[r] += fps_dot_floats(b->inputs + r * depth, weights, depth);
    else
        fps_blas_multiply_floats(
            b->blas, (struct fps_product){b->count, width, depth, .alpha = 1, .beta = 1}, b->inputs,
            weights, b->outputs);
}

/* Zeroes the values whose activation is not positive. NaN passes through, so that divergence is
 * detected. */
FPS_KERNEL(relu_mask, (float *values, const float *activations, size_t count),
           (values, activations, count))
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        *(fps_i32x8 *)(values + i) &= ~(*(const fps_f32x8 *)(activations + i) <= 0);
    for (; i < count; i++)
        values[i] = activations[i] <= 0 ? 0 : values[i];
}

void fps_layer_forward(const batch *b, const float *local, bool rectify)
{
    size_t width = b->layer.outputs;
    for (size_t r = 0; r < b->count; r++)
        memcpy(b->outputs + r * width, local + b->layer.biases, width * sizeof *local);
    add_product(b, local + b->layer.weights);
    if (rectify)
        relu_mask(b->outputs, b->outputs, b->count * width);
}

void fps_layer_backward(const batch *b, const float *local, float *slopes)
{
    struct fps_product product = {b->count, b->layer.inputs, b->layer.outputs, .transpose_b = true,
                                  .alpha = 1};
    fps_blas_multiply_floats(b->blas, product, b->outputs, local + b->layer.weights, slopes);
    relu_mask(slopes, b->inputs, b->count * b->layer.inputs);
}

FPS_IN_KERNEL void update_sparse_weights(const batch *b, float rate, float *weights, size_t width)
{
    const struct fps_examples *e = b->examples;
    for (size_t r = 0; r < b->count; r++)
        for (size_t i = e->starts[b->records[r]], end = e->starts[b->records[r] + 1]; i < end; i++)
            fps_add_floats(weights + e->indices[i] * width, -rate * fps_entry_value(e->values, i),
                           b->outputs + r * width, width);
}

FPS_KERNEL(update_weights, (const batch *b, float rate, float *weights), (b, rate, weights))
{
    size_t depth = b->layer.inputs, width = b->layer.outputs;
    struct fps_product product = {depth,          width,    b->count, .transpose_a = true,
                                  .alpha = -rate, .beta = 1};
    if (b->inputs == NULL && width == 1)
        update_sparse_weights(b, rate, weights, 1);
    else if (b->inputs == NULL)
        update_sparse_weights(b, rate, weights, width);
    else if (width == 1)
        for (size_t r = 0; r < b->count; r++)
            fps_add_floats(weights, -rate * b->outputs[r], b->inputs + r * depth, depth);
    else
        fps_blas_multiply_floats(b->blas, product, b->inputs, b->outputs, weights);
}

FPS_KERNEL(update_biases, (const batch *b, float rate, float *biases), (b, rate, biases))
{
    for (size_t r = 0; r < b->count; r++)
        fps_add_floats(biases, -rate, b->outputs + r * b->layer.outputs, b->layer.outputs);
}

void fps_layer_apply_gradient(const batch *b, float rate, bool intercept, float *local)
{
    update_weights(b, rate, local + b->layer.weights);
    if (intercept)
        update_biases(b, rate, local + b->layer.biases);
}
