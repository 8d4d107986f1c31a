/* What the apps that learn from features do on a worker. */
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
    double *terms;            /* as many: what the unit contributes */
    fps_f32_kernels *kernels; /* NULL unless the solver is SGD */
    double *totals;
    struct fps_cholesky *cholesky;
};

/* Leaves in `terms` the gradient of the unit's summed loss under `net`, which is shaped like the
 * job's, and sets the totals of its training records. */
void fps_update_sum_gradient(const struct fps_update_context *context, const struct fps_net *net);

/* Takes the unit's steps of SGD, and leaves its gradient in `terms`. */
bool fps_local_sgd_run(const struct fps_update_context *context, GError **error);

/* For struct fps_app. */
bool fps_learner_open(const fps_job *job, const struct fps_plan *plan,
                      const struct fps_worker_env *host, struct fps_worker_state *worker_state,
                      GError **error);
void fps_learner_close(void *state);
bool fps_learner_reads(const struct fps_update *update, size_t table, struct fps_read_set needs);
bool fps_learner_update(const struct fps_update *update, fps_contribution *out, GError **error);

/* For struct fps_site_hooks. */
bool fps_learner_evaluate(const struct fps_update *update, double *loss, GError **error);
