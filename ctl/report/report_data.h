/* Loads an output folder's summary, rounds and events into the data that the report draws. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/list.h"
#include "proto/federation/tree.h"

enum {
    FPS_MAX_SLICES = 120
};

struct fps_point {
    double x, y;
};

typedef FPS_LIST(struct fps_point) fps_points;

/* How a worker spent the rounds that it worked in, in seconds. */
struct fps_time_breakdown {
    double pull, compute, push, waiting;
};

static inline double fps_time_breakdown_busy(struct fps_time_breakdown spent)
{
    return spent.pull + spent.compute + spent.push;
}

void fps_time_breakdown_add(struct fps_time_breakdown *sum, struct fps_time_breakdown part,
                            double weight);

/* One worker's part in the job. */
struct fps_track {
    char *name;
    double units;         /* at the end */
    size_t last_finishes; /* rounds in which the others waited for it */
    struct fps_time_breakdown total, slices[FPS_MAX_SLICES];
    bool gained[FPS_MAX_SLICES], lost[FPS_MAX_SLICES]; /* units, as that slice began */
};

/* Seconds by round number, for one kind of round. */
struct fps_kind_times {
    double kind;
    fps_points whole, measured, predicted; /* the last two are of the slowest worker */
};

struct fps_metric_series {
    char *name;
    fps_points values; /* by round number */
};

/* The columns of forecasts.tsv, after the time. */
enum fps_forecast_column {
    FPS_ACTUAL,
    FPS_BATCH,
    FPS_SPEED,
    FPS_WEIGHT,
    FPS_HYBRID,
    FPS_FORECAST_COLUMNS,
};

typedef struct fps_report_data {
    json_t *summary;
    json_t *events; /* an array */
    fps_tree *tree; /* of a federation's job, which no scheduler has timed; or NULL */
    size_t rounds;
    /* A slice is a range of consecutive rounds, so that a long job draws no more than a short
     * one. */
    size_t slices, rounds_per_slice;
    double slice_seconds[FPS_MAX_SLICES];
    double seconds;    /* of all rounds */
    GPtrArray *tracks; /* of struct fps_track */
    GArray *errors;    /* of double: |predicted - measured| / measured, for each attempt */
    FPS_LIST(struct fps_kind_times) kinds;
    FPS_LIST(struct fps_metric_series) metrics;
    fps_points forecasts[FPS_FORECAST_COLUMNS]; /* by record */
    char first_time[40], last_time[40];
} fps_report_data;

/* Fails with FPS_INVALID if the folder is damaged, or is not an output folder. */
fps_report_data *fps_report_data_load(const char *folder, GError **error);
void fps_report_data_free(fps_report_data *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_report_data, fps_report_data_free)

/* A step of fps_report_data_load, in forecasts.c. */
bool fps_report_data_read_forecasts(fps_report_data *report, const char *folder, GError **error);

bool fps_event_is(const json_t *event, const char *type);

/* Sorts `values`, which are doubles. NaN if there are none. */
double fps_median(GArray *values);
