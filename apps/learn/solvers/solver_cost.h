/* The cost model of the solvers, and automatic solver selection. */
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

/* Estimates the cost of the job's solver. If the planner may choose, sets the fastest solver in
 * `params` and records that choice in the plan builder. */
bool fps_solver_choose(struct fps_solver_choice *choice, const fps_planner *planner,
                       const struct fps_net *net, struct fps_learner_params *params,
                       GError **error);

/* fps_planner_reuse_table for the table of a Gram matrix. */
bool fps_solver_reuse_gram(const fps_planner *planner, struct fps_gram gram,
                           struct fps_table *table);
