/* What things cost on a workforce, in seconds of waiting. */
#pragma once

#include "apps/gauge.h"
#include "apps/gram.h"

/* All training records, as a step gives them. */
struct fps_extent {
    double records, units;
    double width;
    double entries; /* of a record */
    double columns; /* of a unit */
    bool dense;
};

#define FPS_TOO_LARGE "values are too large for it, unless they are standardized"

/* One way to do something. */
struct fps_option {
    const char *name;
    double seconds; /* all that it causes, the pipeline's runs included */
    double own_seconds, passes;
    const char *obstacle; /* why it is ruled out, or NULL */
    bool reuses;          /* what an earlier job has left */
};

/* The fastest of those that are not ruled out, or else the first. */
size_t fps_options_best(const struct fps_option *options, size_t count);

/* For a round that does nothing. */
double fps_cost_round(const struct fps_workforce *force);

/* For so many sums to go from all units to the servers, and from there to one worker. */
double fps_cost_sums(const struct fps_workforce *force, const struct fps_extent *extent,
                     double cells, double cells_of_unit);

/* For the pass that sums a Gram matrix. */
double fps_cost_gram(const struct fps_workforce *force, const struct fps_extent *extent,
                     struct fps_gram gram);

/* For so many operations of dense algebra in double precision, on one thread. */
double fps_cost_alone(const struct fps_workforce *force, double operations);

/* Why a Gram matrix cannot be summed and factored, or NULL. */
const char *fps_gram_obstacle(const struct fps_workforce *force, const struct fps_room *room,
                              struct fps_gram gram);
