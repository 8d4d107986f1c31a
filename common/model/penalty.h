/* The cells of a plan's first table that l1 and l2 apply to, and how strongly. */
#pragma once

#include "common/model/optimizer.h"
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

/* `optimizer` with the l1 and l2 that apply to the values of the run's cells. */
struct fps_optimizer_step fps_penalty_run_step(struct fps_penalty_run run,
                                               const struct fps_optimizer_step *optimizer);

/* Sets the `squares` and `magnitudes` of `count` cells, which start at the cell `first`. Returns
 * whether all are finite. */
bool fps_penalty_measure(const struct fps_plan *plan, const struct fps_optimizer_step *optimizer,
                         const void *cells, uint64_t first, size_t count,
                         struct fps_optimizer_stats *stats);

/* The scale of a row of the first table. Its factor is 1 unless the plan lists the row. */
struct fps_row_scale fps_row_scale_of(const struct fps_plan *plan, uint64_t row);
