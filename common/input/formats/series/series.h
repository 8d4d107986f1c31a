/* The format `csv` for a time series: a column to forecast, other columns of numbers, and perhaps
 * some that give the time. */
#pragma once

#include "common/input/detect/head.h"
#include "common/input/formats/series/period.h"

enum {
    FPS_MAX_SERIES_COLUMNS = 256
};

#define FPS_MAX_SERIES_VALUE 1e100

enum fps_time_kind {
    FPS_TIME_NONE, /* records are numbered */
    FPS_TIME_NUMBER,
    FPS_TIME_DATE, /* seconds since 1970 */
};

/* Columns that make the time of the main column more exact, as a month does a year. */
enum fps_time_part {
    FPS_PART_QUARTER,
    FPS_PART_MONTH,
    FPS_PART_WEEK,
    FPS_PART_DAY, /* of the month or of the year */
    FPS_PART_CLOCK,
    FPS_PART_HOUR,
    FPS_PART_MINUTE,
    FPS_PART_SECOND,
    FPS_TIME_PARTS,
};

struct fps_series_column {
    char *name;                /* NULL without a header */
    uint64_t place;            /* the column's index, from 0 */
    char unit[FPS_UNIT_BYTES]; /* of its values in the history; not stored with a model */
};

typedef FPS_LIST(struct fps_series_column) fps_series_column_list;

/* The layout of a series, as detected from its first file. Starts as zeros. */
typedef struct fps_series_format {
    fps_series_column_list values; /* the label first */
    struct fps_series_column time, parts[FPS_TIME_PARTS];
    unsigned used_parts;  /* a bit for each enum fps_time_part */
    unsigned time_kind;   /* enum fps_time_kind */
    unsigned notation;    /* enum fps_notation, of the column `time` */
    unsigned first_month; /* of a fiscal year, from 0; such a year is named for its end */
    unsigned date_order;  /* enum fps_date_order; the caller may set it beforehand */
    unsigned date_traits;
    char *separator;
    bool decimal_comma;
    uint64_t width;
    double last_time; /* of the history; not stored with a model */
} fps_series_format;

void fps_series_format_clear(fps_series_format *format);

static inline bool fps_series_has_part(const fps_series_format *format, unsigned part)
{
    return (format->used_parts >> part & 1) != 0;
}

/* For messages: its name, or "column 3". */
char *fps_series_column_name(const struct fps_series_column *column);

/* The positions of the format's columns in one file or stream. */
struct fps_series_binding {
    size_t time, parts[FPS_TIME_PARTS], values[FPS_MAX_SERIES_COLUMNS], width;
};

/* Binds the columns by the names of a header or, with NULL `names`, by their positions in the first
 * file. */
bool fps_series_bind(const fps_series_format *format, char *const *names,
                     struct fps_series_binding *binding, GError **error);

/* Fills a request for each of the format's values. The head shows how they are written. */
void fps_series_request_values(const fps_series_format *format,
                               const struct fps_series_binding *binding, const fps_head *head,
                               struct fps_column_request *requests);

/* Makes a later record bad if its unit is not the history's. A bare number is taken to be in that
 * unit, unless it is %, which scales the value. */
void fps_series_keep_unit(const struct fps_series_column *column,
                          struct fps_column_request *request);

/* Sets `reading` to the time of a row of such a batch, and then its values, with NaN for an empty
 * one. The time is NaN if the series has none, or if it depends on an order of dates that the
 * format leaves open. */
bool fps_series_take_row(const fps_series_format *format, const struct fps_series_binding *binding,
                         const struct fps_layout *layout, const fps_column_batch *batch, size_t row,
                         double *reading, GError **error);

/* The time of a record whose dates are in `order`, or NaN. Adds to `traits` unless that is NULL. */
double fps_series_time_of(const fps_series_format *format, const struct fps_series_binding *binding,
                          const struct fps_record *record, enum fps_date_order order,
                          unsigned *traits);

/* The notation of the whole time, with its parts. */
enum fps_notation fps_series_notation(const fps_series_format *format);

struct fps_date_text fps_series_format_time(const fps_series_format *format, double time);

/* All readings of a source, one after the other, in order of time and otherwise as given. An empty
 * `format` is filled in, and its choices are added to the plan's decisions. */
GArray *fps_series_read(const fps_source *source, fps_series_format *format, struct fps_plan *plan,
                        GError **error);

/* Sets the units of a stored format from the head of its history, as far as that can be read. */
void fps_series_find_units(const fps_source *source, fps_series_format *format);
