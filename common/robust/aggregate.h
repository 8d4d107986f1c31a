/* Rules that combine the updates of n sites, of which up to f may be anything at all.
 *
 *     mean       weighted by size; it bounds the sizes, but not the updates
 *     median     of each cell
 *     trimmed    the mean of each cell, without its f least and f greatest values
 *     krum       the update nearest to its n−f−2 nearest, by summed squared distance
 *     multikrum  the mean of the n−f that are best by that measure, weighted by size
 *     bulyan     n−2f by repeated Krum; then of each cell, the mean of the n−4f nearest its median
 *     clipped    from the median, steps to the mean, with each update's pull cut to a radius
 *
 * A result depends only on the updates and their order: not on the CPU, nor on threads. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* Stored and sent, so the numbers never change. */
enum fps_aggregate_rule {
    FPS_AGGREGATE_MEAN = 0,
    FPS_AGGREGATE_MEDIAN = 1,
    FPS_AGGREGATE_TRIMMED = 2,
    FPS_AGGREGATE_KRUM = 3,
    FPS_AGGREGATE_MULTIKRUM = 4,
    FPS_AGGREGATE_BULYAN = 5,
    FPS_AGGREGATE_CLIPPED = 6,
    FPS_AGGREGATE_RULES,
};

enum {
    FPS_MAX_FAULTY = 499,
    FPS_CLIPPING_STEPS = 3,
};

/* Ends with NULL. */
extern const char *const fps_aggregate_names[FPS_AGGREGATE_RULES + 1];

/* The fewest updates that `rule` combines. */
uint64_t fps_aggregate_min_updates(enum fps_aggregate_rule rule, uint64_t faulty);

struct fps_site_update {
    const float *cells; /* NULL for an update that was malformed */
    double size;        /* as its site claims it */
};

/* A round's updates, and what the rules have worked out about them, which they share. */
typedef struct fps_aggregator fps_aggregator;

/* An offer that is malformed or not finite, or whose size is not above zero, gives its site away:
 * it is left out, and counts as one of the `faulty`. No size counts for more than the
 * (2f+1)-th largest, so that the faulty have less than half of the weight. The cells are borrowed.
 */
fps_aggregator *fps_aggregator_new(const struct fps_site_update *offers, size_t count, size_t cells,
                                   uint64_t faulty);
void fps_aggregator_free(fps_aggregator *offers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_aggregator, fps_aggregator_free)

/* Fails if there are too few for the rule, or more than `faulty` were left out. */
bool fps_aggregator_combine(fps_aggregator *offers, enum fps_aggregate_rule rule, double *result,
                            GError **error);

/* Moves each of the claims into the range from the (f+1)-th least to the (f+1)-th greatest, which
 * lies within that of the true ones. NaN counts as greatest. With fewer than 2f+1 claims, all
 * become the median. */
void fps_robust_clamp(double *claims, size_t count, uint64_t faulty);

/* Sorts them too. Of an even number, the mean of the middle two. */
double fps_robust_median(double *claims, size_t count);
