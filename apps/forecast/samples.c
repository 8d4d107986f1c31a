#include "apps/forecast/samples.h"

#include <math.h>
#include <string.h>

void fps_scaling_shape(struct fps_scaling *scaling, const struct fps_forecast_params *params)
{
    scaling->horizon = params->horizon;
    scaling->net = (struct fps_lstm){
        scaling->columns + 1 + 2 * (size_t)scaling->cycles,
        (params->hidden + FPS_LSTM_LANES - 1) / FPS_LSTM_LANES * FPS_LSTM_LANES, params->lags};
}

void fps_sample_buffer_clear(fps_sample_buffer *buffer)
{
    g_clear_pointer(&buffer->rows.cells, g_free);
    buffer->rows.count = buffer->capacity = buffer->ascending = 0;
}

static double last_time(const fps_sample_buffer *buffer)
{
    struct fps_samples rows = buffer->rows;
    return rows.count > 0 ? fps_samples_at(rows, rows.count - 1)->time : -INFINITY;
}

static struct fps_sample_row *add_row(fps_sample_buffer *buffer, double time)
{
    struct fps_samples *rows = &buffer->rows;
    buffer->ascending = time >= last_time(buffer) ? buffer->ascending + 1 : 1;
    if (buffer->max > 0 && rows->count >= 2 * buffer->max) {
        struct fps_samples kept = fps_samples_last(*rows, buffer->max);
        memmove(rows->cells, kept.cells, fps_samples_bytes(kept));
        rows->count = kept.count;
    }
    if (rows->count == buffer->capacity) {
        buffer->capacity = buffer->max > 0 ? 2 * buffer->max : 2 * buffer->capacity + 64;
        rows->cells = g_realloc_n(rows->cells, buffer->capacity,
                                  fps_sample_row_width(rows->scaling) * sizeof(double));
    }
    return fps_samples_at(*rows, rows->count++);
}

void fps_sample_buffer_append(fps_sample_buffer *buffer, struct fps_samples rows)
{
    for (size_t i = 0; i < rows.count; i++)
        memcpy(add_row(buffer, fps_samples_at(rows, i)->time), fps_samples_at(rows, i),
               fps_sample_row_width(rows.scaling) * sizeof(double));
}

double fps_scaling_ahead(const struct fps_scaling *scaling, double time)
{
    return scaling->keeps_time
               ? fps_calendar_advance(&scaling->calendar, time, (double)scaling->horizon)
               : time;
}

/* `values` may be NULL, for a gap. */
static void add_step(fps_sample_buffer *buffer, double time, const double *values)
{
    const struct fps_scaling *scaling = buffer->rows.scaling;
    struct fps_sample_row *row = add_row(buffer, time);
    bool is_first = buffer->rows.count == 1;
    const struct fps_sample_row *before =
        fps_samples_at(buffer->rows, is_first ? 0 : buffer->rows.count - 2);
    unsigned flags = values == NULL   ? 0
                     : isnan(*values) ? FPS_SAMPLE_ARRIVED
                                      : FPS_SAMPLE_ARRIVED | FPS_SAMPLE_LABELLED;
    *row = (struct fps_sample_row){time, is_first ? 1 : before->number + 1, .flags = flags};
    for (size_t c = 0; c < scaling->columns; c++)
        row->values[c] = values != NULL && !isnan(values[c]) ? values[c]
                         : is_first                          ? scaling->means[c]
                                                             : before->values[c];
}

/* Whether `time`, which is before the last row's, falls in a gap that has not been filled. */
static bool lies_in_gap(const fps_sample_buffer *buffer, double time)
{
    struct fps_samples rows = fps_samples_last(buffer->rows, buffer->ascending);
    size_t before = 0, after = rows.count - 1;
    while (after - before > 1) {
        size_t middle = (before + after) / 2;
        *(fps_samples_at(rows, middle)->time <= time ? &before : &after) = middle;
    }
    double start = fps_samples_at(rows, before)->time;
    return (rows.scaling->keeps_time ? time > start : time >= start) &&
           fps_calendar_missing(&rows.scaling->calendar, start, fps_samples_at(rows, after)->time,
                                1) > 0;
}

/* Fills the end of a long gap, or its start if the calendar cannot count back. */
static void fill_gap(fps_sample_buffer *buffer, double last, double time)
{
    const struct fps_calendar *calendar = &buffer->rows.scaling->calendar;
    size_t left = fps_calendar_missing(calendar, last, time, fps_lead_rows(buffer->rows.scaling));
    for (; left > 0; left--) {
        last = calendar->closure_count > 0 ? fps_calendar_advance(calendar, last, 1)
                                           : fps_calendar_advance(calendar, time, -(double)left);
        add_step(buffer, last, NULL);
    }
}

enum fps_arrival fps_sample_buffer_add(fps_sample_buffer *buffer, const double *reading)
{
    const struct fps_scaling *scaling = buffer->rows.scaling;
    double last = last_time(buffer), time = isnan(*reading) ? fmax(last, 0) + 1 : *reading;
    bool is_in_gap = time < last && lies_in_gap(buffer, time);
    bool goes_back = is_in_gap && buffer->suspects_gap;
    buffer->suspects_gap = is_in_gap && !goes_back;
    if (time < last && !goes_back)
        return FPS_LATE;
    if (time == last && scaling->keeps_time)
        return FPS_REPEATED;
    if (scaling->keeps_time && isfinite(last))
        fill_gap(buffer, last, time);
    add_step(buffer, time, reading + 1);
    return FPS_ON_TIME;
}
