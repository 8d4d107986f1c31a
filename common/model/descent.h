/* The optimizers that take one step against each gradient, on bare arrays of float32. */
#pragma once

#include "common/model/optimizer.h"

/* One step of such an optimizer. */
struct fps_descent {
    uint64_t kind; /* enum fps_optimizer_kind, below FPS_OPTIMIZER_MEASURE */
    double rate, momentum, l2, l1;
    double rate_drop; /* see struct fps_optimizer_step */
    bool saturates;   /* a result that would overflow stops at the largest float */

    uint64_t steps; /* taken before this one; set these three with fps_descent_set_steps */
    double mean_scale, square_scale;
};

struct fps_descent fps_descent_of(const struct fps_optimizer_step *optimizer);
void fps_descent_set_steps(struct fps_descent *descent, uint64_t steps);

/* `arrays` are the cells and their slots. */
void fps_descend(const struct fps_descent *descent, const double *gradient, size_t count,
                 float *const arrays[3]);

/* Applies to each cell, in closed form, the steps before this one that it has `missed`, in which it
 * had no gradient. */
void fps_descent_catch_up(const struct fps_descent *descent, const double *missed, size_t count,
                          float *const arrays[3]);
