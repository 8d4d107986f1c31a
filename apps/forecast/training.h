/* Forecasting from rows, and learning from them. A model forecasts the label's change, so one that
 * knows nothing is persistence. */
#pragma once

#include "apps/forecast/samples.h"

/* Sets the forecasts of the last row. There are more rows than the net has steps. */
void fps_forecast_both(struct fps_samples rows, const float *batch, const float *speed);

struct fps_training_batch {
    struct fps_samples rows;
    double rate;
    uint64_t steps;  /* of Adam; 0 for one pass over the rows */
    double halflife; /* in rows: how much more often recent ones are drawn; 0 for no more */
    struct fps_random random;
    const atomic_bool *cancelled, *stopping; /* the latter may be NULL */
};

/* Changes `weights`, which are 64-byte aligned. */
bool fps_forecast_train(struct fps_training_batch batch, float *weights, GError **error);

/* Retrains a speed model on rows that end with the latest. */
bool fps_forecast_retrain(const struct fps_forecast_params *params, struct fps_training_batch batch,
                          float *weights, GError **error);

/* The rows that that takes, unless windows have piled up. */
static inline size_t fps_recent_rows(const struct fps_forecast_params *params)
{
    return params->windows * params->window + params->lags + params->horizon;
}

/* And the most that a stream keeps for it. */
static inline size_t fps_backlog_rows(const struct fps_forecast_params *params)
{
    return fps_recent_rows(params) + params->backlog * params->window;
}

/* One forecast, in the order of forecasts.tsv. */
struct fps_prediction {
    double batch, speed, weight, hybrid;
};

/* Blends the last row's forecasts. The dynamic weight is the one from 0 to 1 that would have done
 * best over the last window of forecasts whose outcome is in. */
struct fps_prediction fps_forecast_blend(const struct fps_forecast_params *params,
                                         struct fps_samples rows);

/* Squared errors, and their count. As totals of a round, they are in this order. */
struct fps_forecast_errors {
    double batch, speed, hybrid, persistence, count;
};

/* Adds those of a guess that was made at `origin` for `outcome`, if that is known. */
void fps_forecast_errors_add(struct fps_forecast_errors *errors, struct fps_prediction prediction,
                             const struct fps_sample_row *origin,
                             const struct fps_sample_row *outcome);

/* In the order of the app's metrics; NaN without any. */
void fps_forecast_errors_rmse(const struct fps_forecast_errors *errors, double *metrics);
