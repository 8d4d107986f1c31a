/* The format `csv` for a time series: a column to forecast, other columns of numbers, and perhaps
 * one of times. */
#pragma once

#include "common/input/text/date.h"
#include "common/input/text/layout.h"

enum {
    FPS_MAX_SERIES_COLUMNS = 256
};

#define FPS_MAX_SERIES_VALUE 1e100

enum fps_time_kind {
    FPS_TIME_NONE, /* records are numbered */
    FPS_TIME_NUMBER,
    FPS_TIME_DATE,
};

struct fps_series_column {
    char *name;     /* NULL without a header */
    uint64_t place; /* the column's index, from 0 */
};

/* The layout of a series, as detected from its first file. Starts as zeros. */
typedef struct fps_series_format {
    FPS_LIST(struct fps_series_column) values; /* the label first */
    struct fps_series_column time;
    unsigned time_kind;  /* enum fps_time_kind */
    unsigned date_order; /* enum fps_date_order; the caller may set it beforehand */
    unsigned date_traits;
    char *separator;
    bool decimal_comma;
    uint64_t width;
} fps_series_format;

void fps_series_format_clear(fps_series_format *format);

/* For messages: its name, or "column 3". */
char *fps_series_column_name(const struct fps_series_column *column);

/* The positions of the format's columns in one file or stream. */
struct fps_series_binding {
    size_t time, values[FPS_MAX_SERIES_COLUMNS], width;
};

/* Binds the columns by the names of a header or, with NULL `names`, by their positions in the first
 * file. */
bool fps_series_bind(const fps_series_format *format, char *const *names,
                     struct fps_series_binding *binding, GError **error);

/* Sets `reading` to the record's time, or NaN, and then its values, with NaN for an empty one. */
bool fps_series_parse_record(const fps_series_format *format,
                             const struct fps_series_binding *binding,
                             const struct fps_input *input, const struct fps_layout *layout,
                             const struct fps_record *record, double *reading, GError **error);

/* All readings of a source, one after the other, in order of time and otherwise as given. An empty
 * `format` is filled in. */
GArray *fps_series_read(const fps_source *source, fps_series_format *format, struct fps_plan *plan,
                        GError **error);

/* series_columns.c */

struct fps_csv_head;

/* Fills the empty `format` from the head of the first file. */
bool fps_series_choose(const struct fps_csv_head *head, fps_series_format *format, GError **error);
