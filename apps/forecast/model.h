/* A trained forecaster: in a plan, and in an output folder. */
#pragma once

#include "apps/forecast/training.h"

#define FPS_SERIES_FORMAT_ARTIFACT "form"
#define FPS_FORECASTS_FILE "forecasts.tsv"
#define FPS_FORECASTS_HEADER "time\tactual\tbatch\tspeed\tweight\thybrid"

/* A plan's facts. The scaling is among them too, since workers read no attachment. */
#define FPS_META_TEST_ROWS "test steps"

void fps_scaling_to_plan(const struct fps_scaling *scaling, struct fps_plan *plan);

/* False unless the facts make a sound one. */
bool fps_scaling_of(const fps_job *job, const struct fps_plan *plan, struct fps_scaling *scaling);

GBytes *fps_series_format_to_bytes(const fps_series_format *form);

/* From that JSON. False unless it is a form with so many values; clear it either way. */
bool fps_series_format_read(fps_series_format *form, const json_t *json, size_t columns);

struct fps_time_text {
    char text[40];
};

struct fps_time_text fps_series_format_time(const fps_series_format *form, double time);

/* A line of forecasts.tsv, with its end. */
void fps_forecast_append_line(GString *text, const fps_series_format *form,
                              const struct fps_sample_row *outcome,
                              struct fps_prediction prediction);

/* What an output folder has. It must not be moved. */
typedef struct fps_forecaster {
    fps_series_format format;
    struct fps_scaling scaling;
    GBytes *batch, *speed; /* weights */
    fps_sample_buffer recent;
} fps_forecaster;

/* The caller may set `recent.most` first. Errors are FPS_INVALID. */
bool fps_forecaster_load(fps_forecaster *model, const fps_job *job, const char *folder,
                         GError **error);
bool fps_forecaster_save(const fps_forecaster *model, const struct fps_forecast_params *params,
                         const char *folder, GError **error);
void fps_forecaster_clear(fps_forecaster *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_forecaster, fps_forecaster_clear)

/* Fills the empty draft of a standing job. */
bool fps_forecast_plan_stream(const struct fps_forecast_params *params,
                              const struct fps_scaling *scaling, GBytes *batch, GBytes *speed,
                              fps_plan_builder *builder, GError **error);

/* For struct fps_app. */
bool fps_forecast_prepare(const fps_job *job, const struct fps_data *data,
                          fps_plan_builder *builder, GError **error);
bool fps_forecast_write(const struct fps_model *model, const char *folder, GString *headline,
                        GError **error);
