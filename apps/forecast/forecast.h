/* The app `forecast`: a batch model trained on history, a speed model retrained on recent windows,
 * and their blend. After Wang et al., arXiv 2205.04622.
 *
 * A job trains the batch model and then replays its test, a window in each round. A *standing* job
 * starts from trained models instead, and retrains the speed model on each feed of a stream. */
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
    FPS_CARRY_TABLE,     /* of a test: both forecasts from each of the last rows, for the blend */
    FPS_FORECASTS_TABLE, /* likewise: a struct fps_prediction for each of its rows */
};

extern const struct fps_app fps_forecast_app;
