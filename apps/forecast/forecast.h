/* The app `forecast`: time-series forecasting under concept drift. It has a batch model trained on
 * history, a speed model retrained on recent windows, and their blend. After Wang et al., arXiv
 * 2205.04622.
 *
 * A job trains the batch model and then backtests on its test data, one window in each round. A
 * *streaming* job starts from trained models instead, and retrains the speed model on each batch of
 * rows that a stream sends. */
#pragma once

#include "apps/app.h"

enum fps_forecast_placement {
    FPS_PLACE_HYBRID,
    FPS_PLACE_EDGE,
    FPS_PLACE_CLOUD,
};

struct fps_weighting {
    bool is_fixed;
    double weight; /* of the speed model */
};

struct fps_forecast_params {
    uint64_t lags, horizon, window;
    struct fps_weighting weighting;
    unsigned placement; /* enum fps_forecast_placement */
    uint64_t hidden, windows, steps, backlog;
    double learning_rate;
    unsigned dates; /* enum fps_date_order */
};

enum fps_forecast_table {
    FPS_BATCH_TABLE,
    FPS_SPEED_TABLE,
    FPS_CARRY_TABLE,     /* only with a test: both forecasts from each of the last rows */
    FPS_FORECASTS_TABLE, /* only with a test: a struct fps_prediction for each test row */
};

extern const struct fps_app fps_forecast_app;
