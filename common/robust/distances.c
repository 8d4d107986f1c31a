/* Distances and weighted sums over whole updates. They are computed in double precision, which no
 * float can overflow, and a block of cells at a time, which stays in the cache. */
#include "common/base/simd.h"
#include "common/robust/aggregate_private.h"

enum {
    BLOCK_CELLS = 256,
    LANES = 16, /* of a sum, whatever the CPU, so that its rounding is the same on all */
};

struct block {
    double at[BLOCK_CELLS];
};

FPS_KERNEL(widen, (const float *cells, size_t count, struct block *wide), (cells, count, wide))
{
    for (size_t i = 0; i < count; i++)
        wide->at[i] = cells[i];
    for (size_t i = count; i < BLOCK_CELLS; i++)
        wide->at[i] = 0;
}

/* Adds to squares[k] the squared distance from `one` to others[k]. */
FPS_KERNEL(add_squares,
           (const struct block *one, const struct block *others, size_t count, double *squares),
           (one, others, count, squares))
{
    for (size_t k = 0; k < count; k++) {
        const fps_f64x4 *a = (const fps_f64x4 *)one->at, *b = (const fps_f64x4 *)others[k].at;
        fps_f64x4 sums[LANES / 4] = {0};
        for (size_t i = 0; i < BLOCK_CELLS / 4; i += LANES / 4) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES / 4; lane++)
                sums[lane] += (a[i + lane] - b[i + lane]) * (a[i + lane] - b[i + lane]);
        }
        fps_f64x4 sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        squares[k] += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
}

double *fps_vectors_distances(struct fps_vectors vectors)
{
    size_t count = vectors.count;
    double *squares = g_new0(double, count *count);
    g_autofree struct block *wide = g_new(struct block, count);
    for (size_t first = 0; first < vectors.cells; first += BLOCK_CELLS) {
        for (size_t v = 0; v < count; v++) {
            widen(vectors.at[v] + first, MIN(BLOCK_CELLS, vectors.cells - first), &wide[v]);
            add_squares(&wide[v], wide, v, squares + v * count);
        }
    }
    for (size_t v = 0; v < count; v++)
        for (size_t other = 0; other < v; other++)
            squares[other * count + v] = squares[v * count + other];
    return squares;
}

void fps_vectors_distances_to(struct fps_vectors vectors, const double *centre, double *squares)
{
    for (size_t v = 0; v < vectors.count; v++)
        squares[v] = 0;
    for (size_t first = 0; first < vectors.cells; first += BLOCK_CELLS) {
        size_t count = MIN(BLOCK_CELLS, vectors.cells - first);
        struct block from = {0}, to;
        for (size_t i = 0; i < count; i++)
            from.at[i] = centre[first + i];
        for (size_t v = 0; v < vectors.count; v++) {
            widen(vectors.at[v] + first, count, &to);
            add_squares(&from, &to, 1, &squares[v]);
        }
    }
}

FPS_KERNEL(add_multiple, (double *sums, const float *cells, size_t count, double factor),
           (sums, cells, count, factor))
{
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * cells[i];
}

void fps_vectors_mix(struct fps_vectors vectors, const double *factors, double result_factor,
                     double *result)
{
    for (size_t first = 0; first < vectors.cells; first += BLOCK_CELLS) {
        size_t count = MIN(BLOCK_CELLS, vectors.cells - first);
        for (size_t i = 0; i < count; i++)
            result[first + i] *= result_factor;
        for (size_t v = 0; v < vectors.count; v++)
            if (factors[v] != 0)
                add_multiple(result + first, vectors.at[v] + first, count, factors[v]);
    }
}
