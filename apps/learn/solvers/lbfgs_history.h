/* What L-BFGS remembers of the objective's curvature: not its pairs of vectors, which stay on the
 * servers, but their products. See descent.h for the letters. */
#pragma once

#include "common/model/optimizer.h"

/* All doubles, so that it can live in a driver's notebook. Starts as zeros. */
struct fps_lbfgs_history {
    double next; /* the place of the pair on trial; those that are kept come before it, in a ring */
    double count;                                         /* that are kept */
    double s_y[FPS_MAX_LBFGS_PAIRS][FPS_MAX_LBFGS_PAIRS]; /* set unless the second is the older */
    double y_y[FPS_MAX_LBFGS_PAIRS][FPS_MAX_LBFGS_PAIRS];
};

/* Keeps the pair on trial, unless it shows no curvature. The ring has `pairs` places. */
void fps_lbfgs_history_add(struct fps_lbfgs_history *curvature, size_t pairs,
                           const struct fps_optimizer_stats *trial);

/* Sets the multiples of a whole step from the point on trial. Without any pair it is `first_step`
 * times the scaled gradient. */
void fps_lbfgs_history_direction(const struct fps_lbfgs_history *curvature,
                                 const struct fps_optimizer_stats *trial, double first_step,
                                 struct fps_optimizer_step *move);
