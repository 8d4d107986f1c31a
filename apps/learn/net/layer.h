/* One layer of a net over a batch of records, in single precision. */
#pragma once

#include "apps/learn/net/net.h"
#include "apps/lib/blas.h"

struct fps_layer_batch {
    const struct fps_blas *blas; /* may be NULL if the layer has one output */
    struct fps_layer layer;
    size_t count;
    /* A row for each record; or else NULL, and they are these records of a sparse unit. */
    float *inputs;
    const struct fps_examples *examples;
    const uint32_t *records;
    float *
        outputs; /* a row for each record: Y on the way forward, and its slopes S on the way back */
};

/* Fills the inputs with the records of a dense unit. */
void fps_layer_load(const struct fps_layer_batch *batch);

/* Y = X W + b, and then max(Y, 0) if `rectify`. */
void fps_layer_forward(const struct fps_layer_batch *batch, const float *local, bool rectify);

/* slopes = S Wᵀ where X > 0, and 0 elsewhere: the S of the layer below. */
void fps_layer_backward(const struct fps_layer_batch *batch, const float *local, float *slopes);

/* W −= rate × Xᵀ S, and the like for b if `intercept`. */
void fps_layer_descend(const struct fps_layer_batch *batch, float rate, bool intercept,
                       float *local);
