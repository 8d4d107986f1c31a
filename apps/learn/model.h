/* What sets one model of the learners apart from the others. Each is a file in models/ that defines
 * this struct and an app made with FPS_LEARNER, and a row in apps/registry.c. */
#pragma once

#include "apps/app.h"
#include "apps/learn/params.h"

struct fps_trained_net;

struct fps_learner_model {
    const struct fps_solver *solver; /* its own; NULL if params.solver names one */
    bool ignores_labels;

    /* Refuses params that do not go together, and fills in those that follow. */
    bool (*apply_defaults)(fps_job *job, GError **error);
    /* Optional: the fewest records that a unit should have, where the job leaves `units` open. */
    uint64_t (*min_unit_records)(const struct fps_learner_params *params);
    /* Optional: refuses a job that cannot start on these units. */
    bool (*check_start)(const fps_job *job, const struct fps_plan *plan, GError **error);
    /* Writes the files that are for people, and ends the line in `headline`, but for its newline.
     */
    bool (*write)(const struct fps_trained_net *trained, GString *headline, GError **error);
};

static inline const struct fps_learner_model *fps_learner_model_of(const fps_job *job)
{
    return job->app->self;
}
