/* SIMD vector kernels (axpy, dot product), 32 bytes at a time. The order of operations does not
 * depend on the instruction set or on addresses, so every CPU gives the same bits. */
#pragma once

#include "apps/learn/tabular/unit.h"
#include "common/base/simd.h"

#include <string.h>

/* to += factor × from */
FPS_IN_KERNEL void fps_add_doubles(double *to, double factor, const double *from, size_t count)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        *(fps_f64x4 *)(to + i) += factor * *(const fps_f64x4 *)(from + i);
    for (; i < count; i++)
        to[i] += factor * from[i];
}

FPS_IN_KERNEL void fps_add_floats(float *to, float factor, const float *from, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        *(fps_f32x8 *)(to + i) += factor * *(const fps_f32x8 *)(from + i);
    for (; i < count; i++)
        to[i] += factor * from[i];
}

FPS_IN_KERNEL double fps_dot_doubles(const double *a, const double *b, size_t count)
{
    fps_f64x4 sums = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        sums += *(const fps_f64x4 *)(a + i) * *(const fps_f64x4 *)(b + i);
    double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

FPS_IN_KERNEL float fps_dot_floats(const float *a, const float *b, size_t count)
{
    fps_f32x8 sums = {0};
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        sums += *(const fps_f32x8 *)(a + i) * *(const fps_f32x8 *)(b + i);
    float sum = 0;
    for (int lane = 0; lane < 8; lane++)
        sum += sums[lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Copies `count` values of a dense unit, from the cell `first` on. The compiler vectorizes an inner
 * loop of constant length. */
FPS_IN_KERNEL void fps_dense_values(const struct fps_examples *examples, size_t first, size_t count,
                                    float *restrict values)
{
    if (examples->values != NULL) {
        memcpy(values, examples->values + first, count * sizeof *values);
        return;
    }
    float scale = examples->scale;
    size_t i = 0;
    for (uint8_t bytes[32]; i + sizeof bytes <= count; i += sizeof bytes) {
        memcpy(bytes, examples->bytes + first + i, sizeof bytes);
        for (size_t k = 0; k < sizeof bytes; k++)
            values[i + k] = (float)bytes[k] * scale;
    }
    for (; i < count; i++)
        values[i] = (float)examples->bytes[first + i] * scale;
}

/* The value of an entry of a sparse unit. */
FPS_IN_KERNEL float fps_entry_value(const float *values, size_t entry)
{
    return values != NULL ? values[entry] : 1;
}
