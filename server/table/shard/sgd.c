/* The rules that take one step against each gradient g. With η the rate:
 *
 *     sgd       w −= η·g
 *     momentum  v = βv + g;  w −= η·v
 *     adagrad   n += g²;  w −= η·g / √n
 *     adam      m and v are running means of g and g², corrected for their start;  w −= η·m / √v
 *     ftrl      McMahan's FTRL-Proximal, which for a gradient without penalties is adagrad
 *
 * The l2 penalty joins the gradient. That of l1 shrinks each cell afterwards by as much as the rule
 * would have moved it, and stops at zero. FTRL solves for both, against the sum of all gradients so
 * far. Each of a job's gradients stands for the whole loss, so the penalties count once for each
 * step. With `steps` at 0 they count once in all, which is the published rule. */
#include "server/table/shard/optimizer.h"

#include <math.h>

#define ADAM_MEMORY 0.999 /* of g² */
#define TINY 1e-8         /* keeps a cell that has had no gradient still */
#define MIN_NORMAL 1e-30  /* running means would decay to subnormal numbers, which are slow */

static float stored(double value)
{
    return fabs(value) < MIN_NORMAL ? 0 : (float)value;
}

static double shrink(double value, double by)
{
    return value > by ? value - by : value < -by ? value + by : isnan(value) ? value : 0;
}

/* The cells from `first` up to `end`, which have the same penalties. */
struct span {
    size_t first, end;
    double l2, l1;
    float *cells, *slots[2];
};

static void sgd(const struct fps_stride *stride, struct span span)
{
    double rate = stride->descent->rate;
    for (size_t i = span.first; i < span.end; i++) {
        double moved = (span.cells[i] - rate * stride->gradient[i]) / (1 + rate * span.l2);
        span.cells[i] = stored(shrink(moved, rate * span.l1));
    }
}

static void momentum(const struct fps_stride *stride, struct span span)
{
    double rate = stride->descent->rate, kept = stride->descent->momentum;
    for (size_t i = span.first; i < span.end; i++) {
        double velocity = kept * span.slots[0][i] + stride->gradient[i] + span.l2 * span.cells[i];
        span.slots[0][i] = stored(velocity);
        span.cells[i] =
            stored(shrink(span.cells[i] - rate * velocity, rate * span.l1 / (1 - kept)));
    }
}

static void adagrad(const struct fps_stride *stride, struct span span)
{
    for (size_t i = span.first; i < span.end; i++) {
        double gradient = stride->gradient[i] + span.l2 * span.cells[i];
        span.slots[0][i] += (float)(gradient * gradient);
        double rate = stride->descent->rate / (sqrtf(span.slots[0][i]) + TINY);
        span.cells[i] = stored(shrink(span.cells[i] - rate * gradient, rate * span.l1));
    }
}

static void adam(const struct fps_stride *stride, struct span span)
{
    double kept = stride->descent->momentum, steps = (double)stride->descent->steps + 1;
    double mean_scale = 1 / (1 - pow(kept, steps)),
           square_scale = 1 / (1 - pow(ADAM_MEMORY, steps));
    for (size_t i = span.first; i < span.end; i++) {
        double gradient = stride->gradient[i] + span.l2 * span.cells[i];
        double mean = kept * span.slots[0][i] + (1 - kept) * gradient;
        double square = ADAM_MEMORY * span.slots[1][i] + (1 - ADAM_MEMORY) * gradient * gradient;
        span.slots[0][i] = stored(mean);
        span.slots[1][i] = stored(square);
        double rate = stride->descent->rate / (sqrt(square * square_scale) + TINY);
        span.cells[i] = stored(shrink(span.cells[i] - rate * mean * mean_scale, rate * span.l1));
    }
}

/* The slots are z, and the inverse of the cell's rate so far. That never falls, as FTRL requires,
 * and a cell that has had no gradient yet keeps the value that it started with. */
static void ftrl(const struct fps_stride *stride, struct span span)
{
    double steps = (double)stride->descent->steps + 1;
    for (size_t i = span.first; i < span.end; i++) {
        double gradient = stride->gradient[i], before = span.slots[1][i];
        double scaled = gradient / stride->descent->rate;
        span.slots[1][i] = (float)sqrt(before * before + scaled * scaled);
        if (span.slots[1][i] == 0)
            continue;
        span.slots[0][i] += (float)(gradient - (span.slots[1][i] - before) * span.cells[i]);
        span.cells[i] = stored(-shrink(span.slots[0][i], steps * span.l1) /
                               (span.slots[1][i] + steps * span.l2));
    }
}

static void follow_rule(const struct fps_stride *stride, struct span span)
{
    static void (*const rules[])(const struct fps_stride *, struct span) = {
        [FPS_OPTIMIZER_SGD] = sgd,         [FPS_OPTIMIZER_MOMENTUM] = momentum,
        [FPS_OPTIMIZER_ADAGRAD] = adagrad, [FPS_OPTIMIZER_ADAM] = adam,
        [FPS_OPTIMIZER_FTRL] = ftrl,
    };
    g_assert(stride->descent->kind < G_N_ELEMENTS(rules));
    rules[stride->descent->kind](stride, span);
}

void fps_optimize_sgd(const struct fps_stride *stride)
{
    const struct fps_optimizer_step *optimizer = stride->descent;
    struct span span = {.cells = fps_stride_edit(stride, 0)};
    for (size_t slot = 0; slot < fps_optimizer_slots(optimizer->kind, 0); slot++)
        span.slots[slot] = fps_stride_edit(stride, slot + 1);
    for (; span.first < stride->count; span.first = span.end) {
        struct fps_penalty_run run =
            fps_penalty_run_at(stride->work->plan, optimizer, stride->work->first + span.first,
                               stride->count - span.first);
        struct fps_optimizer_step scaled = fps_penalty_run_step(run, optimizer);
        span.end = span.first + run.count;
        span.l2 = scaled.l2;
        span.l1 = scaled.l1;
        follow_rule(stride, span);
    }
}

void fps_optimize_floats(const struct fps_optimizer_step *optimizer, double *gradient, size_t count,
                         float *const arrays[3])
{
    follow_rule(
        &(struct fps_stride){.descent = optimizer, .gradient = gradient},
        (struct span){0, count, optimizer->l2, optimizer->l1, arrays[0], {arrays[1], arrays[2]}});
}
