/* Byzantine-robust aggregation: rules that combine the updates of n sites, up to f of them faulty.
 *
 *     mean       weighted by size; it bounds the sizes, but not the updates
 *     median     of each cell
 *     trimmed    the mean of each cell, without its f least and f greatest values
 *     krum       the update nearest to its n−f−2 nearest, by summed squared distance
 *     multikrum  the mean of the n−f that are best by that measure, weighted by size
 *     bulyan     n−2f by repeated Krum; then of each cell, the mean of the n−4f nearest its median
 *     clipped    from the median, steps to the mean, with each update's offset clipped to a radius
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
    double size;        /* as reported by its site */
};

/* A round's updates, with a cache of intermediate results that the rules share. */
typedef struct fps_aggregator fps_aggregator;

/* An update that is malformed or not finite, or whose size is not above zero, shows its site to be
 * faulty: it is rejected, and counts as one of the `faulty`. Sizes are capped at the (2f+1)-th
 * largest, so that faulty sites have less than half of the weight. The cells are borrowed. */
fps_aggregator *fps_aggregator_new(const struct fps_site_update *updates, size_t count,
                                   size_t cells, uint64_t faulty);
void fps_aggregator_free(fps_aggregator *aggregator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_aggregator, fps_aggregator_free)

/* Fails if there are too few updates for the rule, or more than `faulty` were rejected. */
bool fps_aggregator_combine(fps_aggregator *aggregator, enum fps_aggregate_rule rule,
                            double *result, GError **error);

/* Clamps values that sites reported to the range from the (f+1)-th least to the (f+1)-th greatest,
 * which lies within the range of the honest values. NaN counts as greatest. With fewer than 2f+1
 * values, all become the median. */
void fps_robust_clamp(double *values, size_t count, uint64_t faulty);

/* Sorts `values` in place. For an even count, returns the mean of the middle two. */
double fps_robust_median(double *values, size_t count);
