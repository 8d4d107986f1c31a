/* The forward and backward pass of one fully connected layer over a minibatch, in single precision.
 * X is its input, Y its output, and S the slopes: the derivatives of the loss by Y. */
#pragma once

#include "apps/learn/net/net.h"
#include "apps/lib/blas.h"

struct fps_layer_batch {
    const struct fps_blas *blas; /* may be NULL if the layer has one output */
    struct fps_layer layer;
    size_t count;
    /* A row for each record. If NULL, the inputs are the `records` of `examples`, which is
     * sparse. */
    float *inputs;
    const struct fps_examples *examples;
    const uint32_t *records;
    float *outputs; /* A row for each record: Y in the forward pass, and S in the backward pass. */
};

/* Fills the inputs with the records of a dense unit. */
void fps_layer_load(const struct fps_layer_batch *batch);

/* Y = X W + b, and then max(Y, 0) if `rectify`. */
void fps_layer_forward(const struct fps_layer_batch *batch, const float *local, bool rectify);

/* slopes = S Wᵀ where X > 0, and 0 elsewhere: the S of the layer below. */
void fps_layer_backward(const struct fps_layer_batch *batch, const float *local, float *slopes);

/* W −= rate × Xᵀ S, and likewise for b if `intercept`. */
void fps_layer_apply_gradient(const struct fps_layer_batch *batch, float rate, bool intercept,
                              float *local);
