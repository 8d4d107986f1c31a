/* The interface of a learner's model. To add a model, add a file in models/ that defines this
 * struct and an app made with FPS_LEARNER, and a row in apps/registry.c. */
#pragma once

#include "apps/app.h"
#include "apps/learn/params.h"
#include "apps/learn/tabular/tabular.h"

struct fps_trained_net;

struct fps_learner_model {
    const struct fps_solver *solver; /* the model's own; NULL if params.solver selects one */
    bool ignores_labels;
    enum fps_encoding_scope encoding_scope; /* that its weights can make up for */

    /* Refuses inconsistent params, and fills in those that follow from the others. */
    bool (*apply_defaults)(fps_job *job, GError **error);
    /* Optional: the fewest records that a unit should have, if the job does not set `units`. */
    uint64_t (*min_unit_records)(const struct fps_learner_params *params);
    /* Optional: refuses a job that cannot start on these units. */
    bool (*check_start)(const fps_job *job, const struct fps_plan *plan, GError **error);
    /* Writes the human-readable output files, and completes the line in `headline`, without a
     * newline. */
    bool (*write)(const struct fps_trained_net *trained, GString *headline, GError **error);
};

static inline const struct fps_learner_model *fps_learner_model_of(const fps_job *job)
{
    return job->app->self;
}
