/* The app `mf`: matrix factorization by alternating least squares (ALS), for explicit and implicit
 * feedback.
 *
 * A rating is predicted as mean + b_user + b_item + p_user · q_item. Each iteration has a round
 * that solves every user's row from the items' table, and one that solves the items' rows from the
 * users' and measures the errors. */
#include "apps/mf/saved.h"
#include "apps/mf/unit.h"

enum {
    METRIC_TRAIN_RMSE,
    METRIC_TEST_RMSE,
};

enum {
    GRAM_FRACTION_BITS = 24
};

static const struct fps_setting settings[] = {
    FPS_COUNT(struct fps_mf_params, rank, 32, 1, FPS_MF_MAX_RANK, "factors of each user and item"),
    FPS_REAL(struct fps_mf_params, l2, 9, 0, 1e12,
             "penalty on the squared factors of each user and item"),
    FPS_REAL(struct fps_mf_params, l2_per_rating, 0.015, 0, 1e12,
             "added to l2 for each rating of that user or item"),
    FPS_REAL(struct fps_mf_params, l2_bias, 2, 0, 1e12, "penalty on each squared bias"),
    FPS_FLAG(struct fps_mf_params, implicit, false,
             "records are clicks, plays or purchases, and a missing pair is weak evidence against"),
    FPS_SETTING(struct fps_mf_params, alpha, real, .min = 1e-9, .max = 1e9,
                .help = "with implicit, a pair weighs 1 + alpha times its value; 1 if unset"),
    FPS_REAL(struct fps_mf_params, tolerance, 0, 0, 1,
             "stop once an iteration changes train_rmse by less than this fraction"),
    {0},
};

static bool has_shape(const struct fps_table *table, struct fps_table shape)
{
    return table->type == shape.type && table->rows == shape.rows && table->width == shape.width &&
           table->in_model == shape.in_model;
}

static bool has_tables(const struct fps_mf_params *params, const struct fps_plan *plan)
{
    bool fits = plan->tables.count == (params->implicit ? FPS_MF_GRAMS + FPS_SIDES : FPS_SIDES);
    for (size_t side = 0; fits && side < FPS_SIDES; side++) {
        const struct fps_table *table = &plan->tables.at[side];
        fits = table->rows >= 2 && table->rows <= UINT32_MAX &&
               has_shape(table, fps_mf_side_shape(params, table->rows - 1)) &&
               (!params->implicit ||
                has_shape(&plan->tables.at[FPS_MF_GRAMS + side], fps_mf_gram_shape(params)));
    }
    return fits;
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    size_t units[FPS_SIDES + 1] = {0};
    FPS_EACH (unit, plan->units)
        units[MIN(unit->group, FPS_SIDES)]++;
    return (has_tables(job->params, plan) && units[FPS_USERS] > 0 && units[FPS_ITEMS] > 0 &&
            units[FPS_SIDES] == 0) ||
           fps_fail(error, FPS_INVALID, "the plan is not that of this mf job");
}

static bool check_unit(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                       const void *input, size_t input_bytes, GError **error)
{
    return fps_mf_unit_check(input, input_bytes, plan, error);
}

static bool reads(const struct fps_update *update, size_t table, struct fps_read_set read_set)
{
    struct fps_mf_unit unit = fps_mf_unit_view(update->input);
    for (size_t i = 0; table == 1 - unit.shape.side && i < unit.shape.entries; i++)
        fps_read_set_add(read_set, unit.entries[i].other);
    return table < FPS_SIDES;
}

static struct fps_step step_of(const struct fps_mf_params *params, size_t side)
{
    struct fps_step step = {.kind = side, .group = side};
    step.tables[side].combine = FPS_ASSIGN;
    step.tables[1 - side].read = true;
    if (params->implicit) {
        step.tables[FPS_MF_GRAMS + side].combine = FPS_REPLACE;
        step.tables[FPS_MF_GRAMS + side].fraction_bits = GRAM_FRACTION_BITS;
        step.tables[FPS_MF_GRAMS + 1 - side].read = true;
    }
    return step;
}

static bool end_iteration(const struct fps_mf_params *params, const double *totals,
                          struct fps_driver *driver, GError **error)
{
    if (!isfinite(totals[FPS_MF_TRAIN_SQUARES] + totals[FPS_MF_TEST_SQUARES]))
        return fps_fail(error, FPS_FAILED,
                        "the predictions are no longer finite numbers; raise params.l2");
    double previous = driver->metrics[METRIC_TRAIN_RMSE];
    double rmse = sqrt(totals[FPS_MF_TRAIN_SQUARES] / totals[FPS_MF_TRAIN_COUNT]);
    driver->iterations++;
    driver->metrics[METRIC_TRAIN_RMSE] = rmse;
    if (totals[FPS_MF_TEST_COUNT] > 0)
        driver->metrics[METRIC_TEST_RMSE] =
            sqrt(totals[FPS_MF_TEST_SQUARES] / totals[FPS_MF_TEST_COUNT]);
    if (fabs(previous - rmse) < params->tolerance * previous)
        driver->stop_reason = "converged";
    return true;
}

static bool next_round(const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                       const double *totals, struct fps_driver *driver, GError **error)
{
    size_t side = totals != NULL ? 1 - driver->step.group : FPS_USERS;
    if (totals != NULL && side == FPS_USERS && !end_iteration(job->params, totals, driver, error))
        return false;
    if (driver->stop_reason == NULL && driver->iterations >= job->iterations)
        driver->stop_reason = "iterations";
    driver->rounds_left = (double)(job->iterations - driver->iterations);
    driver->step = step_of(job->params, side);
    return true;
}

static bool tests_convergence(const fps_job *job)
{
    return ((const struct fps_mf_params *)job->params)->tolerance > 0;
}

const struct fps_app fps_mf_app = {
    .name = "mf",
    .summary = "predicts ratings and recommends items",
    .formats = (const char *const[]){"ratings", "mtx", "jsonl", NULL},
    .metrics = (const char *const[]){"train_rmse", "test_rmse", NULL},
    .default_iterations = 10,
    .layout = 1,
    .totals = FPS_MF_TOTALS,
    .init_files = (const char *const[]){FPS_MF_MODEL_FILE, "items.tsv", NULL},
    .takes_test = true,
    .takes_top = true,
    .settings = settings,
    .params_bytes = sizeof(struct fps_mf_params),
    .preparation_params = (const char *const[]){"implicit", NULL},
    .prepare = fps_mf_prepare,
    .start = fps_mf_start,
    .check_plan = check_plan,
    .check_unit = check_unit,
    .next_round = next_round,
    .tests_convergence = tests_convergence,
    .memory = fps_mf_memory,
    .open = fps_mf_open,
    .close = g_free,
    .reads = reads,
    .update = fps_mf_update,
    .write = fps_mf_write,
    .predict = fps_mf_predict,
};
