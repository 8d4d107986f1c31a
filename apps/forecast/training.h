/* Training, prediction, blending and error metrics of the forecast models. A model predicts the
 * label's change, so an untrained one gives the persistence forecast: the last value. */
#pragma once

#include "apps/forecast/samples.h"

/* Sets both models' forecasts in the last row. `rows` must have more rows than the network has
 * steps. */
void fps_forecast_both(struct fps_samples rows, const float *batch, const float *speed);

/* The rows for one call of training, and how to train on them. */
struct fps_training_batch {
    struct fps_samples rows;
    double rate;
    uint64_t steps; /* of Adam; 0 for one pass over the rows */
    /* A row's chance of being drawn halves with so many rows of age; 0 for equal chances. */
    double halflife;
    struct fps_random random;
    const atomic_bool *cancelled, *stopping; /* the latter may be NULL */
};

/* Changes `weights`, which are 64-byte aligned. */
bool fps_forecast_train(struct fps_training_batch batch, float *weights, GError **error);

/* Retrains a speed model on rows that end with the latest. */
bool fps_forecast_retrain(const struct fps_forecast_params *params, struct fps_training_batch batch,
                          float *weights, GError **error);

/* How many rows fps_forecast_retrain is given, unless there is a backlog of windows. */
static inline size_t fps_recent_rows(const struct fps_forecast_params *params)
{
    return params->windows * params->window + params->lags + params->horizon;
}

/* The most rows that a stream keeps for retraining, backlog included. */
static inline size_t fps_backlog_rows(const struct fps_forecast_params *params)
{
    return fps_recent_rows(params) + params->backlog * params->window;
}

/* One forecast, in the order of forecasts.tsv. */
struct fps_prediction {
    double batch, speed, weight, hybrid;
};

/* Blends the last row's forecasts. The dynamic weight is the one from 0 to 1 that would have done
 * best over the last window of forecasts whose actual values are known. */
struct fps_prediction fps_forecast_blend(const struct fps_forecast_params *params,
                                         struct fps_samples rows);

/* Squared errors, and their count. As totals of a round, they are in this order. */
struct fps_forecast_errors {
    double batch, speed, hybrid, persistence, count;
};

/* Adds the errors of a prediction that was made at `origin` for `target`, if `target` has a
 * label. */
void fps_forecast_errors_add(struct fps_forecast_errors *errors, struct fps_prediction prediction,
                             const struct fps_sample_row *origin,
                             const struct fps_sample_row *target);

/* The RMSEs, in the order of the app's metrics; NaN if the count is 0. */
void fps_forecast_errors_rmse(const struct fps_forecast_errors *errors, double *metrics);

/* The most that training on so many rows allocates. */
double fps_forecast_training_bytes(struct fps_lstm net, double rows);
