/* The mf app's hooks `open` and `update`: solves each row of a unit, and measures the errors. */
#include "apps/mf/solver.h"

#include "common/base/yield.h"

#include <math.h>

#define MAX_USUAL_RATING 1e6

enum {
    AHEAD_RATINGS = 8
};

struct state {
    const struct fps_blas *blas;
    const atomic_bool *stopping;
};

bool fps_mf_open(G_GNUC_UNUSED const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                 const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                 GError **error)
{
    struct state state = {fps_blas_load(error), env->stopping};
    if (state.blas == NULL)
        return false;
    worker_state->self = g_memdup2(&state, sizeof state);
    return true;
}

/* Σ (prediction − rating)². For implicit feedback the rating is the preference, 1 or 0. */
static double squared_errors(const struct fps_mf_problem *problem, const struct fps_mf_scale *scale,
                             const float *row, struct fps_mf_span ratings)
{
    size_t rank = problem->params->rank, width = rank + 1;
    double sum = 0;
    for (size_t i = 0; i < ratings.count; i++) {
        if (i + AHEAD_RATINGS < ratings.count)
            fps_mf_prefetch(problem->others + ratings.at[i + AHEAD_RATINGS].other * width, width);
        float score = fps_mf_score(row, problem->others + ratings.at[i].other * width, rank);
        double value = ratings.at[i].value;
        double residual =
            fps_mf_prediction(scale, score) - (problem->params->implicit ? value > 0 : value);
        sum += residual * residual;
    }
    return sum;
}

static void measure(const struct fps_mf_problem *problem, const struct fps_mf_scale *scale,
                    const struct fps_mf_unit *unit, size_t index, const float *row, double *totals)
{
    struct fps_mf_span training = fps_mf_training(unit, index);
    struct fps_mf_span testing = fps_mf_testing(unit, index);
    totals[FPS_MF_TRAIN_SQUARES] += squared_errors(problem, scale, row, training);
    totals[FPS_MF_TRAIN_COUNT] += (double)training.count;
    totals[FPS_MF_TEST_SQUARES] += squared_errors(problem, scale, row, testing);
    totals[FPS_MF_TEST_COUNT] += (double)testing.count;
}

static bool add_gram(const struct fps_update *update, const struct fps_mf_shape *shape,
                     const float *rows, fps_contribution *out, GError **error)
{
    const struct fps_mf_params *params = update->job->params;
    size_t table = FPS_MF_GRAMS + shape->side;
    size_t cells = fps_table_cells(&update->plan->tables.at[table]);
    uint64_t unknown_row = update->plan->tables.at[shape->side].rows - 1;
    g_autofree double *gram = g_new0(double, cells);
    fps_mf_gram_add(gram, rows, MIN(shape->rows, unknown_row - shape->first_row), params->rank);
    return fps_contribution_add(out, table, 0, gram, cells, error) ||
           fps_fail_within(error, "the factors are diverging; raise params.l2: ");
}

/* No sensible penalty makes up for ratings as large as timestamps. */
static bool fail_unsolved(const struct fps_update *update, size_t side, size_t ratings,
                          GError **error)
{
    const struct fps_mf_params *params = update->job->params;
    double largest = fps_mf_largest_rating(update->plan);
    g_autofree char *advice =
        largest > MAX_USUAL_RATING
            ? g_strdup_printf(
                  "the ratings reach %.3g; check input.columns.rating, or scale them down", largest)
            : g_strdup_printf("raise params.l2, or %s",
                              params->implicit ? "lower params.alpha" : "scale the ratings down");
    return fps_fail(
        error, FPS_FAILED, "the equations of %s with %zu rating%s are singular or overflow; %s",
        side == FPS_USERS ? "a user" : "an item", ratings, ratings == 1 ? "" : "s", advice);
}

bool fps_mf_update(const struct fps_update *update, fps_contribution *out, GError **error)
{
    const struct state *state = update->state_on_worker;
    const struct fps_mf_params *params = update->job->params;
    struct fps_mf_unit unit = fps_mf_unit_view(update->input);
    size_t side = unit.shape.side;
    if (side != update->step->group)
        return fps_fail(error, FPS_INVALID, "a unit of %s is in the wrong group",
                        fps_mf_side_name(side));
    struct fps_mf_scale scale = fps_mf_scale_get(update->job, update->plan);
    struct fps_mf_problem problem = {params, (float)scale.mean, update->tables[1 - side],
                                     update->tables[FPS_MF_GRAMS + 1 - side]};
    g_autoptr(fps_mf_solver) solver = fps_mf_solver_new(state->blas, problem);
    float *rows = fps_contribution_assign(out, side, unit.shape.first_row, unit.shape.rows);
    for (size_t index = 0; index < unit.shape.rows; index++) {
        fps_yield();
        float *row = rows + index * (params->rank + 1);
        if (state->stopping != NULL && atomic_load(state->stopping))
            return fps_fail(error, FPS_CANCELLED, "the worker is stopping");
        if (!fps_mf_solve(solver, fps_mf_training(&unit, index), row))
            return fail_unsolved(update, side, fps_mf_training(&unit, index).count, error);
        if (side == FPS_ITEMS)
            measure(&problem, &scale, &unit, index, row, fps_contribution_totals(out));
    }
    return !params->implicit || add_gram(update, &unit.shape, rows, out, error);
}

/* A unit reads a row of the other side for each rating, and each takes 8 bytes of its input. */
static void add_side(const struct fps_plan *plan, size_t side, struct fps_memory_needs *needs)
{
    const struct fps_table *own = &plan->tables.at[side], *other = &plan->tables.at[1 - side];
    struct fps_unit_sizes largest = fps_unit_sizes_of(plan, side);
    needs->assigned_bytes = fmax(needs->assigned_bytes, (double)fps_table_bytes(own));
    needs->summing_units = fmax(needs->summing_units, largest.units);
    needs->unit_rows_bytes =
        fmax(needs->unit_rows_bytes,
             fps_cached_rows_bytes(other, largest.input_bytes / sizeof(struct fps_mf_entry)) +
                 fps_cached_rows_bytes(own, 0));
    needs->unit_output_bytes = fmax(needs->unit_output_bytes,
                                    (largest.parameters + 1) * (double)own->width * sizeof(float));
}

struct fps_memory_needs fps_mf_memory(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads)
{
    const struct fps_mf_params *params = job->params;
    double gram_bytes =
        params->implicit ? (double)fps_table_bytes(&plan->tables.at[FPS_MF_GRAMS]) : 0;
    struct fps_memory_needs needs = {.rows_bytes = fps_cached_tables_bytes(plan),
                                     .sums_bytes = gram_bytes,
                                     .push_bytes = gram_bytes,
                                     .unit_push_bytes = gram_bytes,
                                     .assigns_and_sums = true};
    for (size_t side = 0; side < FPS_SIDES; side++)
        add_side(plan, side, &needs);
    for (size_t t = FPS_MF_GRAMS; t < plan->tables.count; t++)
        needs.unit_rows_bytes += fps_cached_table_bytes(&plan->tables.at[t]);
    double busy = fmin(threads, needs.summing_units);
    needs.scratch_bytes = busy * (fps_mf_solver_bytes(params->rank) + gram_bytes) + gram_bytes +
                          fps_blas_bytes(busy, (double)params->rank + 2, sizeof(float));
    needs.output_bytes = needs.assigned_bytes;
    return needs;
}
