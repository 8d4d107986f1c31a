/* A generator of synthetic data: a seeded hourly time series, optionally with concept drift. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

enum fps_drift {
    FPS_DRIFT_NONE,
    FPS_DRIFT_GRADUAL, /* from the middle of the series to its end */
    FPS_DRIFT_ABRUPT,  /* at six tenths */
};

struct fps_series_generator {
    uint64_t records;
    unsigned drift; /* enum fps_drift */
    double noise;   /* its standard deviation, where that of the series is about 2 */
    uint64_t seed;
};

/* Writes a CSV file with the header "time,load,heat,value". The value follows its own past, the two
 * other columns and the hour of the day. Drift changes how it follows the last three. */
bool fps_generate_series(const struct fps_series_generator *spec, FILE *out, uint64_t *records,
                         GError **error);
