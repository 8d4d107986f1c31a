/* Tests backtests of the forecast app: no future value leaks into a forecast, and forecasts are
 * accurate. */
#include "apps/forecast/training.h"
#include "apps/lib/blas.h"
#include "common/store/atomic_file.h"
#include "tests/support/data/series.h"
#include "tests/support/data/tabular.h"

#include <math.h>

enum column {
    TIME,
    ACTUAL,
    BATCH,
    SPEED,
    WEIGHT,
    HYBRID,
};

struct result {
    double batch, speed, hybrid, persistence;
    const char **lines; /* of forecasts.tsv, without its header */
};

static struct result backtest(const char *input, const char *rest)
{
    g_autoptr(GError) error = NULL;
    fps_remove_tree(test_path("out"));
    g_autoptr(app_runner) run = series_backtest(input, rest, &error);
    assert_ok(run != NULL, error);
    const double *metrics = run->driver.metrics;
    return (struct result){metrics[0], metrics[1], metrics[2], metrics[3],
                           series_lines(test_read(test_path("out/forecasts.tsv"))) + 1};
}

static struct result small_backtest(const char *params)
{
    return backtest("", test_format(", 'iterations': 2, 'params': {" SMALL_PARAMS "%s}", params));
}

static double rmse_at_weight(struct result result, double weight)
{
    double squares = 0;
    for (const char **line = result.lines; *line != NULL; line++)
        squares +=
            pow(weight * series_number(*line, SPEED) + (1 - weight) * series_number(*line, BATCH) -
                    series_number(*line, ACTUAL),
                2);
    return sqrt(squares / (double)series_count(result.lines));
}

static const char *forecasts_in(const char *line)
{
    return strchr(strchr(line, '\t') + 1, '\t');
}

/* Each record of the first two windows is changed in turn, and every column of it. */
START_TEST(changing_a_future_value_changes_no_earlier_forecast)
{
    const size_t history = 80, horizon = (size_t)_i * 2 + 1;
    const char *params = test_format(", 'horizon': %zu", horizon);
    const char **lines = series_generate(history + 50, FPS_DRIFT_NONE);
    series_split(lines, history);
    struct result before = small_backtest(params);
    for (size_t changed = 0; changed < 44; changed++) {
        const char **line = &lines[1 + history + changed], *original = *line;
        *line = test_format("%.19s,7,-7,9", original);
        series_split(lines, history);
        *line = original;
        struct result after = small_backtest(params);
        for (size_t i = 0; i < changed + horizon; i++)
            ck_assert_str_eq(forecasts_in(after.lines[i]), forecasts_in(before.lines[i]));
        ck_assert_str_ne(forecasts_in(after.lines[changed + horizon]),
                         forecasts_in(before.lines[changed + horizon]));
    }
}
END_TEST

START_TEST(the_dynamic_weight_is_the_best_over_the_last_window)
{
    series_split(series_generate(300, FPS_DRIFT_ABRUPT), 150);
    struct result result = small_backtest(", 'learning_rate': 0.2");
    size_t blends = 0;
    for (size_t i = 25; i < 150; i++) {
        double correlation = 0, distance = 0;
        for (const char **line = result.lines + i - 20; line < result.lines + i; line++) {
            double apart = series_number(*line, SPEED) - series_number(*line, BATCH);
            correlation += (series_number(*line, ACTUAL) - series_number(*line, BATCH)) * apart;
            distance += apart * apart;
        }
        double weight = CLAMP(correlation / distance, 0, 1);
        blends += weight > 0 && weight < 1;
        ck_assert_double_eq_tol(series_number(result.lines[i], WEIGHT), weight, 1e-3);
        ck_assert_double_eq_tol(series_number(result.lines[i], HYBRID),
                                weight * series_number(result.lines[i], SPEED) +
                                    (1 - weight) * series_number(result.lines[i], BATCH),
                                1e-3);
    }
    ck_assert_uint_gt(blends, 0);
    ck_assert_double_eq_tol(small_backtest(", 'learning_rate': 0.2, 'weighting': 0.3").hybrid,
                            rmse_at_weight(result, 0.3), 1e-6);
    ck_assert_double_eq_tol(result.batch, rmse_at_weight(result, 0), 1e-6);
    ck_assert_double_eq_tol(result.speed, rmse_at_weight(result, 1), 1e-6);
}
END_TEST

START_TEST(the_hybrid_follows_drift_and_matches_the_best_fixed_weight)
{
    static const double weights[] = {0, 0.3, 0.5, 0.7, 1};
    series_split(series_generate(4000, (enum fps_drift)_i), 2000);
    struct result result = backtest("", ", 'params': {'lags': 8}");
    if (_i != FPS_DRIFT_NONE)
        ck_assert_double_le(result.hybrid, 0.75 * result.batch);
    for (size_t w = 0; w < G_N_ELEMENTS(weights); w++)
        ck_assert_double_le(result.hybrid, 1.02 * rmse_at_weight(result, weights[w]));
    ck_assert_double_lt(result.hybrid, 0.7 * result.persistence);
}
END_TEST

static const struct {
    const char *file, *label;
    double persistence, max;
} public_series[] = {
    {"series/ett/ETTh1.csv", "OT", 0.654, 0.654},
    {"series/bike/hour.csv", "cnt", 129.7, 81.7 /* of a linear AR(24) */},
};

START_TEST(the_last_fifth_of_public_data_is_forecast_better_than_by_persistence)
{
    const char **lines = series_lines(test_read(test_data_path(public_series[_i].file)));
    series_split(lines, (series_count(lines) - 1) * 4 / 5);
    struct result result =
        backtest(test_format(", 'columns': {'label': '%s'}", public_series[_i].label), "");
    ck_assert_double_eq_tol(result.persistence / public_series[_i].persistence, 1, 1e-3);
    ck_assert_double_lt(result.hybrid, public_series[_i].max);
}
END_TEST

START_TEST(gaps_and_empty_cells_are_filled_and_never_scored)
{
    const char **lines = series_generate(100, FPS_DRIFT_NONE);
    lines[85] = test_format("%.19s,,,", lines[85]);
    lines[90] = lines[89];
    lines[91] = "";
    series_split(lines, 80);
    struct result result = small_backtest("");
    ck_assert_uint_eq(series_count(result.lines), 18);
    ck_assert_str_eq(series_field(result.lines[4], ACTUAL), "");
    ck_assert_str_eq(series_field(result.lines[9], TIME), test_format("%.19s", lines[92]));
    double squares = 0;
    for (size_t i = 0; i < 18; i++)
        if (i != 4)
            squares += pow(
                series_number(result.lines[i], HYBRID) - series_number(result.lines[i], ACTUAL), 2);
    ck_assert_double_eq_tol(result.hybrid, sqrt(squares / 17), 1e-6);
}
END_TEST

START_TEST(empty_labels_are_counted)
{
    const char **lines = series_generate(100, FPS_DRIFT_NONE);
    for (size_t i = 40; i < 43; i++)
        lines[i] = test_format("%.19s,,,", lines[i]);
    series_split(lines, 80);
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run =
        series_backtest("", ", 'iterations': 1, 'params': {" SMALL_PARAMS "}", &error);
    assert_ok(run != NULL, error);
    assert_contains(show_notes(run), "input: the label is empty in 3 records");
}
END_TEST

START_TEST(a_constant_series_with_an_outlier_gives_sound_forecasts)
{
    const char **lines = series_generate(200, FPS_DRIFT_NONE);
    for (size_t i = 1; i <= 200; i++)
        lines[i] = test_format("%.19s,1,1,%s", lines[i], i == 110 ? "1e90" : "5");
    series_split(lines, 100);
    struct result result = small_backtest("");
    ck_assert_double_eq(series_number(result.lines[0], HYBRID), 5);
    ck_assert_double_eq_tol(series_number(result.lines[99], HYBRID), 5, 0.5);
}
END_TEST

/* The forecast of random weights after a row whose second column is `deviations` from its mean. */
static double forecast_after(double deviations)
{
    struct fps_scaling scaling = {
        .columns = 2, .calendar.step = 1, .step_scale = 1, .horizon_scale = 1, .scales = {1, 2}};
    fps_scaling_shape(&scaling, &(struct fps_forecast_params){1, 1, .hidden = 8});
    fps_aligned float *weights = fps_aligned_floats(fps_lstm_weights(scaling.net));
    struct fps_random random = fps_random_stream(1, 0, 0);
    for (size_t i = 0; i < fps_lstm_weights(scaling.net); i++)
        weights[i] = (float)(0.2 * fps_random_real(&random) - 0.1);
    g_auto(fps_sample_buffer) buffer = {.rows.scaling = &scaling};
    fps_sample_buffer_add(&buffer, (double[]){1, 0, 0});
    fps_sample_buffer_add(&buffer, (double[]){2, 0, 2 * deviations});
    fps_forecast_both(buffer.rows, weights, weights);
    return fps_samples_at(buffer.rows, 1)->batch;
}

START_TEST(an_input_counts_for_at_most_twelve_standard_deviations)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        ck_assert_double_ne(forecast_after(sign * 11.5), forecast_after(sign * 12));
        ck_assert_double_eq(forecast_after(sign * 12.5), forecast_after(sign * 12));
        ck_assert_double_eq(forecast_after(sign * 1e90), forecast_after(sign * 12));
    }
}
END_TEST

static const char *const refusals[][3] = {
    {"", ", 'params': {'lags': 80}", "needs more than params.lags and params.horizon"},
    {"", ", 'params': {'weighting': 1.5}", "\"dynamic\", or a number from 0 to 1"},
    {"", ", 'params': {'window': 100000}", "lower one of the three"},
    {"", ", 'init': 'earlier'", "init"},
    {", 'columns': {'label': 'price'}", "", "no column is named \"price\" (input.columns.label)"},
    {", 'columns': {'categorical': ['load']}", "", "input.columns.categorical: does not apply"},
};

START_TEST(a_job_that_makes_no_sense_is_refused)
{
    g_autoptr(GError) error = NULL;
    series_split(series_generate(100, FPS_DRIFT_NONE), 80);
    ck_assert_ptr_null(series_backtest(refusals[_i][0], refusals[_i][1], &error));
    assert_error(error, FPS_INVALID, refusals[_i][2]);
}
END_TEST

START_TEST(a_test_that_does_not_follow_the_input_is_refused)
{
    g_autoptr(GError) error = NULL;
    const char **lines = series_generate(100, FPS_DRIFT_NONE);
    series_split(lines, 80);
    test_write("test.csv", series_join(lines, 0, 50));
    ck_assert_ptr_null(series_backtest("", "", &error));
    assert_error(error, FPS_INVALID, "none of its records is later than the input's last");
}
END_TEST

Suite *test_suite(void)
{
    fps_blas_keep_single_threaded();
    Suite *suite = suite_create("forecast");
    TCase *tcase = test_case(suite, "backtests");
    tcase_add_loop_test(tcase, changing_a_future_value_changes_no_earlier_forecast, 0, 2);
    tcase_add_test(tcase, the_dynamic_weight_is_the_best_over_the_last_window);
    tcase_add_test(tcase, gaps_and_empty_cells_are_filled_and_never_scored);
    tcase_add_test(tcase, empty_labels_are_counted);
    tcase_add_test(tcase, a_constant_series_with_an_outlier_gives_sound_forecasts);
    tcase_add_test(tcase, an_input_counts_for_at_most_twelve_standard_deviations);
    tcase_add_loop_test(tcase, a_job_that_makes_no_sense_is_refused, 0, G_N_ELEMENTS(refusals));
    tcase_add_test(tcase, a_test_that_does_not_follow_the_input_is_refused);
    tcase = test_case(suite, "accuracy");
    tcase_add_loop_test(tcase, the_hybrid_follows_drift_and_matches_the_best_fixed_weight,
                        FPS_DRIFT_NONE, FPS_DRIFT_ABRUPT + 1);
    test_add_loop_unless(test_lacks_data(), tcase,
                         the_last_fifth_of_public_data_is_forecast_better_than_by_persistence, 0,
                         G_N_ELEMENTS(public_series));
    return suite;
}
