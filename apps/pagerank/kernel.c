#include "apps/pagerank/kernel.h"

#include <string.h>

/* Inlined so that each kernel gets one copy of the loops for each variant, free of branches on
 * it. */
#define SPECIALIZED static inline __attribute__((always_inline))

enum {
    PREFETCH_ARCS = 512
};

struct variant {
    bool wide; /* the shares are doubles */
    bool weighted;
};

struct slice {
    const void *shares; /* of the group's block */
    uint32_t length;
    const uint32_t *targets;
    const uint16_t *offsets;
    const float *weights;
};

/* Adds a slice of FPS_SLICE_STRIPS strips to their targets' sums. */
typedef void slice_fn(struct slice slice, struct variant variant, double *sums);

SPECIALIZED double term(struct slice slice, struct variant variant, size_t arc)
{
    uint16_t source = slice.offsets[arc];
    double share = variant.wide ? ((const double *)slice.shares)[source]
                                : ((const float *)slice.shares)[source];
    return variant.weighted ? share * slice.weights[arc] : share;
}

SPECIALIZED void add_narrow_slice(struct slice slice, size_t width, struct variant variant,
                                  double *sums)
{
    for (size_t lane = 0; lane < width; lane++) {
        double sum = 0;
        for (size_t step = 0; step < slice.length; step++)
            sum += term(slice, variant, step * width + lane);
        sums[slice.targets[lane]] += sum;
    }
}

SPECIALIZED void advance(struct slice *slice, size_t width, struct variant variant)
{
    slice->targets += width;
    slice->offsets += width * slice->length;
    if (variant.weighted)
        slice->weights += width * slice->length;
}

SPECIALIZED void add_groups(const struct fps_pagerank_unit *unit, const char *shares,
                            struct variant variant, slice_fn *add_slice, double *sums)
{
    size_t block_bytes = FPS_BLOCK_VERTICES * (variant.wide ? sizeof(double) : sizeof(float));
    struct slice slice = {NULL, 0, unit->targets, unit->offsets, unit->weights};
    for (const struct fps_strip_group *group = unit->groups;
         group < unit->groups + unit->shape.groups; group++) {
        slice.shares = shares + group->block * block_bytes;
        slice.length = group->length;
        uint64_t left = group->strips;
        for (; left >= FPS_SLICE_STRIPS; left -= FPS_SLICE_STRIPS) {
            add_slice(slice, variant, sums);
            advance(&slice, FPS_SLICE_STRIPS, variant);
        }
        add_narrow_slice(slice, left, variant, sums);
        advance(&slice, left, variant);
    }
}

SPECIALIZED void add_unit(const struct fps_pagerank_unit *unit, const void *shares,
                          enum fps_cell_type type, slice_fn *add_slice, double *sums)
{
    bool wide = type == FPS_F64;
    if (unit->weights != NULL && wide)
        add_groups(unit, shares, (struct variant){.wide = true, .weighted = true}, add_slice, sums);
    else if (unit->weights != NULL)
        add_groups(unit, shares, (struct variant){.weighted = true}, add_slice, sums);
    else if (wide)
        add_groups(unit, shares, (struct variant){.wide = true}, add_slice, sums);
    else
        add_groups(unit, shares, (struct variant){0}, add_slice, sums);
}

/* Loading the targets first keeps each from waiting for the store before it. */
SPECIALIZED void add_lanes(struct slice slice, const double *lanes, double *sums)
{
    size_t targets[FPS_SLICE_STRIPS];
#pragma GCC unroll 8
    for (size_t lane = 0; lane < FPS_SLICE_STRIPS; lane++)
        targets[lane] = slice.targets[lane];
#pragma GCC unroll 8
    for (size_t lane = 0; lane < FPS_SLICE_STRIPS; lane++)
        sums[targets[lane]] += lanes[lane];
}

SPECIALIZED void add_slice_portable(struct slice slice, struct variant variant, double *sums)
{
    double lanes[FPS_SLICE_STRIPS] = {0};
    for (size_t step = 0; step < slice.length; step++)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < FPS_SLICE_STRIPS; lane++)
            lanes[lane] += term(slice, variant, step * FPS_SLICE_STRIPS + lane);
    add_lanes(slice, lanes, sums);
}

void fps_pagerank_portable_kernel(const struct fps_pagerank_unit *unit, const void *shares,
                                  enum fps_cell_type type, double *sums)
{
    add_unit(unit, shares, type, add_slice_portable, sums);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

/* Plain loads, because a gather instruction takes half as long again on Zen 3. One load
 * brings all four offsets. */
AVX2 SPECIALIZED __m256d four_terms(struct slice slice, struct variant variant, size_t arc)
{
    uint64_t offsets;
    memcpy(&offsets, slice.offsets + arc, sizeof offsets);
    size_t a = (uint16_t)offsets, b = (uint32_t)offsets >> 16;
    size_t c = (uint16_t)(offsets >> 32), d = offsets >> 48;
    const double *wide = slice.shares;
    const float *narrow = slice.shares;
    __m256d shares = variant.wide
                         ? _mm256_setr_pd(wide[a], wide[b], wide[c], wide[d])
                         : _mm256_cvtps_pd(_mm_setr_ps(narrow[a], narrow[b], narrow[c], narrow[d]));
    if (variant.weighted)
        shares *= _mm256_cvtps_pd(_mm_loadu_ps(slice.weights + arc));
    return shares;
}

AVX2 SPECIALIZED void add_slice_avx2(struct slice slice, struct variant variant, double *sums)
{
    __m256d low = _mm256_setzero_pd();
    __m256d high = _mm256_setzero_pd();
    for (size_t step = 0; step < slice.length; step++) {
        size_t arc = step * FPS_SLICE_STRIPS;
        __builtin_prefetch(slice.offsets + arc + PREFETCH_ARCS);
        if (variant.weighted)
            __builtin_prefetch(slice.weights + arc + PREFETCH_ARCS);
        low += four_terms(slice, variant, arc);
        high += four_terms(slice, variant, arc + 4);
    }
    double lanes[] = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
    add_lanes(slice, lanes, sums);
}

AVX2 static void avx2_kernel(const struct fps_pagerank_unit *unit, const void *shares,
                             enum fps_cell_type type, double *sums)
{
    add_unit(unit, shares, type, add_slice_avx2, sums);
}
#endif

fps_pagerank_kernel *fps_pagerank_best_kernel(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return avx2_kernel;
#endif
    return fps_pagerank_portable_kernel;
}
