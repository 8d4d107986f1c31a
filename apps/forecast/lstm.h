/* An LSTM network: one layer of long short-term memory, and a linear head on its last state.
 *
 * Its weights are one array. First comes a matrix with a row for each input, one for each cell's
 * last output and one for the bias, and a column for each cell of the input gate, the forget gate,
 * the output gate and the candidate. The head's weights and its bias follow. */
#pragma once

#include "common/base/error.h"
#include "common/base/random.h"

enum {
    FPS_LSTM_LANES = 8
};

struct fps_lstm {
    size_t inputs;
    size_t cells; /* a multiple of FPS_LSTM_LANES */
    size_t steps;
};

static inline size_t fps_lstm_gate_weights(struct fps_lstm net)
{
    return (net.inputs + net.cells + 1) * 4 * net.cells;
}

static inline size_t fps_lstm_weights(struct fps_lstm net)
{
    return fps_lstm_gate_weights(net) + net.cells + 1;
}

/* Sets random initial weights. The head starts as zeros, so the first output is 0. */
void fps_lstm_init_weights(struct fps_lstm net, struct fps_random *random, float *weights);

/* The output for one sequence of `steps` × `inputs` values. Does not need OpenBLAS. */
float fps_lstm_run(struct fps_lstm net, const float *weights, const float *sequence);

/* Buffers to train on `batch_size` sequences at once, with OpenBLAS. For one thread at a time. */
typedef struct fps_lstm_batch fps_lstm_batch;

fps_lstm_batch *fps_lstm_batch_new(struct fps_lstm net, size_t batch_size, GError **error);
void fps_lstm_batch_free(fps_lstm_batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_lstm_batch, fps_lstm_batch_free)

/* Sets one sequence of the batch, and the output that it should have. */
void fps_lstm_batch_load(fps_lstm_batch *batch, size_t index, const float *sequence, float target);

/* The mean of half the squared errors, and its gradient, by backpropagation through time. Both
 * arrays are 64-byte aligned. */
double fps_lstm_gradient(fps_lstm_batch *batch, const float *weights, float *gradient);
