/* A sweep over l2, from the largest value down. Each starts from the last one's weights, and the
 * model is the one that does best on the test records. */
#pragma once

#include "apps/learn/solvers/solver.h"

#define FPS_BEST_TABLE "best weights"
#define FPS_SWEEP_TABLE "sweep"

enum {
    FPS_SWEEP_COLUMNS = FPS_MAX_METRICS + 1 /* and whether it was the best so far */
};

/* Sets the step that keeps the result for the present value. */
void fps_sweep_keep(const struct fps_solver_context *context);

/* After that step: readies the solver for the next value, or else gives the driver the best one's
 * metrics and returns false. */
bool fps_sweep_advance(const struct fps_solver_context *context);

bool fps_sweep_update(const struct fps_update *update, fps_contribution *out, GError **error);

/* Writes sweep.tsv, and names the best value in the headline. */
bool fps_sweep_write(const struct fps_model *model, const char *folder, GString *headline,
                     GError **error);
