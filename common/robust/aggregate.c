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

static double *sorted_copy(const double *claims, size_t count)
{
    double *sorted = g_memdup2(claims, count * sizeof *claims);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted;
}

double fps_robust_median(double *claims, size_t count)
{
    qsort(claims, count, sizeof *claims, ascending);
    return claims[(count - 1) / 2] / 2 + claims[count / 2] / 2;
}

void fps_robust_clamp(double *claims, size_t count, uint64_t faulty)
{
    if (count == 0 || faulty == 0)
        return;
    g_autofree double *sorted = sorted_copy(claims, count);
    size_t outer = MIN(faulty, (count - 1) / 2);
    for (size_t i = 0; i < count; i++)
        claims[i] = fmax(fmin(claims[i], sorted[count - 1 - outer]), sorted[outer]);
}

static bool is_sound(const struct fps_site_update *offer, size_t cells)
{
    if (offer->cells == NULL || !(offer->size > 0 && offer->size <= FLT_MAX))
        return false;
    int finite = 1;
    for (size_t i = 0; i < cells; i++)
        finite &= fabsf(offer->cells[i]) <= FLT_MAX;
    return finite;
}

static void cap_sizes(fps_aggregator *offers)
{
    size_t count = offers->valid.count;
    if (count <= 2 * offers->faulty)
        return;
    g_autofree double *sorted = sorted_copy(offers->sizes, count);
    for (size_t i = 0; i < count; i++)
        offers->sizes[i] = fmin(offers->sizes[i], sorted[count - 1 - 2 * offers->faulty]);
}

fps_aggregator *fps_aggregator_new(const struct fps_site_update *given, size_t count, size_t cells,
                                   uint64_t faulty)
{
    fps_aggregator *offers = g_new(fps_aggregator, 1);
    *offers =
        (fps_aggregator){{g_new(const float *, count), 0, cells}, .sizes = g_new(double, count)};
    for (const struct fps_site_update *offer = given; offer < given + count; offer++) {
        if (!is_sound(offer, cells))
            continue;
        offers->valid.at[offers->valid.count] = offer->cells;
        offers->sizes[offers->valid.count++] = offer->size;
    }
    offers->left_out = count - offers->valid.count;
    offers->has_too_many_faulty = offers->left_out > faulty;
    offers->faulty = faulty - MIN(faulty, offers->left_out);
    cap_sizes(offers);
    return offers;
}

void fps_aggregator_free(fps_aggregator *offers)
{
    g_free(offers->valid.at);
    g_free(offers->sizes);
    g_free(offers->distances);
    g_free(offers->median);
    g_free(offers);
}

/* Each one's share of the size of those that are `chosen`, which is NULL for all. */
static double *shares_of(const fps_aggregator *offers, const bool *chosen)
{
    double *shares = g_new(double, offers->valid.count), total = 0;
    for (size_t i = 0; i < offers->valid.count; i++)
        total += shares[i] = chosen == NULL || chosen[i] ? offers->sizes[i] : 0;
    for (size_t i = 0; i < offers->valid.count; i++)
        shares[i] /= total;
    return shares;
}

static void average(const fps_aggregator *offers, const bool *chosen, double *result)
{
    g_autofree double *shares = shares_of(offers, chosen);
    memset(result, 0, offers->valid.cells * sizeof *result);
    fps_vectors_mix(offers->valid, shares, 1, result);
}

static void median(fps_aggregator *offers, double *result)
{
    if (offers->median == NULL) {
        offers->median = g_new(double, offers->valid.cells);
        fps_vectors_middle(offers->valid, 2 - offers->valid.count % 2, offers->median);
    }
    memcpy(result, offers->median, offers->valid.cells * sizeof *result);
}

static void krum(fps_aggregator *offers, size_t wanted, double *result)
{
    g_autofree bool *chosen = g_new0(bool, offers->valid.count);
    fps_krum_choose(offers, wanted, false, chosen);
    average(offers, chosen, result);
}

static void bulyan(fps_aggregator *offers, double *result)
{
    size_t count = offers->valid.count;
    g_autofree bool *chosen = g_new0(bool, count);
    g_autofree const float **at = g_new(const float *, count);
    struct fps_vectors best = {at, 0, offers->valid.cells};
    fps_krum_choose(offers, count - 2 * offers->faulty, true, chosen);
    for (size_t i = 0; i < count; i++)
        if (chosen[i])
            best.at[best.count++] = offers->valid.at[i];
    fps_vectors_near_median(best, count - 4 * offers->faulty, result);
}

/* The radius is the median distance from where it starts, so the faulty cannot widen it. */
static void clipped(fps_aggregator *offers, double *result)
{
    size_t count = offers->valid.count;
    g_autofree double *shares = shares_of(offers, NULL);
    g_autofree double *squares = g_new(double, count);
    g_autofree double *pulls = g_new(double, count);
    double radius = 0;
    median(offers, result);
    for (int step = 0; step < FPS_CLIPPING_STEPS; step++) {
        fps_vectors_distances_to(offers->valid, result, squares);
        for (size_t i = 0; step == 0 && i < count; i++)
            pulls[i] = sqrt(squares[i]);
        if (step == 0)
            radius = fps_robust_median(pulls, count);
        double own = 1;
        for (size_t i = 0; i < count; i++) {
            double distance = sqrt(squares[i]);
            own -= pulls[i] = shares[i] * (distance > radius ? radius / distance : 1);
        }
        fps_vectors_mix(offers->valid, pulls, own, result);
    }
}

bool fps_aggregator_combine(fps_aggregator *offers, enum fps_aggregate_rule rule, double *result,
                            GError **error)
{
    size_t count = offers->valid.count;
    uint64_t needs = fps_aggregate_min_updates(rule, offers->faulty);
    if (offers->has_too_many_faulty)
        return fps_fail(error, FPS_FAILED,
                        "%zu updates are malformed or not finite, which is more than "
                        "aggregate.faulty; if the job has diverged, lower its learning rate",
                        offers->left_out);
    if (count < needs)
        return fps_fail(error, FPS_FAILED,
                        "%s needs %" G_GUINT64_FORMAT " updates when %" G_GUINT64_FORMAT
                        " may be faulty, but has %zu",
                        fps_aggregate_names[rule], needs, offers->faulty, count);
    if (rule == FPS_AGGREGATE_MEDIAN)
        median(offers, result);
    else if (rule == FPS_AGGREGATE_TRIMMED)
        fps_vectors_middle(offers->valid, count - 2 * offers->faulty, result);
    else if (rule == FPS_AGGREGATE_KRUM || rule == FPS_AGGREGATE_MULTIKRUM)
        krum(offers, rule == FPS_AGGREGATE_KRUM ? 1 : count - offers->faulty, result);
    else if (rule == FPS_AGGREGATE_BULYAN)
        bulyan(offers, result);
    else if (rule == FPS_AGGREGATE_CLIPPED)
        clipped(offers, result);
    else
        average(offers, NULL, result);
    return true;
}
