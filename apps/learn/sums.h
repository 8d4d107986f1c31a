/* Where a unit adds its terms: a table on the servers, or an array in a rehearsal. */
#pragma once

#include "apps/api/contribution.h"
#include "apps/learn/tabular/unit.h"

enum {
    FPS_SUMS_WIDTH = 1024, /* of a table that only holds sums */
    FPS_WIDE_CELLS = 3,    /* for each wide sum */
};

struct fps_sums {
    fps_contribution *out;
    size_t table;
    /* If not 0, each term is at most this, and is cut into whole numbers that keep 120 bits of it.
     */
    double wide_bound;
    double *array; /* in place of all that */
};

/* A unit may add to each sum once. */
bool fps_sums_add(struct fps_sums sums, uint64_t first, const double *terms, size_t count,
                  GError **error);

/* For each feature in turn, its sum of each of `powers` over the training records. The power 0
 * counts the values that are not zero. */
bool fps_sums_add_powers(struct fps_sums sums, const struct fps_examples *examples,
                         const int *powers, size_t count, GError **error);

/* What the cells of wide sums stand for. The caller frees it. */
double *fps_sums_narrow(const double *cells, size_t count, double wide_bound);

/* A table for so many. */
struct fps_table fps_sums_table(uint64_t count);

/* The finest scale at which no sum of a plan's units up to `most` can overflow. */
int64_t fps_sums_bits(const struct fps_plan *plan, double max);
