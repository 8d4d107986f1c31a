/* The forecast app's settings, plan and rounds. */
#include "apps/forecast/forecast.h"

#include "apps/forecast/model.h"
#include "apps/forecast/training.h"
#include "apps/forecast/update.h"

#include <math.h>

typedef struct fps_forecast_params params_t;

enum {
    /* So that a model is one shard, and a stream's batch of rows fits in one message. */
    MAX_HIDDEN = 256,
    MAX_STREAM_BATCH_BYTES = 8 << 20,
};

static bool parse_weighting(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                            G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                            GError **error)
{
    struct fps_weighting *weighting = field;
    *weighting = (struct fps_weighting){json_is_number(value), json_number_value(value)};
    return (weighting->is_fixed ? weighting->weight >= 0 && weighting->weight <= 1
                                : g_strcmp0(json_string_value(value), "dynamic") == 0) ||
           fps_setting_expected("\"dynamic\", or a number from 0 to 1", value, error);
}

static json_t *dump_weighting(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_weighting *weighting = field;
    return weighting->is_fixed ? json_real(weighting->weight) : json_string("dynamic");
}

static const struct fps_setting_type fps_type_weighting = {
    parse_weighting, dump_weighting, NULL,
    "{\"anyOf\": [{\"const\": \"dynamic\"}, {\"type\": \"number\", \"minimum\": 0, \"maximum\": "
    "1}]}"};

static const struct fps_setting settings[] = {
    FPS_COUNT(params_t, lags, 24, 1, 2000, "how many steps a forecast looks back on"),
    FPS_COUNT(params_t, horizon, 1, 1, 2000, "how many steps ahead it is for"),
    FPS_COUNT(params_t, window, 100, 2, 1e5, "the speed model is retrained after so many steps"),
    FPS_SETTING(params_t, weighting, weighting, .default_json = "\"dynamic\"",
                .help = "the speed model's share in the hybrid; dynamic goes by the last window"),
    FPS_SETTING(params_t, placement, option, .default_json = "\"hybrid\"",
                .choices = FPS_WORDS("hybrid", "edge", "cloud"),
                .help =
                    "where a stream forecasts and trains; hybrid is at the edge and in the cloud"),
    FPS_COUNT(params_t, hidden, 32, 1, MAX_HIDDEN,
              "the cells of the LSTM, rounded up to a multiple of 8"),
    FPS_COUNT(params_t, windows, 4, 1, 1000, "how many recent windows the speed model learns from"),
    FPS_COUNT(params_t, steps, 60, 1, 1e6, "of Adam, each time that it is retrained"),
    FPS_COUNT(params_t, backlog, 16, 0, 1000,
              "further windows that a stream keeps for a trainer that is behind"),
    FPS_REAL(params_t, learning_rate, 0.01, 1e-9, 1,
             "Adam's first rate; half of it for the speed model"),
    FPS_SETTING(params_t, dates, option, .default_json = "\"auto\"",
                .choices = FPS_DATE_ORDER_WORDS, .help = "how to read a date such as 01/02/2026"),
    {0},
};

static bool refuse_holdout(fps_job *job, GError **error)
{
    return job->test.holdout_every == 0 ||
           fps_fail(
               error, FPS_INVALID,
               "test.holdout_every: does not apply, because a backtest replays what came after "
               "the input; give that as test.path");
}

/* The plan */

static size_t list_tables(const params_t *params, const struct fps_scaling *scaling, double tested,
                          struct fps_table *tables)
{
    tables[FPS_BATCH_TABLE] = (struct fps_table){
        (char *)"batch", FPS_F32, fps_lstm_weights(scaling->net), 1, .in_model = true};
    tables[FPS_SPEED_TABLE] = tables[FPS_BATCH_TABLE];
    tables[FPS_SPEED_TABLE].name = (char *)"speed";
    if (tested == 0)
        return FPS_CARRY_TABLE;
    tables[FPS_CARRY_TABLE] =
        (struct fps_table){(char *)"carry", FPS_F64, fps_carried_rows(params), .width = 2};
    tables[FPS_FORECASTS_TABLE] =
        (struct fps_table){(char *)"forecasts", FPS_F64, (uint64_t)tested,
                           sizeof(struct fps_prediction) / sizeof(double), .in_model = true};
    return FPS_FORECASTS_TABLE + 1;
}

static bool add_tables(const params_t *params, const struct fps_scaling *scaling, GBytes *batch,
                       fps_plan_builder *builder, GError **error)
{
    struct fps_table tables[FPS_FORECASTS_TABLE + 1];
    size_t count =
        list_tables(params, scaling, fps_plan_metadata(&builder->plan, FPS_META_TEST_ROWS), tables);
    for (size_t t = 0; t < count; t++)
        if (!fps_plan_builder_add_table(builder, tables[t].name, tables[t], error))
            return false;
    return fps_plan_builder_fill_table(builder, FPS_BATCH_TABLE, batch, error);
}

static bool start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                  fps_plan_builder *builder, GError **error)
{
    struct fps_scaling scaling;
    if (!fps_scaling_of(job, &builder->plan, &scaling))
        return fps_fail(error, FPS_INVALID, "the input's values are too far apart to be scaled");
    if (fps_backlog_rows(job->params) * fps_sample_row_width(&scaling) * sizeof(double) >
        MAX_STREAM_BATCH_BYTES)
        return fps_fail(error, FPS_INVALID,
                        "params.window: with params.windows and params.backlog, its rows take over "
                        "%d MiB; lower one of the three",
                        MAX_STREAM_BATCH_BYTES >> 20);
    if (!job->keep_input) /* the output has the recent and the tested rows, which are this unit */
        *fps_list_add(builder->plan.artifacts) = (struct fps_artifact){
            g_strdup(FPS_EXTRACT_PREFIX "recent"), builder->plan.units.at[0].digest};
    size_t count = fps_lstm_weights(scaling.net);
    g_autoptr(GBytes) first = g_bytes_new_take(g_new(float, count), count * sizeof(float));
    struct fps_random random = fps_random_stream(job->seed, 0, UINT64_MAX);
    fps_lstm_init_weights(scaling.net, &random, (float *)g_bytes_get_data(first, NULL));
    return add_tables(job->params, &scaling, first, builder, error);
}

bool fps_forecast_plan_stream(const params_t *params, const struct fps_scaling *scaling,
                              GBytes *batch, GBytes *speed, fps_plan_builder *builder,
                              GError **error)
{
    g_autoptr(GBytes) nothing = g_bytes_new_take(g_new0(double, 1), sizeof(double));
    fps_scaling_to_plan(scaling, &builder->plan);
    builder->plan.is_streaming = true;
    fps_plan_builder_reserve_units(builder, 1);
    return fps_plan_builder_set_unit(builder, 0, FPS_GROUP_RECENT, (double[]){1, 1, 1, 1}, nothing,
                                     error) &&
           add_tables(params, scaling, batch, builder, error) &&
           fps_plan_builder_fill_table(builder, FPS_SPEED_TABLE, speed, error);
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    struct fps_scaling scaling;
    struct fps_table tables[FPS_FORECASTS_TABLE + 1];
    double tested = fps_plan_metadata(plan, FPS_META_TEST_ROWS);
    bool ok = fps_scaling_of(job, plan, &scaling) && tested >= 0 && tested <= UINT32_MAX &&
              tested == floor(tested) && (plan->units.count == 1) == plan->is_streaming &&
              plan->tables.count == list_tables(job->params, &scaling, tested, tables);
    for (size_t t = 0; ok && t < plan->tables.count; t++)
        ok = fps_table_same_shape(&plan->tables.at[t], &tables[t]) &&
             plan->tables.at[t].in_model == tables[t].in_model;
    FPS_EACH (unit, plan->units)
        ok &= !unit->at_site &&
              unit->group == (unit == plan->units.at ? FPS_GROUP_RECENT : FPS_GROUP_HISTORY);
    return ok || fps_fail(error, FPS_INVALID, "the plan does not fit a job of forecast");
}

/* Any doubles are safe as rows, and `update` checks how many there are. */
static bool check_unit(G_GNUC_UNUSED const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                       G_GNUC_UNUSED const void *input, size_t input_bytes, GError **error)
{
    return input_bytes % sizeof(double) == 0 || fps_fail(error, FPS_INVALID, "the unit is damaged");
}

/* A stream's batch is held as it came and again aligned, and a backtest copies some of its rows. */
static struct fps_memory_needs memory(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads)
{
    struct fps_scaling scaling;
    fps_scaling_of(job, plan, &scaling);
    struct fps_unit_sizes history = fps_unit_sizes_of(plan, FPS_GROUP_HISTORY);
    double row_bytes = (double)fps_sample_row_width(&scaling) * sizeof(double);
    double batch_bytes = (double)fps_backlog_rows(job->params) * row_bytes;
    double busy = fmax(fmin(threads, history.units), 1), all_bytes = fps_cached_tables_bytes(plan);
    double sums_bytes = (double)fps_lstm_weights(scaling.net) * sizeof(int64_t);
    double rows = fmax(history.input_bytes, batch_bytes) / row_bytes;
    return (struct fps_memory_needs){
        .scratch_bytes =
            busy * (fps_forecast_training_bytes(scaling.net, rows) + 1.5 * sums_bytes) +
            fps_blas_bytes(busy, 4 * (double)scaling.net.cells, sizeof(float)) + 3 * batch_bytes,
        .rows_bytes = all_bytes,
        .output_bytes = fmax(sums_bytes, all_bytes),
        .assigned_bytes = all_bytes + (plan->is_streaming ? 3 * batch_bytes : 0),
        .sums_bytes = sums_bytes,
        .push_bytes = sums_bytes,
        .unit_push_bytes = sums_bytes,
        .summing_units = history.units,
    };
}

/* The rounds */

static void set_pass_step(const fps_job *job, struct fps_driver *driver)
{
    double done = (double)driver->iterations / (double)job->iterations;
    driver->rounds_left = (double)(job->iterations - driver->iterations);
    driver->step = (struct fps_step){FPS_KIND_PASS,
                                     FPS_GROUP_HISTORY,
                                     {((const params_t *)job->params)->learning_rate * (1 - done)},
                                     .tables = {[FPS_BATCH_TABLE] = {true, FPS_ADD, 32}}};
}

static void set_window_step(const fps_job *job, double windows, struct fps_driver *driver)
{
    double window = (double)(driver->rounds - job->iterations);
    driver->rounds_left = windows - window;
    driver->step = (struct fps_step){
        FPS_KIND_WINDOW,
        FPS_GROUP_RECENT,
        {window},
        .tables = {
            {.read = true}, {true, FPS_ASSIGN, 0}, {true, FPS_ASSIGN, 0}, {false, FPS_ASSIGN, 0}}};
}

static bool next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, G_GNUC_UNUSED GError **error)
{
    if (plan->is_streaming) {
        driver->rounds_left = 1;
        driver->step = (struct fps_step){FPS_KIND_STREAM, FPS_GROUP_RECENT, .takes_batch = true,
                                         .tables = {[FPS_SPEED_TABLE] = {true, FPS_ASSIGN, 0}}};
        return true;
    }
    double *sums = driver->scalars;
    for (size_t i = 0; totals != NULL && i < job->app->totals; i++)
        sums[i] += totals[i];
    fps_forecast_errors_rmse(
        &(struct fps_forecast_errors){sums[0], sums[1], sums[2], sums[3], sums[4]},
        driver->metrics);
    double windows = ceil(fps_plan_metadata(plan, FPS_META_TEST_ROWS) /
                          (double)((const params_t *)job->params)->window);
    driver->iterations = MIN(driver->rounds, job->iterations);
    if (driver->rounds < job->iterations)
        set_pass_step(job, driver);
    else if ((double)(driver->rounds - job->iterations) < windows)
        set_window_step(job, windows, driver);
    else
        driver->stop_reason = "iterations";
    return true;
}

const struct fps_app fps_forecast_app = {
    .name = "forecast",
    .summary = "forecasts a drifting series",
    .formats = FPS_WORDS("csv", "jsonl"),
    .metrics = FPS_WORDS("batch_rmse", "speed_rmse", "hybrid_rmse", "persistence_rmse"),
    .default_iterations = 20,
    .layout = 2,
    .totals = sizeof(struct fps_forecast_errors) / sizeof(double),
    .takes_test = true,
    .settings = settings,
    .params_bytes = sizeof(params_t),
    .preparation_params = FPS_WORDS("lags", "horizon", "window", "windows", "dates"),
    .apply_defaults = refuse_holdout,
    .prepare = fps_forecast_prepare,
    .start = start,
    .check_plan = check_plan,
    .check_unit = check_unit,
    .next_round = next_round,
    .memory = memory,
    .open = fps_forecast_open,
    .close = g_free,
    .update = fps_forecast_update,
    .answer = fps_forecast_answer,
    .write = fps_forecast_write,
};
