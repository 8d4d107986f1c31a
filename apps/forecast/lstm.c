#include "apps/forecast/lstm.h"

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

FPS_IN_KERNEL void limit(lanes *value, float max)
{
    fps_i32x8 bits = (fps_i32x8)*value, bound = (fps_i32x8)((lanes){0} + max);
    fps_i32x8 is_beyond = (bits & INT32_MAX) > bound;
    *value = (lanes)((bits & (~is_beyond | INT32_MIN)) | (bound & is_beyond));
}

/* In place, and right to about 1e-7. */
FPS_IN_KERNEL void sigmoid(lanes *value)
{
    const float rounder = 0x1.8p23F;
    lanes power = *value * -1.44269504F;
    limit(&power, 60);
    lanes rounded = power + rounder, r = (power - (rounded - rounder)) * 0.693147181F;
    lanes series =
        1 + r * (1 + r * (1.F / 2 +
                          r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
    lanes scale = (lanes)((((fps_i32x8)rounded + 127) & 0xff) << 23);
    *value = 1 / (1 + series * scale);
}

/* Likewise, the hyperbolic tangent. */
FPS_IN_KERNEL void squash(lanes *value)
{
    *value *= 2;
    sigmoid(value);
    *value = 2 * *value - 1;
}

/* One step of one sequence. `sums` are left as the gates' values. */
FPS_IN_KERNEL void step_cells(size_t cells, float *sums, const float *before, float *state,
                              float *output)
{
    size_t count = cells / FPS_LSTM_LANES;
    lanes *gates = (lanes *)sums;
    for (size_t i = 0; i < CANDIDATE * count; i++)
        sigmoid(&gates[i]);
    for (size_t i = 0; i < count; i++) {
        squash(&gates[CANDIDATE * count + i]);
        lanes kept = gates[FORGET * count + i] * ((const lanes *)before)[i] +
                     gates[i] * gates[CANDIDATE * count + i];
        ((lanes *)state)[i] = kept;
        squash(&kept);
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

void fps_lstm_seed(struct fps_lstm net, struct fps_random *random, float *weights)
{
    size_t columns = GATES * net.cells, rows = net.inputs + net.cells;
    memset(weights, 0, fps_lstm_weights(net) * sizeof *weights);
    fps_random_normals(random, 1 / sqrt((double)rows), weights, rows * columns);
    /* It remembers until it learns not to. */
    for (size_t i = 0; i < net.cells; i++)
        weights[rows * columns + FORGET * net.cells + i] = 1;
}

/* `room` has zeros: the gates, what they are fed, and two states. */
FPS_KERNEL(run_sequence,
           (struct fps_lstm net, const float *weights, const float *sequence, float *room),
           (net, weights, sequence, room))
{
    size_t columns = GATES * net.cells, rows = net.inputs + net.cells;
    float *gates = room, *fed = room + columns, *states = fed + rows;
    for (size_t t = 0; t < net.steps; t++) {
        memcpy(fed, sequence + t * net.inputs, net.inputs * sizeof *fed);
        for (size_t i = 0; i < columns; i += (size_t)GATES * FPS_LSTM_LANES) {
            const lanes *bias = (const lanes *)(weights + rows * columns + i);
            lanes a = bias[0], b = bias[1], c = bias[2], d = bias[3];
            for (size_t row = 0; row < rows; row++) {
                const lanes *line = (const lanes *)(weights + row * columns + i);
                a += fed[row] * line[0];
                b += fed[row] * line[1];
                c += fed[row] * line[2];
                d += fed[row] * line[3];
            }
            memcpy(gates + i, (lanes[]){a, b, c, d}, sizeof(lanes[GATES]));
        }
        step_cells(net.cells, gates, states + t % 2 * net.cells, states + (1 - t % 2) * net.cells,
                   fed + net.inputs);
    }
}

float fps_lstm_run(struct fps_lstm net, const float *weights, const float *sequence)
{
    g_autofree float *room = g_new0(float, (GATES + 3) * net.cells + net.inputs);
    run_sequence(net, weights, sequence, room);
    return apply_head(net, weights, room + GATES * net.cells + net.inputs);
}

/* Training. Each array goes by step, and then by sequence. */

struct fps_lstm_batch {
    const struct fps_blas *blas;
    struct fps_lstm net;
    size_t batch, width; /* of a row of `fed` */
    float *fed;          /* inputs, the last output and 1; one step more, for the final output */
    float *gates;        /* their values, and then the gradients of their sums */
    float *states;       /* one step more, for the zeros at the start */
    float *targets;
    float *output_slopes, *state_slopes; /* of one step */
};

fps_lstm_batch *fps_lstm_batch_new(struct fps_lstm net, size_t batch, GError **error)
{
    const struct fps_blas *blas = fps_blas_load(error);
    if (blas == NULL)
        return NULL;
    size_t width = net.inputs + net.cells + 1, rows = (net.steps + 1) * batch;
    fps_lstm_batch *bench = g_new(fps_lstm_batch, 1);
    *bench = (fps_lstm_batch){blas,
                              net,
                              batch,
                              width,
                              fps_aligned_floats(rows * width),
                              fps_aligned_floats(rows * GATES * net.cells),
                              fps_aligned_floats(rows * net.cells),
                              fps_aligned_floats(batch),
                              fps_aligned_floats(batch * net.cells),
                              fps_aligned_floats(batch * net.cells)};
    for (size_t row = 0; row < rows; row++)
        bench->fed[row * width + width - 1] = 1;
    return bench;
}

void fps_lstm_batch_free(fps_lstm_batch *bench)
{
    float *arrays[] = {bench->fed,     bench->gates,         bench->states,
                       bench->targets, bench->output_slopes, bench->state_slopes};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_aligned_free(arrays[i]);
    g_free(bench);
}

void fps_lstm_batch_load(fps_lstm_batch *bench, size_t index, const float *sequence, float target)
{
    for (size_t t = 0; t < bench->net.steps; t++)
        memcpy(bench->fed + (t * bench->batch + index) * bench->width,
               sequence + t * bench->net.inputs, bench->net.inputs * sizeof *sequence);
    bench->targets[index] = target;
}

FPS_KERNEL(step_forward, (const fps_lstm_batch *bench, size_t t), (bench, t))
{
    size_t cells = bench->net.cells, batch = bench->batch;
    for (size_t row = t * batch; row < (t + 1) * batch; row++)
        step_cells(cells, bench->gates + row * GATES * cells, bench->states + row * cells,
                   bench->states + (row + batch) * cells,
                   bench->fed + (row + batch) * bench->width + bench->net.inputs);
}

FPS_KERNEL(step_back, (const fps_lstm_batch *bench, size_t t), (bench, t))
{
    size_t count = bench->net.cells / FPS_LSTM_LANES, all = bench->batch * count;
    const lanes *before = (const lanes *)bench->states + t * all,
                *output_slopes = (const lanes *)bench->output_slopes;
    lanes *state_slopes = (lanes *)bench->state_slopes;
    for (size_t i = 0; i < all; i++) {
        lanes *gates = (lanes *)bench->gates + (t * all + i - i % count) * GATES + i % count;
        lanes in = gates[IN * count], forget = gates[FORGET * count], out = gates[OUT * count];
        lanes candidate = gates[CANDIDATE * count], shown = before[all + i];
        squash(&shown);
        lanes slope = state_slopes[i] + output_slopes[i] * out * (1 - shown * shown);
        state_slopes[i] = slope * forget;
        gates[IN * count] = slope * candidate * in * (1 - in);
        gates[FORGET * count] = slope * before[i] * forget * (1 - forget);
        gates[OUT * count] = output_slopes[i] * shown * out * (1 - out);
        gates[CANDIDATE * count] = slope * in * (1 - candidate * candidate);
    }
}

/* Sets the head's gradient, and the slopes of the last outputs. */
static double score(const fps_lstm_batch *bench, const float *weights, float *gradient)
{
    struct fps_lstm net = bench->net;
    size_t head = fps_lstm_gate_weights(net);
    double loss = 0;
    memset(gradient + head, 0, (net.cells + 1) * sizeof *gradient);
    memset(bench->state_slopes, 0, bench->batch * net.cells * sizeof(float));
    for (size_t b = 0; b < bench->batch; b++) {
        const float *output =
            bench->fed + (net.steps * bench->batch + b) * bench->width + net.inputs;
        float miss = apply_head(net, weights, output) - bench->targets[b];
        float slope = miss / (float)bench->batch;
        loss += (double)miss * slope / 2;
        for (size_t i = 0; i <= net.cells; i++)
            gradient[head + i] += slope * output[i]; /* the 1 follows the outputs */
        for (size_t i = 0; i < net.cells; i++)
            bench->output_slopes[b * net.cells + i] = slope * weights[head + i];
    }
    return loss;
}

double fps_lstm_gradient(fps_lstm_batch *bench, const float *weights, float *gradient)
{
    struct fps_lstm net = bench->net;
    size_t batch = bench->batch, columns = GATES * net.cells;
    for (size_t t = 0; t < net.steps; t++) {
        fps_blas_multiply_floats(
            bench->blas, (struct fps_product){batch, columns, bench->width, .alpha = 1},
            bench->fed + t * batch * bench->width, weights, bench->gates + t * batch * columns);
        step_forward(bench, t);
    }
    double loss = score(bench, weights, gradient);
    for (size_t t = net.steps; t-- > 0;) {
        step_back(bench, t);
        fps_blas_multiply_floats(
            bench->blas,
            (struct fps_product){batch, net.cells, columns, .flip_b = true, .alpha = 1},
            bench->gates + t * batch * columns, weights + net.inputs * columns,
            bench->output_slopes);
    }
    fps_blas_multiply_floats(
        bench->blas,
        (struct fps_product){bench->width, columns, net.steps * batch, .flip_a = true, .alpha = 1},
        bench->fed, bench->gates, gradient);
    return loss;
}
