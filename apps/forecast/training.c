#include "apps/forecast/training.h"

#include "apps/lib/blas.h"
#include "common/base/yield.h"

#include <math.h>
#include <string.h>

/* In standard deviations, so that one outlier does no lasting harm. */
#define MAX_INPUT_VALUE 12.0
#define MAX_GRADIENT 1.0
#define ADAM_BETA1 0.9
#define ADAM_BETA2 0.99

enum {
    MINIBATCH = 32,
    /* Adam restarts on each training batch, and its first steps would be erratic. */
    WARMUP_STEPS = 8,
};

static float bounded(double value)
{
    return (float)fmin(fmax(value, -MAX_INPUT_VALUE), MAX_INPUT_VALUE);
}

/* The network's inputs for each row but the first: its columns, the label's last change, and its
 * phase in each cycle. */
static void encode(struct fps_samples rows, float *inputs)
{
    static const double periods[] = {86400, 7 * 86400};
    const struct fps_scaling *scaling = rows.scaling;
    for (size_t r = 1; r < rows.count; r++) {
        const struct fps_sample_row *row = fps_samples_at(rows, r);
        for (size_t c = 0; c < scaling->columns; c++)
            *inputs++ = bounded((row->values[c] - scaling->means[c]) / scaling->scales[c]);
        *inputs++ =
            bounded((*row->values - *fps_samples_at(rows, r - 1)->values) / scaling->step_scale);
        for (size_t k = G_N_ELEMENTS(periods) - scaling->cycles; k < G_N_ELEMENTS(periods); k++) {
            double angle = 2 * G_PI * (row->time / periods[k] - floor(row->time / periods[k]));
            *inputs++ = isfinite(angle) ? (float)sin(angle) : 0;
            *inputs++ = isfinite(angle) ? (float)cos(angle) : 0;
        }
    }
}

static double apply(struct fps_samples rows, const float *weights, const float *sequence)
{
    double change = fps_lstm_run(rows.scaling->net, weights, sequence);
    return *fps_samples_at(rows, rows.count - 1)->values +
           (isfinite(change) ? rows.scaling->horizon_scale * change : 0);
}

void fps_forecast_both(struct fps_samples rows, const float *batch, const float *speed)
{
    struct fps_lstm net = rows.scaling->net;
    g_autofree float *sequence = g_malloc_n(net.steps * net.inputs, sizeof(float));
    struct fps_sample_row *row = fps_samples_at(rows, rows.count - 1);
    encode(fps_samples_last(rows, net.steps + 1), sequence);
    fps_sample_row_set_prediction(row, apply(rows, batch, sequence), apply(rows, speed, sequence));
}

/* Learning */

struct trainer {
    struct fps_training_batch batch;
    fps_lstm_batch *lstm_batch;
    float *inputs;
    FPS_LIST(size_t) targets; /* rows */
    size_t draws;
};

static size_t draw_target(struct trainer *trainer)
{
    struct fps_random *random = &trainer->batch.random;
    size_t count = trainer->targets.count, *targets = trainer->targets.at;
    if (trainer->batch.halflife > 0) {
        double mean_age = trainer->batch.halflife / M_LN2,
               reach = -expm1(-(double)count / mean_age);
        double age = -mean_age * log1p(-reach * fps_random_real(random));
        return targets[count - 1 - MIN((size_t)age, count - 1)];
    }
    size_t first = trainer->draws++ % count,
           other = first + fps_random_below(random, count - first);
    size_t drawn = targets[other];
    targets[other] = targets[first];
    return targets[first] = drawn;
}

static void load_batch(struct trainer *trainer)
{
    struct fps_samples rows = trainer->batch.rows;
    const struct fps_scaling *scaling = rows.scaling;
    for (size_t b = 0; b < MINIBATCH; b++) {
        size_t target = draw_target(trainer), origin = target - scaling->horizon;
        double change =
            *fps_samples_at(rows, target)->values - *fps_samples_at(rows, origin)->values;
        fps_lstm_batch_load(trainer->lstm_batch, b,
                            trainer->inputs + (origin - scaling->net.steps) * scaling->net.inputs,
                            bounded(change / scaling->horizon_scale));
    }
}

/* One step of Adam. `moments` has the running means of the gradient, and then those of its
 * square. */
static void adam_step(size_t count, const float *gradient, float *moments, double number,
                      double rate, float *weights)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)gradient[i] * gradient[i];
    if (!isfinite(squares))
        return;
    float scale = (float)fmin(1, MAX_GRADIENT / sqrt(squares));
    float step_size =
        (float)(rate * sqrt(1 - pow(ADAM_BETA2, number)) / (1 - pow(ADAM_BETA1, number)));
    for (size_t i = 0; i < count; i++) {
        float clipped = scale * gradient[i], *mean = &moments[i], *square = &moments[count + i];
        *mean += (float)(1 - ADAM_BETA1) * (clipped - *mean);
        *square += (float)(1 - ADAM_BETA2) * (clipped * clipped + 1e-16F - *square);
        weights[i] -= step_size * *mean / sqrtf(*square);
    }
}

static bool run_steps(struct trainer *trainer, float *weights, GError **error)
{
    const struct fps_training_batch *batch = &trainer->batch;
    size_t count = fps_lstm_weights(batch->rows.scaling->net);
    fps_aligned float *gradient = fps_aligned_floats(count);
    fps_aligned float *moments = fps_aligned_floats(2 * count);
    uint64_t steps =
        batch->steps > 0 ? batch->steps : (trainer->targets.count + MINIBATCH - 1) / MINIBATCH;
    for (uint64_t step = 1; step <= steps; step++) {
        fps_yield();
        if (*batch->cancelled || (batch->stopping != NULL && *batch->stopping))
            return fps_fail(error, FPS_CANCELLED, "interrupted");
        load_batch(trainer);
        fps_lstm_gradient(trainer->lstm_batch, weights, gradient);
        /* A speed model is used as its last step leaves it, so its learning rate decays to 0. */
        double left = batch->halflife > 0 ? 1 - (double)(step - 1) / (double)steps : 1;
        adam_step(count, gradient, moments, (double)step,
                  batch->rate * left * fmin((double)step / WARMUP_STEPS, 1), weights);
    }
    return true;
}

/* The minibatch's inputs, four gates and state at each step; the gradient and Adam's two moments;
 * and each row's inputs and place among the targets. */
double fps_forecast_training_bytes(struct fps_lstm net, double rows)
{
    size_t cells = (net.steps + 1) * MINIBATCH * (net.inputs + 6 * net.cells + 1);
    return ((double)cells + 3 * (double)fps_lstm_weights(net)) * sizeof(float) +
           rows * ((double)net.inputs * sizeof(float) + 3 * sizeof(size_t));
}

bool fps_forecast_train(struct fps_training_batch batch, float *weights, GError **error)
{
    struct fps_samples rows = batch.rows;
    const struct fps_scaling *scaling = rows.scaling;
    g_autoptr(fps_lstm_batch) lstm_batch = fps_lstm_batch_new(scaling->net, MINIBATCH, error);
    g_autofree float *inputs = g_new(float, (rows.count + 1) * scaling->net.inputs);
    if (lstm_batch == NULL)
        return false;
    struct trainer trainer = {batch, lstm_batch, .inputs = inputs};
    encode(rows, inputs);
    for (size_t r = fps_lead_rows(scaling); r < rows.count; r++)
        if (fps_sample_row_is(fps_samples_at(rows, r), FPS_SAMPLE_LABELLED) &&
            fps_sample_row_is(fps_samples_at(rows, r - scaling->horizon), FPS_SAMPLE_ARRIVED))
            *fps_list_add(trainer.targets) = r;
    bool ok = trainer.targets.count == 0 || run_steps(&trainer, weights, error);
    fps_list_clear(trainer.targets);
    return ok;
}

bool fps_forecast_retrain(const struct fps_forecast_params *params, struct fps_training_batch batch,
                          float *weights, GError **error)
{
    batch.rate = params->learning_rate / 2;
    batch.steps = params->steps;
    batch.halflife = (double)(params->windows * params->window) / 2;
    return fps_forecast_train(batch, weights, error);
}

/* Blending */

static double best_weight(struct fps_samples rows, size_t window)
{
    size_t horizon = rows.scaling->horizon;
    double cross_sum = 0, square_sum = 0;
    for (size_t r = MAX(rows.count - MIN(window, rows.count), horizon); r < rows.count; r++) {
        const struct fps_sample_row *target = fps_samples_at(rows, r),
                                    *origin = fps_samples_at(rows, r - horizon);
        if (!fps_sample_row_is(target, FPS_SAMPLE_LABELLED) ||
            !fps_sample_row_is(origin, FPS_SAMPLE_PREDICTED))
            continue;
        double difference = origin->speed - origin->batch;
        cross_sum += (*target->values - origin->batch) * difference;
        square_sum += difference * difference;
    }
    return square_sum > 0 ? fmin(fmax(cross_sum / square_sum, 0), 1) : 0.5;
}

struct fps_prediction fps_forecast_blend(const struct fps_forecast_params *params,
                                         struct fps_samples rows)
{
    const struct fps_sample_row *row = fps_samples_at(rows, rows.count - 1);
    double weight =
        params->weighting.is_fixed ? params->weighting.weight : best_weight(rows, params->window);
    return (struct fps_prediction){row->batch, row->speed, weight,
                                   weight * row->speed + (1 - weight) * row->batch};
}

void fps_forecast_errors_add(struct fps_forecast_errors *errors, struct fps_prediction prediction,
                             const struct fps_sample_row *origin,
                             const struct fps_sample_row *target)
{
    if (!fps_sample_row_is(target, FPS_SAMPLE_LABELLED))
        return;
    double actual = *target->values;
    errors->batch += pow(prediction.batch - actual, 2);
    errors->speed += pow(prediction.speed - actual, 2);
    errors->hybrid += pow(prediction.hybrid - actual, 2);
    errors->persistence += pow(*origin->values - actual, 2);
    errors->count++;
}

void fps_forecast_errors_rmse(const struct fps_forecast_errors *errors, double *metrics)
{
    const double sums[] = {errors->batch, errors->speed, errors->hybrid, errors->persistence};
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        metrics[i] = errors->count > 0 ? sqrt(sums[i] / errors->count) : NAN;
}
