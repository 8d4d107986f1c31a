/* What each solver would cost, and the choice among them. */
#pragma once

#include "apps/gradient/net.h"
#include "apps/pipeline/planner.h"

enum {
    FPS_SOLVER_OPTIONS = 4
};

struct fps_solver_choice {
    struct fps_option options[FPS_SOLVER_OPTIONS];
    size_t count, chosen;
};

/* If the job leaves the solver open, this gives `params` the fastest, and the draft that choice. */
bool fps_choice_make(struct fps_solver_choice *choice, const fps_planner *planner,
                     const struct fps_net *net, struct fps_gradient_params *params, GError **error);

/* As fps_planner_recall. */
bool fps_choice_recall_gram(const fps_planner *planner, struct fps_gram gram,
                            struct fps_table *table);
