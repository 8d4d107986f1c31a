/* Seeded pseudo-random numbers (SplitMix64). A sequence depends on its key alone, so a unit draws
 * the same numbers on whichever worker and thread it runs. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

struct fps_random {
    uint64_t state;
};

static inline uint64_t fps_mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static inline uint64_t fps_random_next(struct fps_random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return fps_mix64(random->state);
}

static inline struct fps_random fps_random_stream(uint64_t seed, uint64_t round, uint64_t unit)
{
    struct fps_random random = {seed};
    random.state = fps_random_next(&random) ^ round;
    random.state = fps_random_next(&random) ^ unit;
    random.state = fps_random_next(&random);
    return random;
}

/* Uniform in [0, 1). */
static inline double fps_random_real(struct fps_random *random)
{
    return (double)(fps_random_next(random) >> 11) * 0x1p-53;
}

/* Uniform in [0, bound). */
static inline uint64_t fps_random_below(struct fps_random *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)fps_random_next(random) * bound) >> 64);
}

/* Normal, with mean 0 and variance 1. */
static inline double fps_random_normal(struct fps_random *random)
{
    double radius = sqrt(-2 * log(1 - fps_random_real(random)));
    return radius * cos(2 * M_PI * fps_random_real(random));
}

/* Fills `values` with normal samples of mean 0, by Marsaglia's polar method. */
static inline void fps_random_normals(struct fps_random *random, double deviation, float *values,
                                      size_t count)
{
    for (size_t i = 0; i < count;) {
        uint64_t bits = fps_random_next(random);
        double x = (int32_t)bits * 0x1p-31, y = (int32_t)(bits >> 32) * 0x1p-31,
               square = x * x + y * y;
        if (square >= 1 || square == 0)
            continue;
        double factor = deviation * sqrt(-2 * log(square) / square);
        values[i++] = (float)(x * factor);
        if (i < count)
            values[i++] = (float)(y * factor);
    }
}
