/* What things cost on a workforce, in seconds of waiting. */
#pragma once

#include "apps/api/cluster_capacity.h"
#include "apps/learn/gram.h"

/* All training records, as a step gives them. */
struct fps_data_size {
    double records, units;
    double width;
    double entries; /* of a record */
    double columns; /* of a unit */
    bool dense;
};

#define FPS_TOO_LARGE "values are too large for it, unless they are standardized"

/* One way to do something. */
struct fps_alternative {
    const char *name;
    double seconds; /* all that it causes, the pipeline's runs included */
    double own_seconds, passes;
    const char *infeasible; /* why it is ruled out, or NULL */
    bool reuses;            /* what an earlier job has left */
};

/* The fastest of those that are not ruled out, or else the first. */
size_t fps_alternatives_best(const struct fps_alternative *options, size_t count);

/* For a round that does nothing. */
double fps_cost_round(const struct fps_cluster_capacity *cluster);

/* For so many sums to go from all units to the servers, and from there to one worker. */
double fps_cost_sums(const struct fps_cluster_capacity *cluster, const struct fps_data_size *extent,
                     double cells, double cells_of_unit);

/* For the pass that sums a Gram matrix. */
double fps_cost_gram(const struct fps_cluster_capacity *cluster, const struct fps_data_size *extent,
                     struct fps_gram gram);

/* For so many operations of dense algebra in double precision, on one thread. */
double fps_cost_single_thread(const struct fps_cluster_capacity *cluster, double operations);

/* Why a Gram matrix cannot be summed and factored, or NULL. */
const char *fps_gram_infeasible(const struct fps_cluster_capacity *cluster,
                                const struct fps_mem_budget *room, struct fps_gram gram);
