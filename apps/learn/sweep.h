/* A hyperparameter sweep over l2 (a regularization path), from the largest value down. Each value
 * is warm-started from the previous one's weights. The final model is the one with the lowest test
 * loss, since accuracy hardly tells models apart if a class is rare. */
#pragma once

#include "apps/learn/solvers/solver.h"

#define FPS_BEST_TABLE "best weights"
#define FPS_SWEEP_TABLE "sweep"

enum {
    FPS_SWEEP_COLUMNS = FPS_MAX_METRICS + 1 /* and whether it was the best so far */
};

/* Sets the step that saves the result for the current value of l2. */
void fps_sweep_keep(const struct fps_solver_context *context);

/* Call after the step of fps_sweep_keep. Resets the solver for the next value. If there is none,
 * gives the driver the best value's metrics and returns false. */
bool fps_sweep_advance(const struct fps_solver_context *context);

bool fps_sweep_update(const struct fps_update *update, fps_contribution *out, GError **error);

/* Writes sweep.tsv, and names the best value in the headline. */
bool fps_sweep_write(const struct fps_model *model, const char *folder, GString *headline,
                     GError **error);
