/* Single-precision kernels for any net: minibatch SGD steps, scoring and inference. `local` is the
 * local model of net.h, and is 64-byte aligned. */
#pragma once

#include "apps/learn/memory.h"
#include "apps/learn/net/net.h"

/* Scratch space for one thread. It does not affect results. */
typedef struct fps_f32_kernels fps_f32_kernels;

fps_f32_kernels *fps_f32_kernels_new(const struct fps_net *net, GError **error);
void fps_f32_kernels_free(fps_f32_kernels *kernels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_f32_kernels, fps_f32_kernels_free)

struct fps_minibatch {
    const uint32_t *records;
    size_t count;
};

/* local −= rate × the gradient of the minibatch's summed loss. Adds the loss before the step to
 * `score`. */
void fps_f32_kernels_step(fps_f32_kernels *kernels, const struct fps_examples *examples,
                          struct fps_minibatch batch, float rate, float *local,
                          struct fps_score *score);

/* Scores the records from `first` up to `end`. */
void fps_f32_kernels_score(fps_f32_kernels *kernels, const struct fps_examples *examples,
                           const float *local, size_t first, size_t end, struct fps_score *score);

/* Fills `outputs` with a row for each record from `first` up to `end`. */
void fps_f32_kernels_outputs(fps_f32_kernels *kernels, const struct fps_examples *examples,
                             const float *local, size_t first, size_t end, double *outputs);

/* The most that kernels take for such a unit, with minibatches of up to `batch` records. */
double fps_f32_kernels_bytes(const struct fps_net *net, const struct fps_unit_shape *unit,
                             double batch);
