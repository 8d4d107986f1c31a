/* Double-precision kernels for a linear model: full gradients, scoring and inference. `local` is
 * the local model of net.h. */
#pragma once

#include "apps/learn/net/net.h"

/* Loads OpenBLAS if the net has more than one output. Call it before the kernels, which cannot
 * report that it is missing. */
bool fps_f64_load(const struct fps_net *net, GError **error);

/* Adds the gradient of the training records' summed loss to `gradient`, which is shaped like
 * `local`. The smoothed hinge is quadratic for margins within `smoothing` below 1, and further
 * below it is the true hinge minus smoothing / 2. */
void fps_f64_gradient(const struct fps_net *net, const struct fps_examples *examples,
                      const double *local, double smoothing, double *gradient,
                      struct fps_score *score);

/* Adds to each cell of `squares` the sum over the training records of the square of that weight's
 * input. */
void fps_f64_squares(const struct fps_net *net, const struct fps_examples *examples,
                     double *squares);

/* Scores the records from `first` up to `end`. */
void fps_f64_score(const struct fps_net *net, const struct fps_examples *examples,
                   const double *local, size_t first, size_t end, struct fps_score *score);

/* Fills `outputs` with a row for each record from `first` up to `end`. */
void fps_f64_outputs(const struct fps_net *net, const struct fps_examples *examples,
                     const double *local, size_t first, size_t end, double *outputs);
