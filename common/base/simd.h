/* SIMD: 32-byte vector types, and kernels that choose their instruction set at run time. */
#pragma once

#include <stdint.h>

/* These types may be unaligned, and may alias arrays of their elements. */
typedef double fps_f64x4 __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t fps_i64x4 __attribute__((vector_size(32), aligned(8), may_alias));
typedef float fps_f32x8 __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t fps_i32x8 __attribute__((vector_size(32), aligned(4), may_alias));

/* Marks a function that a kernel calls. It is inlined, to get the kernel's instruction set. */
#define FPS_IN_KERNEL static inline __attribute__((always_inline))

/* Starts the definition of a static void function that uses AVX2 where the CPU has it. The
 * compiler's own target_clones would dispatch before a sanitizer has started, and crash it. */
#ifdef __x86_64__
#define FPS_KERNEL(name, parameters, arguments)                                                    \
    FPS_IN_KERNEL void name##_body parameters;                                                     \
    __attribute__((target("avx2"))) static void name##_with_avx2 parameters                        \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (__builtin_cpu_supports("avx2"))                                                        \
            name##_with_avx2 arguments;                                                            \
        else                                                                                       \
            name##_body arguments;                                                                 \
    }                                                                                              \
    FPS_IN_KERNEL void name##_body parameters
#else
#define FPS_KERNEL(name, parameters, arguments) static void name parameters
#endif
