/* With g the gradient and η the rate:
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
 * step. With `steps` at 0 they count once in all, which is the published rule.
 *
 * The loops have no branches, so that the compiler makes vector code of them. Every operation is
 * correctly rounded, so that gives the same bits. */
#include "common/model/descent.h"

#include "common/base/simd.h"

#include <float.h>
#include <math.h>

#define ADAM_MEMORY 0.999 /* of g² */
#define TINY 1e-8         /* keeps a cell that has had no gradient still */
#define MIN_NORMAL 1e-30  /* running means would decay to subnormal numbers, which are slow */

FPS_IN_KERNEL float stored(double value)
{
    return (float)(fabs(value) < MIN_NORMAL ? 0 : value);
}

FPS_IN_KERNEL double shrink(double value, double by)
{
    double left = fabs(value) - by;
    return copysign(left < 0 ? 0 : left, value);
}

FPS_IN_KERNEL void sgd(struct fps_descent d, const double *restrict g, size_t count,
                       float *restrict w)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        w[i] = stored(shrink((w[i] - d.rate * g[i]) / (1 + d.rate * d.l2), d.rate * d.l1));
}

FPS_IN_KERNEL void momentum(struct fps_descent d, const double *restrict g, size_t count,
                            float *restrict w, float *restrict v)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        double velocity = d.momentum * v[i] + g[i] + d.l2 * w[i];
        v[i] = stored(velocity);
        w[i] = stored(shrink(w[i] - d.rate * velocity, d.rate * d.l1 / (1 - d.momentum)));
    }
}

FPS_IN_KERNEL void adagrad(struct fps_descent d, const double *restrict g, size_t count,
                           float *restrict w, float *restrict n)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        double gradient = g[i] + d.l2 * w[i];
        n[i] += (float)(gradient * gradient);
        double rate = d.rate / (sqrtf(n[i]) + TINY);
        w[i] = stored(shrink(w[i] - rate * gradient, rate * d.l1));
    }
}

FPS_IN_KERNEL void adam(struct fps_descent d, const double *restrict g, size_t count,
                        float *restrict w, float *restrict m, float *restrict v)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        double gradient = g[i] + d.l2 * w[i];
        double mean = d.momentum * m[i] + (1 - d.momentum) * gradient;
        double square = ADAM_MEMORY * v[i] + (1 - ADAM_MEMORY) * gradient * gradient;
        m[i] = stored(mean);
        v[i] = stored(square);
        double rate = d.rate / (sqrt(square * d.square_scale) + TINY);
        w[i] = stored(shrink(w[i] - rate * mean * d.mean_scale, rate * d.l1));
    }
}

/* The slots are z, and the inverse of the cell's rate so far. That never falls, as FTRL requires,
 * and a cell that has had no gradient yet keeps the value that it started with. */
FPS_IN_KERNEL float ftrl_value(struct fps_descent d, double steps, float w, float z, float inverse)
{
    float solved = stored(-shrink(z, steps * d.l1) / (inverse + steps * d.l2));
    return inverse == 0 ? w : solved;
}

FPS_IN_KERNEL void ftrl(struct fps_descent d, const double *restrict g, size_t count,
                        float *restrict w, float *restrict z, float *restrict inverse)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        double before = inverse[i], scaled = g[i] / d.rate;
        inverse[i] = (float)sqrt(before * before + scaled * scaled);
        z[i] += inverse[i] == 0 ? 0 : (float)(g[i] - (inverse[i] - before) * w[i]);
        w[i] = ftrl_value(d, (double)d.steps + 1, w[i], z[i], inverse[i]);
    }
}

FPS_IN_KERNEL void saturate(float *cells, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        cells[i] = fabsf(cells[i]) <= FLT_MAX ? cells[i] : copysignf(FLT_MAX, cells[i]);
}

FPS_KERNEL(follow_rule,
           (const struct fps_descent *d, const double *g, size_t count, float *const *arrays),
           (d, g, count, arrays))
{
    if (d->kind == FPS_OPTIMIZER_SGD)
        sgd(*d, g, count, arrays[0]);
    else if (d->kind == FPS_OPTIMIZER_MOMENTUM)
        momentum(*d, g, count, arrays[0], arrays[1]);
    else if (d->kind == FPS_OPTIMIZER_ADAGRAD)
        adagrad(*d, g, count, arrays[0], arrays[1]);
    else if (d->kind == FPS_OPTIMIZER_ADAM)
        adam(*d, g, count, arrays[0], arrays[1], arrays[2]);
    else
        ftrl(*d, g, count, arrays[0], arrays[1], arrays[2]);
    for (size_t k = 0; d->saturates && k < 3 && arrays[k] != NULL; k++)
        saturate(arrays[k], count);
}

void fps_descend(const struct fps_descent *descent, const double *gradient, size_t count,
                 float *const arrays[3])
{
    follow_rule(descent, gradient, count, arrays);
}

void fps_descent_set_steps(struct fps_descent *descent, uint64_t steps)
{
    descent->steps = steps;
    if (descent->kind != FPS_OPTIMIZER_ADAM)
        return;
    descent->mean_scale = 1 / (1 - pow(descent->momentum, (double)steps + 1));
    descent->square_scale = 1 / (1 - pow(ADAM_MEMORY, (double)steps + 1));
}

struct fps_descent fps_descent_of(const struct fps_optimizer_step *optimizer)
{
    struct fps_descent descent = {optimizer->kind,     optimizer->rate,
                                  optimizer->momentum, optimizer->l2,
                                  optimizer->l1,       .rate_drop = optimizer->rate_drop};
    fps_descent_set_steps(&descent, optimizer->steps);
    return descent;
}

static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent > 0 && base > MIN_NORMAL; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return exponent > 0 ? 0 : result;
}

FPS_IN_KERNEL double mean_rate(struct fps_descent d, double steps)
{
    return d.rate + d.rate_drop * (steps + 1) / 2;
}

/* Over `steps` steps at this rate, l2 multiplies a cell by about e^−x. */
FPS_IN_KERNEL float penalize(struct fps_descent d, double cell, double steps, double rate)
{
    double x = steps * rate * d.l2;
    return stored(shrink(cell / (1 + x + x * x / 2), steps * rate * d.l1));
}

/* Adam's correction for its start while a cell coasts. That happens in the first of the missed
 * steps, when the correction may have been far larger than it is now. */
static double coasting_scale(struct fps_descent d, double missed)
{
    uint64_t step =
        d.steps - (uint64_t)missed + (uint64_t)fmin(1 / (1 - d.momentum), (missed + 1) / 2);
    return sqrt(1 - power(ADAM_MEMORY, step)) / (1 - power(d.momentum, step));
}

/* What is left of the momentum carries the cell on. */
static void coast(struct fps_descent d, const double *missed, size_t count, float *const *arrays)
{
    float *w = arrays[0], *m = arrays[1], *v = arrays[2];
    for (size_t i = 0; i < count; i++) {
        if (missed[i] == 0)
            continue;
        double rate = mean_rate(d, missed[i]), kept = power(d.momentum, (uint64_t)missed[i]);
        double carried = m[i] * d.momentum * (1 - kept) / (1 - d.momentum);
        m[i] = stored(m[i] * kept);
        if (d.kind == FPS_OPTIMIZER_MOMENTUM) {
            w[i] = penalize(d, w[i] - rate * carried, missed[i], rate / (1 - d.momentum));
            continue;
        }
        carried *= coasting_scale(d, missed[i]) / (sqrtf(v[i]) + TINY);
        w[i] = penalize(d, w[i] - rate * carried, missed[i],
                        rate / (sqrt(v[i] * d.square_scale) + TINY));
        v[i] = stored(v[i] * power(ADAM_MEMORY, (uint64_t)missed[i]));
    }
}

/* The missed steps are taken at their mean rate, and with the slots as they are. */
FPS_KERNEL(catch_up,
           (const struct fps_descent *descent, const double *missed, size_t count,
            float *const *arrays),
           (descent, missed, count, arrays))
{
    struct fps_descent d = *descent;
    float *w = arrays[0], *slot = arrays[1], *inverse = arrays[2];
    if (d.kind == FPS_OPTIMIZER_SGD) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            w[i] = penalize(d, w[i], missed[i], mean_rate(d, missed[i]));
    } else if (d.kind == FPS_OPTIMIZER_ADAGRAD) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            w[i] = penalize(d, w[i], missed[i], mean_rate(d, missed[i]) / (sqrtf(slot[i]) + TINY));
    } else if (d.kind == FPS_OPTIMIZER_FTRL) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            w[i] = ftrl_value(d, (double)d.steps, w[i], slot[i], inverse[i]);
    } else {
        coast(d, missed, count, arrays);
    }
}

void fps_descent_catch_up(const struct fps_descent *descent, const double *missed, size_t count,
                          float *const arrays[3])
{
    catch_up(descent, missed, count, arrays);
}
