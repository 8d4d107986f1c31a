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
    double *terms;            /* `cells` values: the unit's contribution */
    fps_f32_kernels *kernels; /* NULL unless the solver is SGD */
    double *totals;
    struct fps_cholesky *cholesky;
};

/* Sets `terms` to the gradient of the unit's summed loss under `net`, which has the shape of the
 * job's net. Also sets the totals of the training records. */
void fps_update_sum_gradient(const struct fps_update_context *context, const struct fps_net *net);

/* Runs the unit's local SGD steps, and sets `terms` to the pseudo-gradient that they amount to. */
bool fps_local_sgd_run(const struct fps_update_context *context, GError **error);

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
