/* The optimizers of common/model/optimizer.h, on one shard. */
#pragma once

#include "common/model/penalty.h"
#include "server/table/shard/combine.h"

/* One step, whose optimizer kind suits the table. */
struct fps_stride {
    struct fps_combining *work;
    const struct fps_optimizer_step *descent;
    double *gradient; /* of the loss alone; it may be overwritten */
    size_t count;
    /* For L-BFGS: the factor of each cell's penalty. If NULL, it is 1 for the first `penalized`
     * cells, and 0 for the others. */
    const double *factors;
    size_t penalized;
};

/* Slot 0 is the cells themselves. */
static inline void *fps_stride_edit(const struct fps_stride *stride, size_t slot)
{
    return fps_shard_edit(stride->work->shard + slot * stride->work->slot_stride, false);
}

static inline const void *fps_stride_view(const struct fps_stride *stride, size_t slot)
{
    return g_bytes_get_data(stride->work->shard[slot * stride->work->slot_stride].cells, NULL);
}

void fps_optimize_sgd(const struct fps_stride *stride);
void fps_optimize_lbfgs(struct fps_stride stride);

/* A step of one of the former's rules on bare arrays: the cells, all penalized, and their slots. */
void fps_optimize_floats(const struct fps_optimizer_step *optimizer, double *gradient, size_t count,
                         float *const arrays[3]);
