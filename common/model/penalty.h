/* The cells of a plan's first table that l1 and l2 apply to, and how strongly. */
#pragma once

#include "common/model/descent.h"
#include "common/model/plan.h"

/* Consecutive cells, each of which is penalized as `factor` times its value. */
struct fps_penalty_run {
    size_t count;
    double factor; /* 0 for cells without a penalty */
};

/* The run that starts at the cell `first` and has from 1 to `max_count` cells. */
struct fps_penalty_run fps_penalty_run_at(const struct fps_plan *plan,
                                          const struct fps_optimizer_step *optimizer,
                                          uint64_t first, size_t max_count);

/* Gives `descent` the l1 and l2 that apply to the values of the run's cells. */
static inline void fps_penalty_run_apply(struct fps_penalty_run run,
                                         const struct fps_optimizer_step *optimizer,
                                         struct fps_descent *descent)
{
    descent->l2 = optimizer->l2 * (run.factor * run.factor);
    descent->l1 = optimizer->l1 * run.factor;
}

/* Takes the optimizer's step on `count` cells, which start at the cell `first`. `arrays` are those
 * cells and their slots. */
void fps_penalized_descend(const struct fps_plan *plan, const struct fps_optimizer_step *optimizer,
                           const double *gradient, uint64_t first, size_t count,
                           float *const arrays[3]);

/* Sets the `squares` and `magnitudes` of `count` cells, which start at the cell `first`. Returns
 * whether all are finite. */
bool fps_penalty_measure(const struct fps_plan *plan, const struct fps_optimizer_step *optimizer,
                         const void *cells, uint64_t first, size_t count,
                         struct fps_optimizer_stats *stats);

/* The scale of a row of the first table. Its factor is 1 unless the plan lists the row. */
struct fps_row_scale fps_row_scale_of(const struct fps_plan *plan, uint64_t row);
