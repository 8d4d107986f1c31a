/* What the apps that learn from features do on a worker. */
#pragma once

#include "apps/gradient/steps.h"
#include "apps/gradient/trainer.h"

/* One update, with its thread's scratch space. */
struct fps_visit {
    const struct fps_update *update;
    const struct fps_net *net;
    const struct fps_host *host;
    struct fps_examples examples;
    size_t cells;         /* of the unit's local model */
    void *local;          /* the round's model, in the table's type */
    double *terms;        /* as many: what the unit contributes */
    fps_trainer *trainer; /* NULL unless the solver is SGD */
    double *totals;
    struct fps_factors *factors;
};

/* Takes the unit's steps of SGD, and leaves its gradient in `terms`. */
bool fps_visit_descend(const struct fps_visit *visit, GError **error);

/* For struct fps_app. */
bool fps_gradient_open(const fps_job *job, const struct fps_plan *plan, const struct fps_host *host,
                       struct fps_residence *residence, GError **error);
void fps_gradient_close(void *resident);
bool fps_gradient_reads(const struct fps_update *update, size_t table, struct fps_needs needs);
bool fps_gradient_update(const struct fps_update *update, fps_contribution *out, GError **error);

/* For struct fps_site_hooks. */
bool fps_gradient_judge(const struct fps_update *update, double *loss, GError **error);
