#include "common/robust/aggregate_private.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const fps_aggregate_names[] = {"mean",      "median", "trimmed", "krum",
                                           "multikrum", "bulyan", "clipped", NULL};

uint64_t fps_aggregate_min_updates(enum fps_aggregate_rule rule, uint64_t faulty)
{
    if (rule == FPS_AGGREGATE_BULYAN)
        return 4 * faulty + 3;
    return 2 * faulty + (rule == FPS_AGGREGATE_KRUM || rule == FPS_AGGREGATE_MULTIKRUM ? 3 : 1);
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    if (isnan(first) || isnan(second))
        return (isnan(first) != 0) - (isnan(second) != 0);
    return (first > second) - (first < second);
}

static double *sorted_copy(const double *values, size_t count)
{
    double *sorted = g_memdup2(values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

double fps_robust_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[(count - 1) / 2] / 2 + values[count / 2] / 2;
}

void fps_robust_clamp(double *values, size_t count, uint64_t faulty)
{
    if (count == 0 || faulty == 0)
        return;
    g_autofree double *sorted = sorted_copy(values, count);
    size_t outer = MIN(faulty, (count - 1) / 2);
    for (size_t i = 0; i < count; i++)
        values[i] = fmax(fmin(values[i], sorted[count - 1 - outer]), sorted[outer]);
}

static bool is_valid(const struct fps_site_update *update, size_t cells)
{
    if (update->cells == NULL || !(update->size > 0 && update->size <= FLT_MAX))
        return false;
    int finite = 1;
    for (size_t i = 0; i < cells; i++)
        finite &= fabsf(update->cells[i]) <= FLT_MAX;
    return finite;
}

static void cap_sizes(fps_aggregator *aggregator)
{
    size_t count = aggregator->valid.count;
    if (count <= 2 * aggregator->faulty)
        return;
    g_autofree double *sorted = sorted_copy(aggregator->sizes, count);
    for (size_t i = 0; i < count; i++)
        aggregator->sizes[i] =
            fmin(aggregator->sizes[i], sorted[count - 1 - 2 * aggregator->faulty]);
}

fps_aggregator *fps_aggregator_new(const struct fps_site_update *updates, size_t count,
                                   size_t cells, uint64_t faulty)
{
    fps_aggregator *aggregator = g_new(fps_aggregator, 1);
    *aggregator =
        (fps_aggregator){{g_new(const float *, count), 0, cells}, .sizes = g_new(double, count)};
    for (const struct fps_site_update *update = updates; update < updates + count; update++) {
        if (!is_valid(update, cells))
            continue;
        aggregator->valid.at[aggregator->valid.count] = update->cells;
        aggregator->sizes[aggregator->valid.count++] = update->size;
    }
    aggregator->rejected = count - aggregator->valid.count;
    aggregator->has_too_many_faulty = aggregator->rejected > faulty;
    aggregator->faulty = faulty - MIN(faulty, aggregator->rejected);
    cap_sizes(aggregator);
    return aggregator;
}

void fps_aggregator_free(fps_aggregator *aggregator)
{
    g_free(aggregator->valid.at);
    g_free(aggregator->sizes);
    g_free(aggregator->distances);
    g_free(aggregator->median);
    g_free(aggregator);
}

/* Weights in proportion to size that sum to 1 over the `chosen` updates (NULL for all). */
static double *weights_of(const fps_aggregator *aggregator, const bool *chosen)
{
    double *weights = g_new(double, aggregator->valid.count), total = 0;
    for (size_t i = 0; i < aggregator->valid.count; i++)
        total += weights[i] = chosen == NULL || chosen[i] ? aggregator->sizes[i] : 0;
    for (size_t i = 0; i < aggregator->valid.count; i++)
        weights[i] /= total;
    return weights;
}

static void average(const fps_aggregator *aggregator, const bool *chosen, double *result)
{
    g_autofree double *weights = weights_of(aggregator, chosen);
    memset(result, 0, aggregator->valid.cells * sizeof *result);
    fps_vectors_mix(aggregator->valid, weights, 1, result);
}

static void median(fps_aggregator *aggregator, double *result)
{
    if (aggregator->median == NULL) {
        aggregator->median = g_new(double, aggregator->valid.cells);
        fps_vectors_middle(aggregator->valid, 2 - aggregator->valid.count % 2, aggregator->median);
    }
    memcpy(result, aggregator->median, aggregator->valid.cells * sizeof *result);
}

static void krum(fps_aggregator *aggregator, size_t wanted, double *result)
{
    g_autofree bool *chosen = g_new0(bool, aggregator->valid.count);
    fps_krum_choose(aggregator, wanted, false, chosen);
    average(aggregator, chosen, result);
}

static void bulyan(fps_aggregator *aggregator, double *result)
{
    size_t count = aggregator->valid.count;
    g_autofree bool *chosen = g_new0(bool, count);
    g_autofree const float **at = g_new(const float *, count);
    struct fps_vectors best = {at, 0, aggregator->valid.cells};
    fps_krum_choose(aggregator, count - 2 * aggregator->faulty, true, chosen);
    for (size_t i = 0; i < count; i++)
        if (chosen[i])
            best.at[best.count++] = aggregator->valid.at[i];
    fps_vectors_near_median(best, count - 4 * aggregator->faulty, result);
}

/* Centered clipping. The radius is the updates' median distance from the starting point, so faulty
 * sites cannot widen it. */
static void clipped(fps_aggregator *aggregator, double *result)
{
    size_t count = aggregator->valid.count;
    g_autofree double *weights = weights_of(aggregator, NULL);
    g_autofree double *squares = g_new(double, count);
    g_autofree double *factors = g_new(double, count);
    double radius = 0;
    median(aggregator, result);
    for (int step = 0; step < FPS_CLIPPING_STEPS; step++) {
        fps_vectors_distances_to(aggregator->valid, result, squares);
        for (size_t i = 0; step == 0 && i < count; i++)
            factors[i] = sqrt(squares[i]);
        if (step == 0)
            radius = fps_robust_median(factors, count);
        double result_factor = 1;
        for (size_t i = 0; i < count; i++) {
            double distance = sqrt(squares[i]);
            result_factor -= factors[i] = weights[i] * (distance > radius ? radius / distance : 1);
        }
        fps_vectors_mix(aggregator->valid, factors, result_factor, result);
    }
}

bool fps_aggregator_combine(fps_aggregator *aggregator, enum fps_aggregate_rule rule,
                            double *result, GError **error)
{
    size_t count = aggregator->valid.count;
    uint64_t min_updates = fps_aggregate_min_updates(rule, aggregator->faulty);
    if (aggregator->has_too_many_faulty)
        return fps_fail(error, FPS_FAILED,
                        "%zu updates are malformed or not finite, which is more than "
                        "aggregate.faulty; if the job has diverged, lower its learning rate",
                        aggregator->rejected);
    if (count < min_updates)
        return fps_fail(error, FPS_FAILED,
                        "%s needs %" G_GUINT64_FORMAT " updates when %" G_GUINT64_FORMAT
                        " may be faulty, but has %zu",
                        fps_aggregate_names[rule], min_updates, aggregator->faulty, count);
    if (rule == FPS_AGGREGATE_MEDIAN)
        median(aggregator, result);
    else if (rule == FPS_AGGREGATE_TRIMMED)
        fps_vectors_middle(aggregator->valid, count - 2 * aggregator->faulty, result);
    else if (rule == FPS_AGGREGATE_KRUM || rule == FPS_AGGREGATE_MULTIKRUM)
        krum(aggregator, rule == FPS_AGGREGATE_KRUM ? 1 : count - aggregator->faulty, result);
    else if (rule == FPS_AGGREGATE_BULYAN)
        bulyan(aggregator, result);
    else if (rule == FPS_AGGREGATE_CLIPPED)
        clipped(aggregator, result);
    else
        average(aggregator, NULL, result);
    return true;
}
