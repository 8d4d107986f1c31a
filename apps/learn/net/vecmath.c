#include "apps/learn/net/vecmath.h"

#include "apps/learn/vectors.h"

#include <math.h>

enum {
    LANES = 4,
    TERMS = 16,
    SPAN = 64, /* vectors that go through one stage together, so that their latencies overlap */
};

#define MIN_EXPONENT (-708.0)
#define ROUNDER 0x1.8p52 /* adding it leaves the nearest integer in the low bits */
/* log 2 in two parts. The first has few enough bits that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e42fp-1
#define LN2_LOW 0x1.df473de6af279p-26

typedef uint64_t bits __attribute__((vector_size(32)));

/* 1 / n! */
static const double exp_terms[TERMS] = {1,
                                        1,
                                        1 / 2.,
                                        1 / 6.,
                                        1 / 24.,
                                        1 / 120.,
                                        1 / 720.,
                                        1 / 5040.,
                                        1 / 40320.,
                                        1 / 362880.,
                                        1 / 3628800.,
                                        1 / 39916800.,
                                        1 / 479001600.,
                                        1 / 6227020800.,
                                        1 / 87178291200.,
                                        1 / 1307674368000.};

/* 2 / (2n + 1) */
static const double log_terms[TERMS] = {2,       2 / 3.,  2 / 5.,  2 / 7.,  2 / 9.,  2 / 11.,
                                        2 / 13., 2 / 15., 2 / 17., 2 / 19., 2 / 21., 2 / 23.,
                                        2 / 25., 2 / 27., 2 / 29., 2 / 31.};

/* x ← Σ terms[n] xⁿ by Estrin's scheme, whose subexpressions do not depend on each other. */
FPS_IN_KERNEL void sum_series(fps_f64x4 *value, const double t[TERMS])
{
    fps_f64x4 x = *value, x2 = x * x, x4 = x2 * x2;
    fps_f64x4 first = (t[0] + t[1] * x) + (t[2] + t[3] * x) * x2;
    fps_f64x4 second = (t[4] + t[5] * x) + (t[6] + t[7] * x) * x2;
    fps_f64x4 third = (t[8] + t[9] * x) + (t[10] + t[11] * x) * x2;
    fps_f64x4 fourth = (t[12] + t[13] * x) + (t[14] + t[15] * x) * x2;
    *value = (first + second * x4) + (third + fourth * x4) * (x4 * x4);
}

/* exp(x) = 2ⁿ exp(r), with |r| ≤ log(2) / 2. */
FPS_IN_KERNEL void exponentiate(fps_f64x4 *value)
{
    fps_f64x4 x = *value, rounded = x * M_LOG2E + ROUNDER, n = rounded - ROUNDER;
    fps_f64x4 r = (x - n * LN2_HIGH) - n * LN2_LOW;
    sum_series(&r, exp_terms);
    fps_f64x4 power = (fps_f64x4)(((bits)rounded + 1023) << 52);
    *value = (fps_f64x4)((fps_i64x4)(r * power) & ~(x < MIN_EXPONENT));
}

/* With e = exp(−|m|) and s = e / (2 + e) ≤ 1/3, the loss is max(−m, 0) + 2 artanh(s). */
FPS_IN_KERNEL void finish_logistic(fps_f64x4 *margin, fps_f64x4 *loss)
{
    const fps_f64x4 one = {1, 1, 1, 1};
    fps_f64x4 e = *loss, s = e / (2 + e), series = s * s;
    fps_i64x4 wrong = *margin < 0;
    sum_series(&series, log_terms);
    *loss = s * series - (fps_f64x4)((fps_i64x4)*margin & wrong);
    *margin = (fps_f64x4)(((fps_i64x4)one & wrong) | ((fps_i64x4)e & ~wrong)) / (-1 - e);
}

FPS_KERNEL(exp_vectors, (fps_f64x4 * values, size_t count), (values, count))
{
    for (size_t i = 0; i < count; i++)
        exponentiate(&values[i]);
}

FPS_KERNEL(logistic_vectors, (fps_f64x4 * margins, fps_f64x4 *losses, size_t count),
           (margins, losses, count))
{
    for (size_t first = 0; first < count; first += SPAN) {
        size_t end = MIN(first + SPAN, count);
        for (size_t i = first; i < end; i++) {
            losses[i] = (fps_f64x4)((fps_i64x4)margins[i] | INT64_MIN);
            exponentiate(&losses[i]);
        }
        for (size_t i = first; i < end; i++)
            finish_logistic(&margins[i], &losses[i]);
    }
}

void fps_vec_exp(double *values, size_t count)
{
    size_t whole = count / LANES * LANES, rest_bytes = (count - whole) * sizeof *values;
    exp_vectors((fps_f64x4 *)values, whole / LANES);
    fps_f64x4 last = {0};
    memcpy(&last, values + whole, rest_bytes);
    exp_vectors(&last, rest_bytes > 0);
    memcpy(values + whole, &last, rest_bytes);
}

void fps_vec_logistic(double *margins, double *losses, size_t count)
{
    size_t whole = count / LANES * LANES, rest_bytes = (count - whole) * sizeof *margins;
    logistic_vectors((fps_f64x4 *)margins, (fps_f64x4 *)losses, whole / LANES);
    fps_f64x4 margin = {0}, loss = {0};
    memcpy(&margin, margins + whole, rest_bytes);
    logistic_vectors(&margin, &loss, rest_bytes > 0);
    memcpy(margins + whole, &margin, rest_bytes);
    memcpy(losses + whole, &loss, rest_bytes);
}
