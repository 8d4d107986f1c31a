#include "apps/forecast/lstm.h"

#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"
#include "common/base/simd.h"

#include <math.h>
#include <string.h>

enum {
    IN,
    FORGET,
    OUT,
    CANDIDATE,
    GATES,
};

typedef fps_f32x8 lanes;

FPS_IN_KERNEL void clamp_lanes(lanes *value, float max)
{
    fps_i32x8 bits = (fps_i32x8)*value, bound = (fps_i32x8)((lanes){0} + max);
    fps_i32x8 is_beyond = (bits & INT32_MAX) > bound;
    *value = (lanes)((bits & (~is_beyond | INT32_MIN)) | (bound & is_beyond));
}

/* In place, and accurate to about 1e-7. */
FPS_IN_KERNEL void sigmoid(lanes *value)
{
    const float rounder = 0x1.8p23F;
    lanes power = *value * -1.44269504F;
    clamp_lanes(&power, 60);
    lanes rounded = power + rounder, r = (power - (rounded - rounder)) * 0.693147181F;
    lanes series =
        1 + r * (1 + r * (1.F / 2 +
                          r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
    lanes scale = (lanes)((((fps_i32x8)rounded + 127) & 0xff) << 23);
    *value = 1 / (1 + series * scale);
}

/* Likewise, the hyperbolic tangent. */
FPS_IN_KERNEL void tanh_lanes(lanes *value)
{
    *value *= 2;
    sigmoid(value);
    *value = 2 * *value - 1;
}

/* One time step of one sequence. `sums` has the gates' pre-activations, and is left with their
 * values. */
FPS_IN_KERNEL void step_cells(size_t cells, float *sums, const float *before, float *state,
                              float *output)
{
    size_t count = cells / FPS_LSTM_LANES;
    lanes *gates = (lanes *)sums;
    for (size_t i = 0; i < CANDIDATE * count; i++)
        sigmoid(&gates[i]);
    for (size_t i = 0; i < count; i++) {
        tanh_lanes(&gates[CANDIDATE * count + i]);
        lanes kept = gates[FORGET * count + i] * ((const lanes *)before)[i] +
                     gates[i] * gates[CANDIDATE * count + i];
        ((lanes *)state)[i] = kept;
        tanh_lanes(&kept);
        ((lanes *)output)[i] = gates[OUT * count + i] * kept;
    }
}

static float apply_head(struct fps_lstm net, const float *weights, const float *output)
{
    const float *head = weights + fps_lstm_gate_weights(net);
    float sum = head[net.cells];
    for (size_t i = 0; i < net.cells; i++)
        sum += head[i] * output[i];
    return sum;
}

void fps_lstm_init_weights(struct fps_lstm net, struct fps_random *random, float *weights)
{
    size_t columns = GATES * net.cells, rows = net.inputs + net.cells;
    memset(weights, 0, fps_lstm_weights(net) * sizeof *weights);
    fps_random_normals(random, 1 / sqrt((double)rows), weights, rows * columns);
    /* A forget gate's bias starts at 1, so that a cell keeps its state until it learns
     * otherwise. */
    for (size_t i = 0; i < net.cells; i++)
        weights[rows * columns + FORGET * net.cells + i] = 1;
}

/* `scratch` starts as zeros. It holds the gates, their inputs, and two cell states. */
FPS_KERNEL(run_sequence,
           (struct fps_lstm net, const float *weights, const float *sequence, float *scratch),
           (net, weights, sequence, scratch))
{
    size_t columns = GATES * net.cells, rows = net.inputs + net.cells;
    float *gates = scratch, *inputs = scratch + columns, *states = inputs + rows;
    for (size_t t = 0; t < net.steps; t++) {
        memcpy(inputs, sequence + t * net.inputs, net.inputs * sizeof *inputs);
        for (size_t i = 0; i < columns; i += (size_t)GATES * FPS_LSTM_LANES) {
            const lanes *bias = (const lanes *)(weights + rows * columns + i);
            lanes a = bias[0], b = bias[1], c = bias[2], d = bias[3];
            for (size_t row = 0; row < rows; row++) {
                const lanes *line = (const lanes *)(weights + row * columns + i);
                a += inputs[row] * line[0];
                b += inputs[row] * line[1];
                c += inputs[row] * line[2];
                d += inputs[row] * line[3];
            }
            memcpy(gates + i, (lanes[]){a, b, c, d}, sizeof(lanes[GATES]));
        }
        step_cells(net.cells, gates, states + t % 2 * net.cells, states + (1 - t % 2) * net.cells,
                   inputs + net.inputs);
    }
}

float fps_lstm_run(struct fps_lstm net, const float *weights, const float *sequence)
{
    g_autofree float *scratch = g_new0(float, (GATES + 3) * net.cells + net.inputs);
    run_sequence(net, weights, sequence, scratch);
    return apply_head(net, weights, scratch + GATES * net.cells + net.inputs);
}

/* Training. Each array is indexed by time step, and then by sequence. */

struct fps_lstm_batch {
    const struct fps_blas *blas;
    struct fps_lstm net;
    size_t size, width; /* how many sequences; the length of a row of `inputs` */
    float *inputs;      /* inputs, the last output and 1; one step more, for the final output */
    float *gates;       /* their values, and then the gradients of their pre-activations */
    float *states;      /* one step more, for the zeros at the start */
    float *targets;
    float *output_gradients, *state_gradients; /* of one step */
};

fps_lstm_batch *fps_lstm_batch_new(struct fps_lstm net, size_t batch_size, GError **error)
{
    const struct fps_blas *blas = fps_blas_load(error);
    if (blas == NULL)
        return NULL;
    size_t width = net.inputs + net.cells + 1, rows = (net.steps + 1) * batch_size;
    fps_lstm_batch *batch = g_new(fps_lstm_batch, 1);
    *batch = (fps_lstm_batch){blas,
                              net,
                              batch_size,
                              width,
                              fps_aligned_floats(rows * width),
                              fps_aligned_floats(rows * GATES * net.cells),
                              fps_aligned_floats(rows * net.cells),
                              fps_aligned_floats(batch_size),
                              fps_aligned_floats(batch_size * net.cells),
                              fps_aligned_floats(batch_size * net.cells)};
    for (size_t row = 0; row < rows; row++)
        batch->inputs[row * width + width - 1] = 1;
    return batch;
}

void fps_lstm_batch_free(fps_lstm_batch *batch)
{
    float *arrays[] = {batch->inputs,           batch->gates,
                       batch->states,           batch->targets,
                       batch->output_gradients, batch->state_gradients};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        fps_aligned_free(arrays[i]);
    g_free(batch);
}

void fps_lstm_batch_load(fps_lstm_batch *batch, size_t index, const float *sequence, float target)
{
    for (size_t t = 0; t < batch->net.steps; t++)
        memcpy(batch->inputs + (t * batch->size + index) * batch->width,
               sequence + t * batch->net.inputs, batch->net.inputs * sizeof *sequence);
    batch->targets[index] = target;
}

FPS_KERNEL(step_forward, (const fps_lstm_batch *batch, size_t t), (batch, t))
{
    size_t cells = batch->net.cells, batch_size = batch->size;
    for (size_t row = t * batch_size; row < (t + 1) * batch_size; row++)
        step_cells(cells, batch->gates + row * GATES * cells, batch->states + row * cells,
                   batch->states + (row + batch_size) * cells,
                   batch->inputs + (row + batch_size) * batch->width + batch->net.inputs);
}

FPS_KERNEL(step_backward, (const fps_lstm_batch *batch, size_t t), (batch, t))
{
    size_t count = batch->net.cells / FPS_LSTM_LANES, all = batch->size * count;
    const lanes *before = (const lanes *)batch->states + t * all,
                *output_gradients = (const lanes *)batch->output_gradients;
    lanes *state_gradients = (lanes *)batch->state_gradients;
    for (size_t i = 0; i < all; i++) {
        lanes *gates = (lanes *)batch->gates + (t * all + i - i % count) * GATES + i % count;
        lanes in = gates[IN * count], forget = gates[FORGET * count], out = gates[OUT * count];
        lanes candidate = gates[CANDIDATE * count], tanh_state = before[all + i];
        tanh_lanes(&tanh_state);
        lanes delta =
            state_gradients[i] + output_gradients[i] * out * (1 - tanh_state * tanh_state);
        state_gradients[i] = delta * forget;
        gates[IN * count] = delta * candidate * in * (1 - in);
        gates[FORGET * count] = delta * before[i] * forget * (1 - forget);
        gates[OUT * count] = output_gradients[i] * tanh_state * out * (1 - out);
        gates[CANDIDATE * count] = delta * in * (1 - candidate * candidate);
    }
}

/* Sets the gradients of the head and of the last outputs, and returns the loss. */
static double head_backward(const fps_lstm_batch *batch, const float *weights, float *gradient)
{
    struct fps_lstm net = batch->net;
    size_t head = fps_lstm_gate_weights(net);
    double loss = 0;
    memset(gradient + head, 0, (net.cells + 1) * sizeof *gradient);
    memset(batch->state_gradients, 0, batch->size * net.cells * sizeof(float));
    for (size_t b = 0; b < batch->size; b++) {
        const float *output =
            batch->inputs + (net.steps * batch->size + b) * batch->width + net.inputs;
        float residual = apply_head(net, weights, output) - batch->targets[b];
        float delta = residual / (float)batch->size;
        loss += (double)residual * delta / 2;
        for (size_t i = 0; i <= net.cells; i++)
            gradient[head + i] += delta * output[i]; /* the 1 follows the outputs */
        for (size_t i = 0; i < net.cells; i++)
            batch->output_gradients[b * net.cells + i] = delta * weights[head + i];
    }
    return loss;
}

double fps_lstm_gradient(fps_lstm_batch *batch, const float *weights, float *gradient)
{
    struct fps_lstm net = batch->net;
    size_t batch_size = batch->size, columns = GATES * net.cells;
    for (size_t t = 0; t < net.steps; t++) {
        fps_blas_multiply_floats(
            batch->blas, (struct fps_product){batch_size, columns, batch->width, .alpha = 1},
            batch->inputs + t * batch_size * batch->width, weights,
            batch->gates + t * batch_size * columns);
        step_forward(batch, t);
    }
    double loss = head_backward(batch, weights, gradient);
    for (size_t t = net.steps; t-- > 0;) {
        step_backward(batch, t);
        fps_blas_multiply_floats(
            batch->blas,
            (struct fps_product){batch_size, net.cells, columns, .transpose_b = true, .alpha = 1},
            batch->gates + t * batch_size * columns, weights + net.inputs * columns,
            batch->output_gradients);
    }
    fps_blas_multiply_floats(batch->blas,
                             (struct fps_product){batch->width, columns, net.steps * batch_size,
                                                  .transpose_a = true, .alpha = 1},
                             batch->inputs, batch->gates, gradient);
    return loss;
}
