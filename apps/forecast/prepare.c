/* The forecast app's hook `prepare`. Unit 0 has the last rows of the history, and then those of the
 * test. The other units get blocks of the history round-robin, so that each has all seasons. */
#include "apps/forecast/model.h"
#include "common/base/text.h"

#include <math.h>

enum {
    BLOCK_ROWS = 256,
    UNIT_ROWS = 4096, /* the minimum, since averaging many short passes learns slowly */
    MAX_UNITS = 64,
};

static double *reading_at(GArray *readings, size_t index)
{
    return (double *)(readings->data + index * g_array_get_element_size(readings));
}

static void measure_time(GArray *readings, const fps_series_format *format,
                         struct fps_scaling *scaling)
{
    g_autofree double *times = g_new(double, readings->len);
    for (size_t r = 0; r < readings->len; r++)
        times[r] = *reading_at(readings, r);
    const struct fps_calendar *calendar = &scaling->calendar;
    size_t count = fps_calendar_fit(&scaling->calendar, times, readings->len,
                                    format->time_kind == FPS_TIME_DATE);
    scaling->keeps_time =
        format->time_kind == FPS_TIME_NONE || 3 * count >= 2 * ((size_t)readings->len - 1);
    double days = (*reading_at(readings, readings->len - 1) - *reading_at(readings, 0)) / 86400;
    /* A cycle that the history has not seen a few times would only mislead. */
    if (calendar->is_dated && scaling->keeps_time && days >= 28)
        scaling->cycles = calendar->step < 86400 ? 2 : calendar->step < 4 * 86400;
}

static double positive(double scale)
{
    return scale > 0 ? scale : 1;
}

/* False if the label has no value. */
static bool measure_columns(GArray *readings, struct fps_scaling *scaling)
{
    for (size_t c = 0; c < scaling->columns; c++) {
        double count = 0, mean = 0, squares = 0;
        for (size_t r = 0; r < readings->len; r++) {
            double value = reading_at(readings, r)[1 + c], before = mean;
            if (isnan(value))
                continue;
            mean += (value - before) / ++count;
            squares += (value - before) * (value - mean);
        }
        if (count == 0 && c == 0)
            return false;
        scaling->means[c] = mean;
        scaling->scales[c] = positive(sqrt(squares / count));
    }
    return true;
}

static double rms_change(struct fps_samples rows, size_t distance)
{
    double squares = 0;
    for (size_t r = distance; r < rows.count; r++)
        squares +=
            pow(*fps_samples_at(rows, r)->values - *fps_samples_at(rows, r - distance)->values, 2);
    return positive(sqrt(squares / (double)(rows.count - distance)));
}

static void add_readings(fps_forecaster *model, GArray *readings, const char *key,
                         struct fps_plan *plan)
{
    const fps_sample_buffer *buffer = &model->recent;
    size_t before = buffer->rows.count, dropped = 0, empty = 0;
    for (size_t r = 0; r < readings->len; r++) {
        dropped += fps_forecaster_add(model, reading_at(readings, r)) != FPS_ON_TIME;
        empty += isnan(reading_at(readings, r)[1]) != 0;
    }
    size_t filled = buffer->rows.count - before - (readings->len - dropped);
    plan->records_read -= dropped;
    plan->records_skipped += dropped;
    if (dropped > 0)
        fps_plan_add_decision(plan, "%s: left out %zu record%s whose time had been reached already",
                              key, dropped, fps_plural(dropped));
    if (empty > 0)
        fps_plan_add_decision(plan, "%s: the label is empty in %zu record%s", key, empty,
                              fps_plural(empty));
    if (filled > 0)
        fps_plan_add_note(plan, "%s: filled %zu missing step%s with the values before", key, filled,
                          fps_plural(filled));
}

/* The user should know of a long gap, which may be just a mistyped year. */
static void note_longest_gap(GArray *readings, const fps_forecaster *model, struct fps_plan *plan)
{
    double start = 0, end = 0;
    for (size_t r = 1; r < readings->len; r++) {
        if (*reading_at(readings, r) - *reading_at(readings, r - 1) > end - start) {
            start = *reading_at(readings, r - 1);
            end = *reading_at(readings, r);
        }
    }
    if (end - start > (double)(fps_lead_rows(&model->scaling) + 1) * model->scaling.calendar.step &&
        fps_calendar_missing(&model->scaling.calendar, start, end, 1) > 0)
        fps_plan_add_note(plan, "input: its longest gap is from %s to %s",
                          fps_series_format_time(&model->format, start).text,
                          fps_series_format_time(&model->format, end).text);
}

static bool read_history(const fps_job *job, const struct fps_data *data, fps_forecaster *model,
                         struct fps_plan *plan, GError **error)
{
    const struct fps_forecast_params *params = job->params;
    struct fps_scaling *scaling = &model->scaling;
    if (params->dates != FPS_DATES_AUTO &&
        !fps_input_refuse(&job->input, FPS_WORDS("dates"), "params.dates is set", error))
        return false;
    model->format.date_order = params->dates != FPS_DATES_AUTO ? params->dates : job->input.dates;
    g_autoptr(GArray) readings = fps_series_read(data->input, &model->format, plan, error);
    if (readings == NULL)
        return false;
    scaling->columns = model->format.values.count;
    measure_time(readings, &model->format, scaling);
    fps_scaling_shape(scaling, params);
    g_autofree char *label = fps_series_column_name(model->format.values.at);
    if (!measure_columns(readings, scaling))
        return fps_fail(error, FPS_INVALID,
                        "the column to forecast, %s, has no value at all; set input.columns.label",
                        label);
    g_autofree char *step = fps_calendar_describe(&scaling->calendar);
    if (!scaling->keeps_time)
        fps_plan_add_decision(plan,
                              "many records share a time, so each is one step, whatever its time");
    else if (model->format.time_kind != FPS_TIME_NONE)
        fps_plan_add_decision(plan, "a step is %s", step);
    add_readings(model, readings, "input", plan);
    note_longest_gap(readings, model, plan);
    if (model->recent.rows.count <= fps_lead_rows(scaling))
        return fps_fail(error, FPS_INVALID,
                        "the input has %zu steps, and needs more than params.lags and "
                        "params.horizon together",
                        model->recent.rows.count);
    scaling->step_scale = rms_change(model->recent.rows, 1);
    scaling->horizon_scale = rms_change(model->recent.rows, scaling->horizon);
    return true;
}

static bool read_test(const struct fps_data *data, fps_forecaster *model, struct fps_plan *plan,
                      GError **error)
{
    struct fps_plan test_plan = {0};
    size_t before = model->recent.rows.count;
    g_autoptr(GArray) readings = fps_series_read(data->test, &model->format, &test_plan, error);
    plan->records_read += test_plan.records_read;
    plan->records_skipped += test_plan.records_skipped;
    fps_plan_clear(&test_plan);
    if (readings == NULL)
        return fps_fail_within(error, "test: ");
    add_readings(model, readings, "test", plan);
    return model->recent.rows.count > before ||
           fps_fail(error, FPS_INVALID, "test: none of its records is later than the input's last");
}

static bool set_unit(fps_plan_builder *builder, size_t index, struct fps_samples rows,
                     GError **error)
{
    double moments[FPS_MOMENTS] = {0};
    fps_moments_add(moments, (double)rows.count);
    g_autoptr(GBytes) blob = g_bytes_new(rows.cells, fps_samples_bytes(rows));
    return fps_plan_builder_set_unit(builder, index, index == 0, moments, blob, error);
}

/* Each block starts with the rows that lead up to its first target. Those are inputs only, not
 * targets. */
static bool partition_history(struct fps_samples history, size_t units, fps_plan_builder *builder,
                              GError **error)
{
    size_t lead = fps_lead_rows(history.scaling), block = MAX(BLOCK_ROWS, 4 * lead);
    block = MIN(block, (history.count - lead + units - 1) / units);
    for (size_t u = 0; u < units; u++) {
        g_auto(fps_sample_buffer) share = {.rows.scaling = history.scaling};
        for (size_t first = lead + u * block; first < history.count; first += units * block) {
            size_t start = share.rows.count;
            fps_sample_buffer_append(
                &share,
                fps_samples_between(history, first - lead, MIN(first + block, history.count)));
            for (size_t r = start; r < start + lead; r++)
                fps_samples_at(share.rows, r)->flags =
                    fps_sample_row_is(fps_samples_at(share.rows, r), FPS_SAMPLE_ARRIVED);
        }
        if (!set_unit(builder, 1 + u, share.rows, error))
            return false;
    }
    return true;
}

bool fps_forecast_prepare(const fps_job *job, const struct fps_data *data,
                          fps_plan_builder *builder, GError **error)
{
    g_auto(fps_forecaster) model = {.recent.rows.scaling = &model.scaling};
    if (!read_history(job, data, &model, &builder->plan, error))
        return false;
    size_t history = model.recent.rows.count;
    if (data->test != NULL && !read_test(data, &model, &builder->plan, error))
        return false;
    struct fps_samples rows = model.recent.rows;
    size_t units = job->units > 0 ? job->units : CLAMP(history / UNIT_ROWS, 1, MAX_UNITS);
    units = MIN(MIN(units, FPS_MAX_UNITS - 1), history - fps_lead_rows(&model.scaling));
    fps_scaling_to_plan(&model.scaling, &builder->plan);
    fps_plan_set_metadata(&builder->plan, "input steps", (double)history);
    fps_plan_set_metadata(&builder->plan, FPS_META_TEST_ROWS, (double)(rows.count - history));
    fps_plan_builder_reserve_units(builder, 1 + units);
    g_autoptr(GBytes) format = fps_series_format_to_bytes(&model.format);
    return fps_plan_builder_add_artifact(builder, FPS_SERIES_FORMAT_ARTIFACT, format, error) &&
           set_unit(builder, 0,
                    fps_samples_last(rows, rows.count - history + fps_recent_rows(job->params)),
                    error) &&
           partition_history(fps_samples_between(rows, 0, history), units, builder, error);
}
