/* The rules that go cell by cell. A tile of neighbouring cells is sorted at once, by Batcher's
 * network, whose comparisons do not depend on the values and so run in vectors. */
#include "common/base/simd.h"
#include "common/robust/aggregate_private.h"

#include <string.h>

enum {
    TILE = 64
};

/* One vector's part of a tile. */
struct strip {
    float at[TILE];
};

FPS_IN_KERNEL void put_in_order(float *restrict low, float *restrict high)
{
    for (size_t i = 0; i < TILE; i++) {
        float a = low[i], b = high[i];
        low[i] = a < b ? a : b;
        high[i] = a > b ? a : b;
    }
}

/* Merges sorted runs into ones twice as long, comparing strips that are ever less far apart. */
FPS_KERNEL(sort_tile, (struct strip * tile, size_t count), (tile, count))
{
    for (size_t run = 1; run < count; run *= 2)
        for (size_t gap = run; gap > 0; gap /= 2)
            for (size_t first = gap % run; first + gap < count; first += 2 * gap)
                for (size_t i = first; i < first + gap && i + gap < count; i++)
                    if ((i ^ (i + gap)) < 2 * run)
                        put_in_order(tile[i].at, tile[i + gap].at);
}

typedef void summary_fn(const struct strip *sorted, size_t count, size_t kept, double *means);

static void summarize(struct fps_vectors vectors, size_t kept, summary_fn *summary, double *result)
{
    g_autofree struct strip *tile = g_new0(struct strip, vectors.count);
    for (size_t first = 0; first < vectors.cells; first += TILE) {
        size_t width = MIN(TILE, vectors.cells - first);
        double means[TILE];
        for (size_t v = 0; v < vectors.count; v++)
            memcpy(tile[v].at, vectors.at[v] + first, width * sizeof(float));
        sort_tile(tile, vectors.count);
        summary(tile, vectors.count, kept, means);
        memcpy(result + first, means, width * sizeof *means);
    }
}

static void middle(const struct strip *sorted, size_t count, size_t kept, double *means)
{
    memset(means, 0, TILE * sizeof *means);
    for (size_t v = (count - kept) / 2; v < (count + kept) / 2; v++)
        for (size_t i = 0; i < TILE; i++)
            means[i] += sorted[v].at[i];
    for (size_t i = 0; i < TILE; i++)
        means[i] /= (double)kept;
}

/* The nearest are a run of the sorted values. It slides up while that brings it nearer. */
static void near_median(const struct strip *sorted, size_t count, size_t kept, double *means)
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
    summarize(vectors, kept, middle, result);
}

void fps_vectors_near_median(struct fps_vectors vectors, size_t kept, double *result)
{
    summarize(vectors, kept, near_median, result);
}
