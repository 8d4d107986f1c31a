/* The forecast app's hook `write`: the model's files, and the backtest's forecasts.tsv. */
#include "apps/forecast/model.h"
#include "apps/lib/tsv.h"
#include "common/base/text.h"

struct backtest {
    const fps_series_format *format;
    struct fps_samples rows;
    const char *predictions; /* at any alignment */
};

static void format_lines(const void *context, size_t first, size_t end, GString *text)
{
    const struct backtest *test = context;
    for (size_t r = first; r < end; r++) {
        struct fps_prediction prediction;
        memcpy(&prediction, test->predictions + r * sizeof prediction, sizeof prediction);
        if (fps_sample_row_is(fps_samples_at(test->rows, r), FPS_SAMPLE_ARRIVED))
            fps_forecast_append_line(text, test->format, fps_samples_at(test->rows, r), prediction);
    }
}

static bool load_forecaster(const struct fps_model *finished, fps_forecaster *model, GError **error)
{
    GBytes *format =
        fps_plan_builder_artifact(finished->builder, FPS_SERIES_FORMAT_ARTIFACT, error);
    g_autoptr(GBytes) unit =
        format != NULL ? fps_plan_builder_unit(finished->builder, 0, error) : NULL;
    if (unit == NULL)
        return false;
    g_autoptr(json_t) json =
        json_loadb(g_bytes_get_data(format, NULL), g_bytes_get_size(format), 0, NULL);
    const struct fps_plan *plan = &finished->builder->plan;
    bool is_tested = fps_plan_metadata(plan, FPS_META_TEST_ROWS) > 0;
    model->batch = g_bytes_ref(finished->tables[FPS_BATCH_TABLE]);
    model->speed = g_bytes_ref(finished->tables[is_tested ? FPS_SPEED_TABLE : FPS_BATCH_TABLE]);
    model->recent.rows.scaling = &model->scaling;
    if (!fps_scaling_of(finished->job, plan, &model->scaling) ||
        !fps_series_format_read(&model->format, json, model->scaling.columns))
        return fps_fail(error, FPS_FAILED, "the job's plan is damaged");
    fps_sample_buffer_append(&model->recent, fps_samples_in(&model->scaling, unit));
    return true;
}

bool fps_forecast_write(const struct fps_model *finished, const char *folder, GString *headline,
                        GError **error)
{
    g_auto(fps_forecaster) model = {0};
    if (!load_forecaster(finished, &model, error))
        return false;
    size_t tested = (size_t)fps_plan_metadata(&finished->builder->plan, FPS_META_TEST_ROWS);
    struct backtest test = {&model.format, fps_samples_last(model.recent.rows, tested), NULL};
    if (tested > 0)
        test.predictions = g_bytes_get_data(finished->tables[FPS_FORECASTS_TABLE], NULL);
    g_autofree char *label = fps_series_column_name(model.format.values.at);
    g_string_append_printf(headline, "forecasts %s from %zu steps of %zu column%s; %s\n", label,
                           model.scaling.net.steps, model.scaling.columns,
                           fps_plural(model.scaling.columns),
                           tested > 0 ? "the backtest is in " FPS_FORECASTS_FILE
                                      : "with test.path, it would be backtested");
    return fps_forecaster_save(&model, finished->job->params, folder, error) &&
           fps_tsv_write(
               folder, FPS_FORECASTS_FILE, FPS_FORECASTS_HEADER,
               &(struct fps_tsv_lines){test.rows.count, format_lines, &test, finished->threads},
               error);
}
