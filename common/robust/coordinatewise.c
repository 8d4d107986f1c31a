/* Coordinate-wise rules: median, trimmed mean and Bulyan's last stage. A tile of neighbouring cells
 * is sorted at once, by Batcher's sorting network, whose comparisons do not depend on the values
 * and so vectorize. */
#include "common/base/simd.h"
#include "common/robust/aggregate_private.h"

#include <string.h>

enum {
    TILE = 64
};

/* One vector's part of a tile. */
struct tile_row {
    float at[TILE];
};

FPS_IN_KERNEL void compare_exchange(float *restrict low, float *restrict high)
{
    for (size_t i = 0; i < TILE; i++) {
        float a = low[i], b = high[i];
        low[i] = a < b ? a : b;
        high[i] = a > b ? a : b;
    }
}

/* Merges sorted runs into ones twice as long, comparing tile rows at ever smaller gaps. */
FPS_KERNEL(sort_tile, (struct tile_row * tile, size_t count), (tile, count))
{
    for (size_t run = 1; run < count; run *= 2)
        for (size_t gap = run; gap > 0; gap /= 2)
            for (size_t first = gap % run; first + gap < count; first += 2 * gap)
                for (size_t i = first; i < first + gap && i + gap < count; i++)
                    if ((i ^ (i + gap)) < 2 * run)
                        compare_exchange(tile[i].at, tile[i + gap].at);
}

typedef void reduce_fn(const struct tile_row *sorted, size_t count, size_t kept, double *means);

static void reduce_tiles(struct fps_vectors vectors, size_t kept, reduce_fn *reduce, double *result)
{
    g_autofree struct tile_row *tile = g_new0(struct tile_row, vectors.count);
    for (size_t first = 0; first < vectors.cells; first += TILE) {
        size_t width = MIN(TILE, vectors.cells - first);
        double means[TILE];
        for (size_t v = 0; v < vectors.count; v++)
            memcpy(tile[v].at, vectors.at[v] + first, width * sizeof(float));
        sort_tile(tile, vectors.count);
        reduce(tile, vectors.count, kept, means);
        memcpy(result + first, means, width * sizeof *means);
    }
}

static void middle(const struct tile_row *sorted, size_t count, size_t kept, double *means)
{
    memset(means, 0, TILE * sizeof *means);
    for (size_t v = (count - kept) / 2; v < (count + kept) / 2; v++)
        for (size_t i = 0; i < TILE; i++)
            means[i] += sorted[v].at[i];
    for (size_t i = 0; i < TILE; i++)
        means[i] /= (double)kept;
}

/* The values nearest the median are a window of the sorted values. The window slides up while that
 * brings it nearer. */
static void near_median(const struct tile_row *sorted, size_t count, size_t kept, double *means)
{
    for (size_t i = 0; i < TILE; i++) {
        double twice = (double)sorted[(count - 1) / 2].at[i] + sorted[count / 2].at[i], sum = 0;
        size_t first = 0;
        for (size_t v = 0; v + kept < count; v++)
            first += (double)sorted[v].at[i] + sorted[v + kept].at[i] < twice;
        for (size_t v = first; v < first + kept; v++)
            sum += sorted[v].at[i];
        means[i] = sum / (double)kept;
    }
}

void fps_vectors_middle(struct fps_vectors vectors, size_t kept, double *result)
{
    reduce_tiles(vectors, kept, middle, result);
}

void fps_vectors_near_median(struct fps_vectors vectors, size_t kept, double *result)
{
    reduce_tiles(vectors, kept, near_median, result);
}
