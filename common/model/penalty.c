#include "common/model/penalty.h"

#include <float.h>
#include <math.h>

/* The first of the plan's row scales that is not before `row`, or NULL. */
static const struct fps_row_scale *next_scale(const struct fps_plan *plan, uint64_t row)
{
    size_t low = 0, high = plan->row_scales.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (plan->row_scales.at[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low < plan->row_scales.count ? &plan->row_scales.at[low] : NULL;
}

struct fps_row_scale fps_row_scale_of(const struct fps_plan *plan, uint64_t row)
{
    const struct fps_row_scale *scale = next_scale(plan, row);
    return scale != NULL && scale->row == row ? *scale : (struct fps_row_scale){row, .factor = 1};
}

struct fps_penalty_run fps_penalty_run_at(const struct fps_plan *plan,
                                          const struct fps_optimizer_step *optimizer,
                                          uint64_t first, size_t max_count)
{
    if (first >= optimizer->penalized)
        return (struct fps_penalty_run){max_count, 0};
    uint64_t width = plan->tables.at->width, end = optimizer->penalized;
    const struct fps_row_scale *scale = next_scale(plan, first / width);
    bool is_scaled = scale != NULL && scale->row == first / width;
    if (scale != NULL)
        end = MIN(end, (scale->row + is_scaled) * width);
    return (struct fps_penalty_run){MIN(end - first, max_count), is_scaled ? scale->factor : 1};
}

void fps_penalized_descend(const struct fps_plan *plan, const struct fps_optimizer_step *optimizer,
                           const double *gradient, uint64_t first, size_t count,
                           float *const arrays[3])
{
    struct fps_descent descent = fps_descent_of(optimizer);
    for (size_t done = 0; done < count;) {
        struct fps_penalty_run run =
            fps_penalty_run_at(plan, optimizer, first + done, count - done);
        float *cells[3] = {0};
        for (size_t k = 0; k <= fps_optimizer_slots(optimizer->kind, 0); k++)
            cells[k] = arrays[k] + done;
        fps_penalty_run_apply(run, optimizer, &descent);
        fps_descend(&descent, gradient + done, run.count, cells);
        done += run.count;
    }
}

bool fps_penalty_measure(const struct fps_plan *plan, const struct fps_optimizer_step *optimizer,
                         const void *cells, uint64_t first, size_t count,
                         struct fps_optimizer_stats *stats)
{
    bool single = plan->tables.at->type == FPS_F32, finite = true;
    double squares = 0, magnitudes = 0;
    for (size_t i = 0; i < count;) {
        struct fps_penalty_run run = fps_penalty_run_at(plan, optimizer, first + i, count - i);
        for (size_t end = i + run.count; i < end; i++) {
            double cell = single ? ((const float *)cells)[i] : ((const double *)cells)[i];
            finite &= fabs(cell) <= DBL_MAX;
            squares += (run.factor * cell) * (run.factor * cell);
            magnitudes += fabs(run.factor * cell);
        }
    }
    stats->squares = squares;
    stats->magnitudes = magnitudes;
    return finite;
}
