/* Kernels of the linear model in double precision, for L-BFGS. `local` is as in net.h. */
#pragma once

#include "apps/learn/net/net.h"

/* Loads OpenBLAS if the net has more than one output. Call it before the kernels, which cannot
 * report that it is missing. */
bool fps_f64_load(const struct fps_net *net, GError **error);

/* Adds the gradient of the training records' summed loss to `gradient`, which is shaped like
 * `local`. The hinge is quadratic within `smoothing` below its corner, and then falls short of the
 * true one by smoothing / 2. */
void fps_f64_gradient(const struct fps_net *net, const struct fps_examples *examples,
                      const double *local, double smoothing, double *gradient,
                      struct fps_score *score);

/* Adds to each cell the sum of the squares of what it multiplies in the training records. */
void fps_f64_squares(const struct fps_net *net, const struct fps_examples *examples,
                     double *squares);

/* Scores the records from `first` up to `end`. */
void fps_f64_score(const struct fps_net *net, const struct fps_examples *examples,
                   const double *local, size_t first, size_t end, struct fps_score *score);

/* Fills `outputs` with a row for each of those records. */
void fps_f64_outputs(const struct fps_net *net, const struct fps_examples *examples,
                     const double *local, size_t first, size_t end, double *outputs);
