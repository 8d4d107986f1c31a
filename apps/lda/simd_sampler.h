/* A SIMD sampler for a categorical distribution: it takes the weights eight at a time, without a
 * branch on any of them.
 *
 * Weights are summed down each of eight lanes, and the lanes are then laid end to end. The order of
 * the additions is fixed here and not by the instruction set, so every CPU draws alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FPS_LANES = 8
};

/* These vectors need only 4-byte alignment, and may alias arrays of their elements. */
typedef float fps_floats __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t fps_ints __attribute__((vector_size(32), aligned(4), may_alias));

#define FPS_INLINE static inline __attribute__((always_inline))

/* Lanes 0 to 7 are those of `a`, and 8 to 15 those of `b`. */
#ifdef __clang__
#define FPS_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define FPS_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (fps_ints){__VA_ARGS__})
#endif

FPS_INLINE int32_t fps_simd_sum(const fps_ints *terms)
{
    fps_ints sum = *terms;
    sum += FPS_SHUFFLE(sum, sum, 4, 5, 6, 7, 0, 1, 2, 3);
    sum += FPS_SHUFFLE(sum, sum, 2, 3, 0, 1, 6, 7, 4, 5);
    sum += FPS_SHUFFLE(sum, sum, 1, 0, 3, 2, 5, 4, 7, 6);
    return sum[0];
}

struct fps_simd_sampler {
    const fps_floats *sums; /* sums[b] holds each lane's weights up to and including block b */
    uint32_t blocks;
    fps_floats starts, ends; /* of the lanes */
};

/* Lays the lanes end to end, given the last of the sums. Returns the sum of all weights. */
FPS_INLINE float fps_simd_sampler_prepare(struct fps_simd_sampler *simd, const fps_floats *last)
{
    fps_floats ends = *last, zeros = {0};
    ends += FPS_SHUFFLE(ends, zeros, 8, 0, 10, 2, 12, 4, 14, 6);
    ends += FPS_SHUFFLE(ends, zeros, 8, 9, 1, 1, 12, 13, 5, 5);
    ends += FPS_SHUFFLE(ends, zeros, 8, 9, 10, 11, 3, 3, 3, 3);
    simd->ends = ends;
    simd->starts = FPS_SHUFFLE(ends, zeros, 8, 0, 1, 2, 3, 4, 5, 6);
    return ends[FPS_LANES - 1];
}

/* The weight that covers `point`, as block × 8 + lane. About once in 2^23 draws, rounding leaves
 * the point just outside every weight, and the result is UINT32_MAX or a weight of zero. */
FPS_INLINE uint32_t fps_simd_sampler_find(const struct fps_simd_sampler *simd, float point)
{
    fps_floats within = point - simd->starts;
    /* One sum counts the lanes that were passed in its high half, and the blocks in its low. */
    fps_ints before = simd->ends <= point;
    fps_ints passed = {0};
    for (uint32_t b = 0; b < simd->blocks; b++)
        passed -= simd->sums[b] <= within;
    passed = (passed & ~before) | (before & (1 << 16));
    uint32_t both = (uint32_t)fps_simd_sum(&passed);
    uint32_t lane = both >> 16, block = both & UINT16_MAX;
    return lane < FPS_LANES && block < simd->blocks ? block * FPS_LANES + lane : UINT32_MAX;
}
