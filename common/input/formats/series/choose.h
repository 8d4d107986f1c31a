/* Chooses the roles of a series' columns from a sample of its records. Nothing here knows how the
 * lines were split. */
#pragma once

#include "common/input/formats/series/series.h"

struct fps_series_sample {
    const struct fps_input *input;
    char *const *names; /* `width` of them and NULL; NULL without a header */
    size_t width;
    const struct fps_record *records;
    size_t count;
};

/* What the sample cannot settle, for fps_series_rows_settle. */
struct fps_series_doubts {
    bool time_may_restart; /* a column such as `month`, which is no time if it starts again */
    /* By index in the format's values: it would be the label if it had more than two values. */
    bool may_be_label[FPS_MAX_SERIES_COLUMNS];
};

/* Fills the empty `format`, except for its separator and decimal mark. */
bool fps_series_choose(const struct fps_series_sample *sample, fps_series_format *format,
                       struct fps_series_doubts *doubts, GError **error);

/* Sets a flag for each column that `asked` lists. `key` is its name in input.columns. */
bool fps_series_mark_asked(const struct fps_series_sample *sample, const fps_column_list *asked,
                           const char *key, bool *marks, GError **error);

/* format.c */

/* Leaves the format without a time. */
void fps_series_time_clear(fps_series_format *format);

/* Whether a column of the first file is the time or a part of it. */
bool fps_series_is_time(const fps_series_format *format, size_t column);

/* As fps_series_bind, for one column. */
bool fps_series_bind_column(const struct fps_series_column *column, char *const *names,
                            size_t *index, GError **error);

/* choose_time.c */

/* Sets the format's time, if there is one. `asked` may be FPS_NO_COLUMN, and `is_taken` has a flag
 * for each column that is no time. */
bool fps_series_choose_time(const struct fps_series_sample *sample, size_t asked,
                            const bool *is_taken, fps_series_format *format,
                            struct fps_series_doubts *doubts, GError **error);

/* time_parts.c */

/* Adds the columns that tell apart records with the same time in the format's main column. */
void fps_series_choose_parts(const struct fps_series_sample *sample, const bool *is_taken,
                             fps_series_format *format);

/* Whether many records have the same time as another, by the format's columns so far. */
bool fps_series_times_repeat(const struct fps_series_sample *sample,
                             const fps_series_format *format);

/* The time of a record whose dates are in `order`, or NaN. Adds to `traits` unless that is NULL. */
double fps_series_time_of(const fps_series_format *format, const struct fps_series_binding *binding,
                          const struct fps_record *record, enum fps_date_order order,
                          unsigned *traits);

/* Fails, quoting the cell, if one of the record's parts of a time is none. */
bool fps_series_check_parts(const fps_series_format *format,
                            const struct fps_series_binding *binding,
                            const struct fps_record *record, GError **error);

/* Whether a name is one such as year, weekday or timestamp. */
bool fps_name_is_of_calendar(const char *name);

/* profile.c */

/* Whether a column's name is one of `words`, apart from case, punctuation and a unit in brackets.
 * `name` may be NULL. */
bool fps_name_is(const char *name, const char *const *words);

static inline const char *fps_series_name_at(const struct fps_series_sample *sample, size_t column)
{
    return sample->names != NULL ? sample->names[column] : NULL;
}

static inline struct fps_series_column fps_series_column_at(const struct fps_series_sample *sample,
                                                            size_t column)
{
    return (struct fps_series_column){g_strdup(fps_series_name_at(sample, column)), column};
}

/* For messages, as fps_series_column_name. */
struct fps_excerpt fps_series_title_at(const struct fps_series_sample *sample, size_t column);

/* How a sequence of numbers runs. Starts as zeros. */
struct fps_run {
    size_t count, rises, falls;
    size_t even_steps; /* about as long as the step before, not counting steps of 0 */
    double first, last, step, min, max;
};

/* Ignores NaN. */
void fps_run_add(struct fps_run *run, double value);

/* Whether three in four of its steps go one way, not counting steps of 0. */
bool fps_run_is_directed(const struct fps_run *run);

/* The cells of one column of the sample. Empty cells and the likes of NA are not counted. */
struct fps_series_profile {
    size_t filled, numbers, integers;
    size_t amounts; /* the likes of 1,234.5, $3 and 12 kg */
    size_t periods; /* other cells that resemble times */
    bool is_binary; /* no number but 0 and 1 */
    bool counts;    /* its numbers rise by 1, or fall by 1 */
    struct fps_run run;
};

struct fps_series_profile fps_series_profile_of(const struct fps_series_sample *sample,
                                                size_t column);

static inline bool fps_series_profile_is_numeric(const struct fps_series_profile *profile)
{
    return 2 * (profile->numbers + profile->amounts) > profile->filled;
}

/* The cells of a column that are in `notation`. A date is read in any order that it can be. */
struct fps_run fps_series_run_of(const struct fps_series_sample *sample, size_t column,
                                 enum fps_notation notation);
