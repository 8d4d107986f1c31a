/* A time series as the models see it: resampled to one row for each time step, with gaps filled. */
#pragma once

#include "apps/forecast/calendar.h"
#include "apps/forecast/forecast.h"
#include "apps/forecast/lstm.h"

enum fps_sample_flag {
    FPS_SAMPLE_ARRIVED = 1,   /* it is a record, and not the filling of a gap */
    FPS_SAMPLE_LABELLED = 2,  /* its label was given, and may be learned from */
    FPS_SAMPLE_PREDICTED = 4, /* forecasts have been made from it */
};

/* All doubles, so that rows can be stored and sent without encoding. */
struct fps_sample_row {
    double time;
    double number; /* from 1, at the start of the history */
    double flags;
    double batch, speed; /* the forecasts from here, of the row `horizon` later */
    double values[];     /* the label first; a missing value repeats the one before */
};

static inline bool fps_sample_row_is(const struct fps_sample_row *row, enum fps_sample_flag flag)
{
    return row->flags >= 0 && row->flags < 8 && ((unsigned)row->flags & flag) != 0;
}

static inline void fps_sample_row_set_prediction(struct fps_sample_row *row, double batch,
                                                 double speed)
{
    row->batch = batch;
    row->speed = speed;
    row->flags += fps_sample_row_is(row, FPS_SAMPLE_PREDICTED) ? 0 : FPS_SAMPLE_PREDICTED;
}

/* Feature scaling: how a row becomes the network's input. It is fitted to the history, and never
 * changes. */
struct fps_scaling {
    struct fps_lstm net;
    size_t columns, horizon;
    struct fps_calendar calendar;
    bool keeps_time;      /* otherwise times are too coarse to show gaps and repeats */
    unsigned cycles;      /* how many of the weekly and the daily cycle are inputs of the network */
    double step_scale;    /* the label's RMS change over one step */
    double horizon_scale; /* and over the horizon */
    double means[FPS_MAX_SERIES_COLUMNS], scales[FPS_MAX_SERIES_COLUMNS];
};

/* Sets `net` and `horizon`, from the params and from `columns` and `cycles`. */
void fps_scaling_shape(struct fps_scaling *scaling, const struct fps_forecast_params *params);

/* A view of consecutive rows. */
struct fps_samples {
    const struct fps_scaling *scaling;
    double *cells;
    size_t count;
};

static inline size_t fps_sample_row_width(const struct fps_scaling *scaling)
{
    return sizeof(struct fps_sample_row) / sizeof(double) + scaling->columns;
}

static inline struct fps_sample_row *fps_samples_at(struct fps_samples rows, size_t index)
{
    return (struct fps_sample_row *)(rows.cells + index * fps_sample_row_width(rows.scaling));
}

/* A view of the whole rows in `bytes`, which must be aligned for doubles. */
static inline struct fps_samples fps_samples_in(const struct fps_scaling *scaling, GBytes *bytes)
{
    return (struct fps_samples){scaling, (double *)g_bytes_get_data(bytes, NULL),
                                g_bytes_get_size(bytes) / sizeof(double) /
                                    fps_sample_row_width(scaling)};
}

static inline struct fps_samples fps_samples_between(struct fps_samples rows, size_t first,
                                                     size_t end)
{
    return (struct fps_samples){rows.scaling, (double *)fps_samples_at(rows, first), end - first};
}

static inline struct fps_samples fps_samples_last(struct fps_samples rows, size_t count)
{
    return fps_samples_between(rows, rows.count - MIN(count, rows.count), rows.count);
}

static inline size_t fps_samples_bytes(struct fps_samples rows)
{
    return rows.count * fps_sample_row_width(rows.scaling) * sizeof(double);
}

/* How many rows come before the first that can be a target. A forecast takes `steps` rows, and one
 * more for the first change. */
static inline size_t fps_lead_rows(const struct fps_scaling *scaling)
{
    return scaling->net.steps + scaling->horizon;
}

/* A growing array of rows. The caller sets `rows.scaling` and `max`. */
typedef struct fps_sample_buffer {
    struct fps_samples rows;
    size_t max; /* it keeps at least so many, and at most twice that; 0 for all */
    size_t capacity;
    size_t ascending;  /* how many of the last rows are in order of time */
    bool suspects_gap; /* the last reading was late, and lay in a gap that is not filled */
} fps_sample_buffer;

void fps_sample_buffer_clear(fps_sample_buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_sample_buffer, fps_sample_buffer_clear)

void fps_sample_buffer_append(fps_sample_buffer *buffer, struct fps_samples rows);

enum fps_arrival {
    FPS_ON_TIME,
    FPS_REPEATED,
    FPS_LATE,
};

/* Adds a row for a reading that is on time, after a filler row for each step that it has skipped.
 * Of a long gap, only as many steps are filled as a forecast reads. Two consecutive readings from
 * the unfilled part show that a wrong clock caused the gap, and the second counts as on time. */
enum fps_arrival fps_sample_buffer_add(fps_sample_buffer *buffer, const double *reading);

/* The time of the row that is forecast from one at `time`. */
double fps_scaling_ahead(const struct fps_scaling *scaling, double time);
