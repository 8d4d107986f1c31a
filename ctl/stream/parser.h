/* Parses the lines of a stream into readings. Each line is one record, so that a stray quote
 * affects no other. Columns are in the order of the job's input, until a header says otherwise. */
#pragma once

#include "common/input/formats/series/series.h"

/* The caller sets the first two members, which must outlive the parser, and then calls
 * fps_stream_parser_start. */
struct fps_stream_parser {
    const fps_series_format *format;
    const struct fps_input *input;
    struct fps_layout layout;
    struct fps_series_binding binding;
    struct fps_column_request requests[FPS_MAX_SERIES_COLUMNS];
    bool has_readings;
    double last_time; /* of the series so far; the caller keeps it current */
};

void fps_stream_parser_start(struct fps_stream_parser *parser);

enum fps_line_kind {
    FPS_LINE_READING, /* as for fps_series_take_row */
    FPS_LINE_EMPTY,   /* or a comment, or a header */
    FPS_LINE_BAD,
    FPS_LINE_FATAL, /* a header that lacks a column */
};

/* FPS_LINE_BAD and FPS_LINE_FATAL come with an error. Modifies `line`. */
enum fps_line_kind fps_stream_parser_parse(struct fps_stream_parser *parser, GString *line,
                                           double *reading, GError **error);
