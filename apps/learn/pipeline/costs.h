/* The planner's cost model: the wall-clock seconds that operations take on a cluster. */
#pragma once

#include "apps/api/cluster_capacity.h"
#include "apps/learn/gram.h"

/* The size of a step's output for all training records. */
struct fps_data_size {
    double records, units;
    double width;
    double entries; /* of a record */
    double columns; /* of a unit */
    bool dense;
};

#define FPS_TOO_LARGE "values are too large for it, unless they are standardized"

/* One candidate implementation of a step or solver, with its cost. */
struct fps_alternative {
    const char *name;
    double seconds; /* in total, including the runs of the pipeline that it needs */
    double own_seconds, passes;
    const char *infeasible; /* why it is ruled out, or NULL */
    bool reuses;            /* whether it reuses a result of an earlier job */
};

/* The index of the fastest feasible alternative, or 0 if none is feasible. */
size_t fps_alternatives_best(const struct fps_alternative *alternatives, size_t count);

/* The cost of an empty round. */
double fps_cost_round(const struct fps_cluster_capacity *cluster);

/* The cost of sending `cells` sums from all units to the servers, and from there to one worker. */
double fps_cost_sums(const struct fps_cluster_capacity *cluster,
                     const struct fps_data_size *data_size, double cells, double cells_of_unit);

/* The cost of the pass that sums a Gram matrix. */
double fps_cost_gram(const struct fps_cluster_capacity *cluster,
                     const struct fps_data_size *data_size, struct fps_gram gram);

/* The cost of dense linear algebra in double precision, on one thread. */
double fps_cost_single_thread(const struct fps_cluster_capacity *cluster, double operations);

/* Why a Gram matrix cannot be summed and factored, or NULL. */
const char *fps_gram_infeasible(const struct fps_cluster_capacity *cluster,
                                const struct fps_mem_budget *budget, struct fps_gram gram);
