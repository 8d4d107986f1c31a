/* Writes a stream's output: a line for each forecast, and at the end its error metrics and perhaps
 * an output folder. */
#pragma once

#include "ctl/job/output_dir.h"
#include "ctl/stream/edge_state.h"

#include <stdio.h>

/* The caller sets the first three members, and then calls fps_stream_writer_open. */
struct fps_stream_writer {
    const fps_edge *edge;
    const char *path; /* of an output folder, or NULL */
    bool is_json;

    fps_output_dir *output_dir;
    FILE *forecasts_file; /* forecasts.tsv in that folder */
    struct fps_forecast_errors errors;
    uint64_t forecasts, skipped;
    int64_t began_us;
};

/* Clear the writer whether or not this succeeded. */
bool fps_stream_writer_open(struct fps_stream_writer *writer, GError **error);
void fps_stream_writer_clear(struct fps_stream_writer *writer);

/* Waits until stdout can take a line. False if its reader has gone, or if `stop_fd` becomes
 * readable first. */
bool fps_stream_writer_await(int stop_fd);

/* `age` is how many steps the speed model has not seen. */
bool fps_stream_writer_print(struct fps_stream_writer *writer, const struct fps_sample_row *origin,
                             struct fps_prediction prediction, double age, GError **error);

/* Records the true value for an earlier forecast, which was made at the row `origin`. */
void fps_stream_writer_add_outcome(struct fps_stream_writer *writer,
                                   struct fps_prediction prediction,
                                   const struct fps_sample_row *origin,
                                   const struct fps_sample_row *outcome);

/* Logs the totals and writes the folder. No other thread may change the edge's models any more. */
bool fps_stream_writer_finish(struct fps_stream_writer *writer, GError **error);
