/* What L-BFGS remembers of the objective's curvature: not its pairs of vectors, which stay on the
 * servers, but their products. See descent.h for the letters. */
#pragma once

#include "common/descent.h"

/* All doubles, so that it can live in a driver's notebook. Starts as zeros. */
struct fps_curvature {
    double next; /* the place of the pair on trial; those that are kept come before it, in a ring */
    double count;                               /* that are kept */
    double s_y[FPS_MOST_PAIRS][FPS_MOST_PAIRS]; /* set unless the second is the older */
    double y_y[FPS_MOST_PAIRS][FPS_MOST_PAIRS];
};

/* Keeps the pair on trial, unless it shows no curvature. The ring has `pairs` places. */
void fps_curvature_learn(struct fps_curvature *curvature, size_t pairs,
                         const struct fps_measures *trial);

/* Sets the multiples of a whole step from the point on trial. Without any pair it is `first_step`
 * times the scaled gradient. */
void fps_curvature_direct(const struct fps_curvature *curvature, const struct fps_measures *trial,
                          double first_step, struct fps_descent *move);
