/* The worker's side of a learner: computes a unit's loss, gradient or local SGD steps. */
#pragma once

#include "apps/learn/net/kernels_f32.h"
#include "apps/learn/solvers/solver.h"

/* One update, with its thread's scratch space. */
struct fps_update_context {
    const struct fps_update *update;
    const struct fps_net *net;
    const struct fps_worker_env *env;
    struct fps_examples examples;
    size_t cells;             /* of the unit's local model */
    void *local;              /* the round's model, in the table's type */
    double *terms;            /* the unit's contribution; under SGD, some rows of it at a time */
    fps_f32_kernels *kernels; /* NULL unless the solver is SGD */
    double *totals;
    struct fps_cholesky *cholesky;
};

/* Sets `terms` to the gradient of the unit's summed loss under `net`, which has the shape of the
 * job's net. Also sets the totals of the training records. */
void fps_update_sum_gradient(const struct fps_update_context *context, const struct fps_net *net);

/* Adds `terms` to `out`, as the local model's rows from `first` up to `end`. */
bool fps_update_contribute(const struct fps_update_context *context, size_t first, size_t end,
                           fps_contribution *out, GError **error);

/* Runs the unit's local SGD steps, and adds the pseudo-gradient that they amount to. */
bool fps_local_sgd_run(const struct fps_update_context *context, fps_contribution *out,
                       GError **error);

/* How many of a local model's `rows` SGD has in `terms` at once. A pivot couples them all. */
size_t fps_local_sgd_term_rows(const struct fps_net *net, const struct fps_plan *plan, size_t rows);

/* For struct fps_app. */
bool fps_learner_open(const fps_job *job, const struct fps_plan *plan,
                      const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                      GError **error);
void fps_learner_close(void *state);
bool fps_learner_reads(const struct fps_update *update, size_t table, struct fps_read_set rows);
size_t fps_learner_keys(const struct fps_update *update, size_t table, uint64_t *keys);
bool fps_learner_update(const struct fps_update *update, fps_contribution *out, GError **error);

/* For struct fps_site_hooks. */
bool fps_learner_evaluate(const struct fps_update *update, double *loss, GError **error);
