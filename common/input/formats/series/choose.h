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

/* choose_label.c */

/* Whether a column has a name such as target, and does not just label the periods. */
bool fps_series_is_named_label(const struct fps_series_sample *sample, size_t column);

/* Sets `label` to a column that is neither ignored nor the format's time, or fails if there is no
 * clear choice. `may_be_label` gets a flag for each column, as in fps_series_doubts. */
bool fps_series_choose_label(const struct fps_series_sample *sample, const bool *is_ignored,
                             const fps_series_format *format, size_t *label, bool *may_be_label,
                             GError **error);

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
    return (struct fps_series_column){g_strdup(fps_series_name_at(sample, column)),
                                      .place = column};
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

/* Whether its numbers could be times from 1989 to 2065, in seconds down to nanoseconds. */
bool fps_run_has_size_of_unix_time(const struct fps_run *run);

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

/* Whether a column has Unix times under a name such as created_at. */
bool fps_series_is_timestamps(const char *name, const struct fps_series_profile *profile);

/* The cells of a column that are in `notation`. A date is read in any order that it can be. */
struct fps_run fps_series_run_of(const struct fps_series_sample *sample, size_t column,
                                 enum fps_notation notation);
