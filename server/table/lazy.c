/* A job's optimizer on a lazy table. Only the rows that have a gradient take the step, once they
 * have caught up on those that they missed. Their cells are gathered into batches for the kernels.
 */
#include "common/model/penalty.h"
#include "server/table/combine.h"

/* Adding and subtracting this rounds a term to a grid, on which sums of up to twice as much are
 * exact. A running sum then depends on neither the order of its terms nor its history. */
#define GRID 0x1p20

enum {
    BATCH_CELLS = 256
};

struct lazy_step {
    fps_shard *shard;
    const struct fps_plan *plan;
    const struct fps_optimizer_step *optimizer;
    struct fps_descent descent;
    double grid;    /* 0 for the exact figures of a dense table */
    size_t columns; /* the values, and the optimizer's slots */

    struct fps_penalty_run batch; /* its cells have one factor */
    float *places[BATCH_CELLS], cells[3][BATCH_CELLS];
    double missed[BATCH_CELLS], gradient[BATCH_CELLS];
};

static inline struct fps_penalty_run penalty_at(const struct lazy_step *step, size_t row,
                                                size_t cell)
{
    const struct fps_sharding *sharding = step->shard->sharding;
    uint64_t first = (step->shard->number * sharding->shard_rows + row) * sharding->width + cell;
    if (sharding->sparse || (step->plan->row_scales.count == 0 &&
                             first + sharding->width <= step->optimizer->penalized))
        return (struct fps_penalty_run){sharding->width - cell, step->optimizer->penalized > 0};
    return fps_penalty_run_at(step->plan, step->optimizer, first, sharding->width - cell);
}

/* A cell that is not finite makes the sums so. */
static void measure(const struct lazy_step *step, const float *cells, struct fps_penalty_run run,
                    double sign)
{
    double squares = 0, magnitudes = 0, grid = step->grid;
#pragma omp simd reduction(+ : squares, magnitudes)
    for (size_t i = 0; i < run.count; i++) {
        double weight = run.factor * cells[i];
        squares += weight * weight + grid - grid;
        magnitudes += fabs(weight) + grid - grid;
    }
    step->shard->squares += sign * squares;
    step->shard->magnitudes += sign * magnitudes;
}

static void measure_all(struct lazy_step *step)
{
    fps_shard *shard = step->shard;
    struct fps_column cells = fps_rows_view(&shard->rows, 0);
    shard->squares = shard->magnitudes = 0;
    shard->is_measured = step->grid != 0;
    for (size_t row = 0; row < shard->rows.count; row++) {
        for (size_t cell = 0; cell < shard->sharding->width;) {
            struct fps_penalty_run run = penalty_at(step, row, cell);
            measure(step, (const float *)fps_column_at(cells, row) + cell, run, 1);
            cell += run.count;
        }
    }
}

static void flush(struct lazy_step *step)
{
    size_t count = step->batch.count, width = step->shard->sharding->width;
    float *arrays[3] = {step->cells[0], step->cells[1], step->cells[2]};
    for (size_t c = 0; c < step->columns; c++)
        for (size_t i = 0; i < count; i++)
            arrays[c][i] = step->places[i][c * width];
    fps_penalty_run_apply(step->batch, step->optimizer, &step->descent);
    measure(step, arrays[0], step->batch, -1);
    fps_descent_catch_up(&step->descent, step->missed, count, arrays);
    if (!step->optimizer->catches_up)
        fps_descend(&step->descent, step->gradient, count, arrays);
    measure(step, arrays[0], step->batch, 1);
    for (size_t c = 0; c < step->columns; c++)
        for (size_t i = 0; i < count; i++)
            step->places[i][c * width] = arrays[c][i];
    step->batch.count = 0;
}

/* The row's last column says how many steps it has had. Without a gradient it only catches up. */
static inline void add_row(struct lazy_step *step, float *cells, size_t row, const double *gradient)
{
    size_t width = step->shard->sharding->width;
    uint32_t *steps = (uint32_t *)cells + (1 + step->shard->sharding->slots) * width;
    uint32_t missed = (uint32_t)step->optimizer->steps - *steps;
    *steps += missed + (gradient != NULL);
    for (size_t cell = 0; cell < width;) {
        struct fps_penalty_run run = penalty_at(step, row, cell);
        for (size_t end = cell + run.count; cell < end; cell++) {
            if (step->batch.count == BATCH_CELLS || step->batch.factor != run.factor)
                flush(step);
            size_t index = step->batch.count++;
            step->batch.factor = run.factor;
            step->places[index] = cells + cell;
            step->missed[index] = missed;
            step->gradient[index] = gradient != NULL ? gradient[cell] : 0;
        }
    }
}

static inline bool is_zero(const double *gradient, size_t count)
{
    while (count > 0 && gradient[count - 1] == 0)
        count--;
    return count == 0;
}

/* A row whose sum is zero is left alone, since which zeros are sent depends on placement. */
static void take_step(struct lazy_step *step, const double *gradient,
                      struct fps_selection selection)
{
    size_t width = step->shard->sharding->width;
    struct fps_column cells = fps_rows_edit(&step->shard->rows, 0);
    for (size_t row = 0; step->optimizer->catches_up && row < step->shard->rows.count; row++)
        add_row(step, fps_column_at(cells, row), row, NULL);
    for (size_t i = 0; !step->optimizer->catches_up && i < selection.count; i++) {
        size_t row = fps_selected(selection, i);
        fps_prefetch_row(cells, selection, i);
        if (!is_zero(gradient + i * width, width))
            add_row(step, fps_column_at(cells, row), row, gradient + i * width);
    }
    flush(step);
}

bool fps_optimize_lazy(struct fps_combining *work, const struct fps_row_sums *sums, GError **error)
{
    const struct fps_optimizer_step *optimizer = &work->commit->step.optimizer;
    fps_shard *shard = work->shard;
    bool only_measures = optimizer->kind == FPS_OPTIMIZER_MEASURE;
    struct lazy_step step = {shard,
                             &work->set->plan,
                             optimizer,
                             fps_descent_of(optimizer),
                             only_measures && !shard->sharding->sparse ? 0 : GRID,
                             .columns = 1 + fps_optimizer_slots(optimizer->kind, 0)};
    struct fps_selection selection;
    g_autofree uint32_t *numbers = NULL;
    if (!shard->is_measured || only_measures)
        measure_all(&step);
    if (optimizer->catches_up)
        fps_changes_add_all(&shard->changes, work->set->round + 1);
    if (!only_measures && (sums->count > 0 || optimizer->catches_up)) {
        if (!fps_combining_select(work, sums, &selection, &numbers, error))
            return false;
        take_step(&step, sums->reals, selection);
    }
    work->stats->squares = shard->squares;
    work->stats->magnitudes = shard->magnitudes;
    return isfinite(shard->squares) || fps_fail_diverged(shard->sharding, error);
}
