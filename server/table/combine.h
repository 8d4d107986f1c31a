/* The "combine" decision: how accepted pushes enter one shard. They are assigned, or summed and
 * added, or summed into a gradient for the optimizer. The caller has the shard's lock. */
#pragma once

#include "common/model/row_sums.h"
#include "server/table/shard_set.h"

struct fps_accepted_slice {
    struct fps_slice *slice;
    size_t order;  /* of its push */
    double weight; /* of a gradient; 0 stands for 1 */
};

struct fps_combining {
    fps_shard_set *set;
    fps_shard *shard;
    const struct fps_commit *commit; /* of a job */
    FPS_LIST(struct fps_accepted_slice) slices;
    const double *aggregate;           /* the table's whole gradient, if a rule has made it */
    struct fps_optimizer_stats *stats; /* for a job's optimizer to fill in */
};

/* combine.c */

/* A job's result does not depend on the order of its slices, unless they have weights. */
bool fps_combine(struct fps_combining *work, GError **error);

/* Assigns or removes the chunk's rows, or appends to its blob. With `version` 0 it logs nothing. */
bool fps_shard_write(fps_shard_set *set, fps_shard *shard, const struct fps_chunk *chunk,
                     uint64_t version, GError **error);

/* Adds the slices up, as reals if `as_reals` and otherwise exactly. */
bool fps_combining_sum(const struct fps_combining *work, bool as_reals, struct fps_row_sums *sums,
                       GError **error);

/* The sum of the slices' counts and of `old`, which may be NULL. */
GBytes *fps_combining_sum_counts(const struct fps_combining *work, GBytes *old, GError **error);

/* The rows that `sums` has, stored if they are new, and logged as changed. The caller frees
 * `*numbers`. */
bool fps_combining_select(const struct fps_combining *work, const struct fps_row_sums *sums,
                          struct fps_selection *selection, uint32_t **numbers, GError **error);

/* gradient.c */

bool fps_combine_job_gradient(struct fps_combining *work, GError **error);
bool fps_combine_client_gradient(struct fps_combining *work, GError **error);

bool fps_fail_diverged(const struct fps_sharding *sharding, GError **error);

/* lazy.c. `sums` has the gradient. */
bool fps_optimize_lazy(struct fps_combining *work, const struct fps_row_sums *sums, GError **error);

/* lbfgs.c. `gradient` is that of the loss alone, and is overwritten. */
void fps_optimize_lbfgs(struct fps_combining *work, double *gradient);

/* robust.c. The gradient of a robust commit, for the whole of its table. */
double *fps_aggregate_staged(const fps_shard_set *set, const struct fps_commit *commit,
                             GError **error);
