/* Accumulators for sums over all units: a fixed-point table on the servers, or an array when the
 * client profiles a pipeline. */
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
    /* If not 0, the sums are wide (multi-precision): each term is at most this, and is split into
     * integer limbs that keep 120 bits. */
    double wide_bound;
    double *array; /* if not NULL, receives the terms instead of the table */
};

/* A unit may add to each sum once. */
bool fps_sums_add(struct fps_sums sums, uint64_t first, const double *terms, size_t count,
                  GError **error);

/* Adds, for each feature in turn, the sum over the training records of its value raised to each of
 * `powers`. The power 0 counts the nonzero values. */
bool fps_sums_add_powers(struct fps_sums sums, const struct fps_examples *examples,
                         const int *powers, size_t count, GError **error);

/* Converts the cells of `count` wide sums to doubles. The caller frees the result. */
double *fps_sums_narrow(const double *cells, size_t count, double wide_bound);

/* The shape of a table that holds `count` sums. */
struct fps_table fps_sums_table(uint64_t count);

/* The most fraction bits with which sums of up to `max` over the plan's units cannot overflow. */
int64_t fps_sums_bits(const struct fps_plan *plan, double max);
