/* Saves and loads a trained forecaster: in a plan's metadata and artifacts, and in an output
 * folder. */
#pragma once

#include "apps/forecast/training.h"

#define FPS_SERIES_FORMAT_ARTIFACT "form"
#define FPS_FORECASTS_FILE "forecasts.tsv"
#define FPS_FORECASTS_HEADER "time\tactual\tbatch\tspeed\tweight\thybrid"

/* A key of the plan's metadata. The scaling is in the metadata too, since workers read no
 * artifacts. */
#define FPS_META_TEST_ROWS "test steps"

void fps_scaling_to_plan(const struct fps_scaling *scaling, struct fps_plan *plan);

/* Reads the scaling from the plan's metadata. False if it is not valid. */
bool fps_scaling_of(const fps_job *job, const struct fps_plan *plan, struct fps_scaling *scaling);

GBytes *fps_series_format_to_bytes(const fps_series_format *format);

/* Parses the JSON of fps_series_format_to_bytes. False unless it is a format with `columns` value
 * columns. Clear `format` either way. */
bool fps_series_format_read(fps_series_format *format, const json_t *json, size_t columns);

/* Appends a line of forecasts.tsv, with its line feed. */
void fps_forecast_append_line(GString *text, const fps_series_format *format,
                              const struct fps_sample_row *target,
                              struct fps_prediction prediction);

/* The model in an output folder. It points into itself, so it must not be moved. */
typedef struct fps_forecaster {
    fps_series_format format;
    struct fps_scaling scaling;
    GBytes *batch, *speed; /* weights */
    fps_sample_buffer recent;
} fps_forecaster;

/* As fps_sample_buffer_add, after moving a time that comes round again, such as 18:30, to its next
 * occurrence. */
enum fps_arrival fps_forecaster_add(fps_forecaster *model, double *reading);

/* The caller may set `recent.max` first. Errors are FPS_INVALID. */
bool fps_forecaster_load(fps_forecaster *model, const fps_job *job, const char *folder,
                         GError **error);
bool fps_forecaster_save(const fps_forecaster *model, const struct fps_forecast_params *params,
                         const char *folder, GError **error);
void fps_forecaster_clear(fps_forecaster *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_forecaster, fps_forecaster_clear)

/* Builds the plan of a streaming job in the empty `builder`. */
bool fps_forecast_plan_stream(const struct fps_forecast_params *params,
                              const struct fps_scaling *scaling, GBytes *batch, GBytes *speed,
                              fps_plan_builder *builder, GError **error);

/* Hooks of struct fps_app. */
bool fps_forecast_prepare(const fps_job *job, const struct fps_data *data,
                          fps_plan_builder *builder, GError **error);
bool fps_forecast_write(const struct fps_model *model, const char *folder, GString *headline,
                        GError **error);
