/* What a stream gives: a line for each forecast, and in the end its errors and perhaps a folder. */
#pragma once

#include "ctl/job/output_dir.h"
#include "ctl/stream/edge_state.h"

#include <stdio.h>

/* The caller sets the first three, and then opens it. */
struct fps_stream_writer {
    const fps_edge *edge;
    const char *path; /* of an output folder, or NULL */
    bool is_json;

    fps_output_dir *output_dir;
    FILE *forecasts_file; /* its forecasts.tsv */
    struct fps_forecast_errors errors;
    uint64_t forecasts, left_out;
    int64_t began_us;
};

/* Clear it either way. */
bool fps_stream_writer_open(struct fps_stream_writer *writer, GError **error);
void fps_stream_writer_clear(struct fps_stream_writer *writer);

/* Waits until stdout can take a line. False if its reader has gone, or `stop_fd` comes first. */
bool fps_stream_writer_await(int stop_fd);

/* `age` is how many steps the speed model has not seen. */
bool fps_stream_writer_print(struct fps_stream_writer *writer, const struct fps_sample_row *origin,
                             struct fps_prediction prediction, double age, GError **error);

/* The outcome of an earlier forecast has come. */
void fps_stream_writer_add_outcome(struct fps_stream_writer *writer,
                                   struct fps_prediction prediction,
                                   const struct fps_sample_row *origin,
                                   const struct fps_sample_row *outcome);

/* No other thread may change the edge's models any more. */
bool fps_stream_writer_finish(struct fps_stream_writer *writer, GError **error);
