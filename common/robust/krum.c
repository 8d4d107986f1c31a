/* Krum's ranking. Among m updates, an update's score is the sum of its squared distances to the
 * m−f−2 nearest others, and at least to the nearest. Lower is better, and ties go to the first. */
#include "common/robust/aggregate_private.h"

#include <stdlib.h>

static int nearest_first(const void *a, const void *b, void *distances)
{
    double first = ((const double *)distances)[*(const uint32_t *)a];
    double second = ((const double *)distances)[*(const uint32_t *)b];
    return (first > second) - (first < second);
}

/* For each update, the indices of all updates, nearest first. */
static uint32_t *list_neighbours(const fps_aggregator *aggregator)
{
    size_t count = aggregator->valid.count;
    uint32_t *neighbours = g_new(uint32_t, count * count);
    for (size_t v = 0; v < count; v++) {
        for (uint32_t other = 0; other < count; other++)
            neighbours[v * count + other] = other;
        qsort_r(neighbours + v * count, count, sizeof *neighbours, nearest_first,
                aggregator->distances + v * count);
    }
    return neighbours;
}

/* Scores the `left` updates that are not yet chosen, against each other. */
static void score(const fps_aggregator *aggregator, const uint32_t *neighbours, const bool *chosen,
                  size_t left, double *scores)
{
    size_t count = aggregator->valid.count,
           near = MAX(left, aggregator->faulty + 3) - aggregator->faulty - 2;
    for (size_t v = 0; v < count; v++) {
        scores[v] = 0;
        for (size_t k = 0, taken = 0; !chosen[v] && k < count && taken < near; k++) {
            uint32_t other = neighbours[v * count + k];
            if (other == v || chosen[other])
                continue;
            scores[v] += aggregator->distances[v * count + other];
            taken++;
        }
    }
}

void fps_krum_choose(fps_aggregator *aggregator, size_t wanted, bool repeatedly, bool *chosen)
{
    size_t count = aggregator->valid.count;
    if (aggregator->distances == NULL)
        aggregator->distances = fps_vectors_distances(aggregator->valid);
    g_autofree uint32_t *neighbours = list_neighbours(aggregator);
    g_autofree double *scores = g_new(double, count);
    for (size_t picked = 0; picked < wanted; picked++) {
        if (picked == 0 || repeatedly)
            score(aggregator, neighbours, chosen, count - picked, scores);
        size_t best = count;
        for (size_t v = 0; v < count; v++)
            if (!chosen[v] && (best == count || scores[v] < scores[best]))
                best = v;
        chosen[best] = true;
    }
}
