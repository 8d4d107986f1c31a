/* Collects all records of a series, and then puts them in order of time. Nothing here knows how the
 * lines were split. */
#pragma once

#include "common/input/formats/series/choose.h"

enum {
    FPS_MAX_SERIES_KEYS = 16
};

/* A hash of each key's cell follows the reading. */
struct fps_series_row {
    uint64_t line;
    uint32_t file;
    uint32_t position; /* in the input, counted from its oldest end */
    bool has_short_year;
    double in_order[FPS_DATE_ORDERS - 1]; /* the time, if its date is day first, and so on */
    double reading[];                     /* as for fps_series_parse_record */
};

/* A column that may tell several series apart. */
struct fps_series_key {
    struct fps_series_column column;
    size_t index; /* in the current file, or FPS_NO_COLUMN */
    bool has_words, has_periods;
};

/* The caller sets `format`, and `is_history` and `doubts` if it is choosing the format. */
typedef struct fps_series_rows {
    fps_series_format *format;
    bool is_history;
    struct fps_series_doubts doubts;
    FPS_LIST(struct fps_series_key) keys;
    struct fps_date_evidence evidence;
    unsigned date_traits;
    bool is_newest_first;
    GArray *all; /* of struct fps_series_row */
} fps_series_rows;

void fps_series_rows_clear(fps_series_rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_series_rows, fps_series_rows_clear)

/* Call before the records of each file. */
void fps_series_rows_begin_file(fps_series_rows *rows, const struct fps_series_sample *sample,
                                const struct fps_series_binding *binding);

/* Adds a record with the reading that fps_series_parse_record gave it. One thread at a time, but in
 * any order. */
void fps_series_rows_add(fps_series_rows *rows, const struct fps_series_binding *binding,
                         size_t file, const struct fps_record *record, const double *reading);

static inline struct fps_series_row *fps_series_row_at(const fps_series_rows *rows, size_t index)
{
    return (struct fps_series_row *)(rows->all->data + index * g_array_get_element_size(rows->all));
}

static inline uint32_t *fps_series_row_keys(const fps_series_rows *rows,
                                            const struct fps_series_row *row)
{
    return (uint32_t *)(row->reading + 1 + rows->format->values.count);
}

/* Decides the order of dates and the doubts, and sorts the rows by time. Fails if the dates can be
 * read in two ways, or if the rows are several series. */
bool fps_series_rows_settle(fps_series_rows *rows, GError **error);

/* date_order.c */

/* Sets the format's order of dates, and each row's time in that order. */
bool fps_series_settle_date_order(fps_series_rows *rows, GError **error);

/* century.c */

/* Corrects the times whose years have two digits. The rows are in the order of the input. */
void fps_series_settle_centuries(fps_series_rows *rows);

/* keys.c */

/* Chooses the columns that may tell series apart. */
void fps_series_keys_choose(fps_series_rows *rows, const struct fps_series_sample *sample,
                            const struct fps_series_binding *binding);

/* Fails, naming the column, if the rows, which are sorted by time, are several series. */
bool fps_series_keys_check(const fps_series_rows *rows, GError **error);
