/* What each solver would cost, and the choice among them. */
#pragma once

#include "apps/learn/net/net.h"
#include "apps/learn/pipeline/planner.h"

enum {
    FPS_SOLVER_ALTERNATIVES = 4
};

struct fps_solver_choice {
    struct fps_alternative alternatives[FPS_SOLVER_ALTERNATIVES];
    size_t count, chosen;
};

/* If the job leaves the solver open, this gives `params` the fastest, and the draft that choice. */
bool fps_solver_choose(struct fps_solver_choice *choice, const fps_planner *planner,
                       const struct fps_net *net, struct fps_learner_params *params,
                       GError **error);

/* As fps_planner_reuse_table. */
bool fps_solver_reuse_gram(const fps_planner *planner, struct fps_gram gram,
                           struct fps_table *table);
