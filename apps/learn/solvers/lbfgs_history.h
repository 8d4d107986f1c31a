/* The history of vector-free L-BFGS: the dot products of its curvature pairs (s, y), whose vectors
 * stay on the servers. See common/model/optimizer.h for the notation. */
#pragma once

#include "common/model/optimizer.h"

/* All doubles, so that it can be part of fps_driver.solver_state. Starts as zeros. */
struct fps_lbfgs_history {
    double next;  /* the ring index of the trial point's pair; the stored pairs precede it */
    double count; /* of stored pairs */
    /* [i][j] is set unless pair j is older than pair i */
    double s_y[FPS_MAX_LBFGS_PAIRS][FPS_MAX_LBFGS_PAIRS];
    double y_y[FPS_MAX_LBFGS_PAIRS][FPS_MAX_LBFGS_PAIRS];
};

/* Stores the trial point's pair, unless its curvature is not positive. The ring has `pairs`
 * entries. */
void fps_lbfgs_history_add(struct fps_lbfgs_history *history, size_t pairs,
                           const struct fps_optimizer_stats *trial);

/* Sets the coefficients in `move` for a full step from the trial point. With an empty history, the
 * step is `first_step` times the preconditioned gradient. */
void fps_lbfgs_history_direction(const struct fps_lbfgs_history *history,
                                 const struct fps_optimizer_stats *trial, double first_step,
                                 struct fps_optimizer_step *move);
