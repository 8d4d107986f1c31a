/* Which column of a series is its time, and in which notation. */
#include "common/input/formats/series/choose.h"

#include <math.h>

/* How sure it is that a column is the time. The surest is taken, and the first in a tie. */
enum rank {
    NO_TIME,
    MAY_RESTART, /* numbers under a name such as month or step */
    CYCLIC,
    YEARS,
    NAMED_NUMBERS,
    ONE_PERIOD, /* all of the sample has it, as it may the date of an export */
    PERIODS,
    DATES,
};

struct candidate {
    enum rank rank;
    enum fps_notation notation;
};

static bool is_named_time(const char *name)
{
    return fps_name_is(name, FPS_WORDS("time", "timestamp", "datetime", "date", "ds"));
}

static bool is_named_year(const char *name)
{
    return fps_name_is(name, FPS_WORDS("year", "yr", "yyyy", "fy", "fiscalyear", "calendaryear",
                                       "jahr", "année", "annee", "año", "ano", "anno"));
}

static bool suggests_time(const char *name)
{
    return is_named_time(name) || is_named_year(name) || fps_name_is_of_calendar(name) ||
           fps_name_is(name, FPS_WORDS("t", "ts", "step", "timestep", "timeidx", "timeindex",
                                       "yearmonth", "yyyymm", "yyyymmdd", "datum", "fecha"));
}

static bool runs_evenly(const struct fps_run *run)
{
    return run->even_steps > 0 && 2 * (run->even_steps + 1) > run->rises + run->falls &&
           fps_run_is_directed(run);
}

/* "Jan-24" is a month, but not among cells such as "Jan-25" and "Feb-01", which are days. */
static bool are_days_without_year(const struct fps_series_sample *sample, size_t column)
{
    struct fps_run run = {0};
    size_t yearly = 0;
    for (size_t r = 0; r < sample->count; r++) {
        struct fps_field field = fps_record_field(&sample->records[r], column);
        size_t digits = 0;
        for (size_t i = 0; i < field.size; i++)
            digits += g_ascii_isdigit(field.text[i]);
        if (digits >= 4)
            return false;
        double before = run.last;
        double time = fps_period_parse(field, FPS_AS_MONTH, FPS_DATES_AUTO, NULL);
        fps_run_add(&run, run.count > 0 ? fps_nearest_century(time, before) : time);
        yearly += run.count > 1 && fabs(run.last - before) > 11.5 * FPS_MONTH_SECONDS;
    }
    return 2 * yearly > run.rises + run.falls && MIN(run.rises, run.falls) > 0;
}

/* The notation that most of a column's words are in; without one, NO_TIME and FPS_AS_DATE. */
static struct candidate judge_words(const struct fps_series_sample *sample, size_t column,
                                    size_t filled)
{
    static const enum fps_notation notations[] = {
        FPS_AS_YEAR_SPAN, FPS_AS_DATE,       FPS_AS_YEAR,         FPS_AS_HALF,
        FPS_AS_QUARTER,   FPS_AS_MONTH,      FPS_AS_WEEK,         FPS_AS_CLOCK,
        FPS_AS_WEEKDAY,   FPS_AS_MONTH_NAME, FPS_AS_QUARTER_NAME, FPS_AS_COUNT};
    struct fps_run best = {.count = filled / 2};
    enum fps_notation notation = FPS_NOTATIONS;
    for (size_t i = 0; i < G_N_ELEMENTS(notations); i++) {
        struct fps_run run = fps_series_run_of(sample, column, notations[i]);
        if (run.count > best.count && (notations[i] != FPS_AS_YEAR_SPAN || run.max > run.min)) {
            best = run;
            notation = notations[i];
        }
    }
    if (notation == FPS_NOTATIONS ||
        (notation == FPS_AS_MONTH && are_days_without_year(sample, column)))
        return (struct candidate){NO_TIME, FPS_AS_DATE};
    if (notation < FPS_AS_CLOCK)
        return (struct candidate){best.min == best.max      ? ONE_PERIOD
                                  : notation == FPS_AS_DATE ? DATES
                                                            : PERIODS,
                                  notation};
    bool is_likely = suggests_time(fps_series_name_at(sample, column)) ||
                     (best.max > best.min && (column == 0 || runs_evenly(&best)));
    return (struct candidate){!is_likely                 ? NO_TIME
                              : notation == FPS_AS_COUNT ? MAY_RESTART
                                                         : CYCLIC,
                              notation};
}

/* Digits are a date or a period only if all are, since they could be a count of seconds. */
static enum fps_notation notation_of_digits(const struct fps_series_sample *sample, size_t column,
                                            size_t filled, bool is_named)
{
    static const enum fps_notation notations[] = {FPS_AS_DATE, FPS_AS_QUARTER, FPS_AS_MONTH,
                                                  FPS_AS_WEEK, FPS_AS_DIGITS};
    struct fps_run numbers = fps_series_run_of(sample, column, FPS_AS_NUMBER);
    bool is_week = fps_name_has(fps_series_name_at(sample, column), FPS_WORDS("week", "yearweek"));
    enum fps_notation best = FPS_AS_NUMBER;
    size_t least_even = numbers.even_steps;
    for (size_t i = 0; i < G_N_ELEMENTS(notations); i++) {
        struct fps_run run = fps_series_run_of(sample, column, notations[i]);
        if (run.count < filled || MIN(run.rises, run.falls) > MIN(numbers.rises, numbers.falls) ||
            (is_week && notations[i] == FPS_AS_MONTH))
            continue;
        if (notations[i] == FPS_AS_DATE && is_named)
            return FPS_AS_DATE;
        if (runs_evenly(&run) && run.even_steps >= least_even &&
            run.min > fps_date_of(1800, 1, 1) && run.first < fps_date_of(2100, 1, 1)) {
            best = notations[i];
            least_even = run.even_steps + 1;
        }
    }
    return best;
}

/* Unix times, or years. */
static bool has_size_of_time(const struct fps_run *run)
{
    return fps_run_has_size_of_unix_time(run) || (run->min >= 1500 && run->max <= 2200);
}

static struct candidate judge_numbers(const struct fps_series_sample *sample, size_t column,
                                      const struct fps_series_profile *profile, bool is_asked,
                                      bool is_first)
{
    const char *name = fps_series_name_at(sample, column);
    bool is_sure = is_asked || is_named_time(name);
    bool is_named = is_sure || suggests_time(name) ||
                    (is_first && fps_name_has(name, FPS_WORDS("time", "date", "timestamp")));
    is_named |= fps_series_is_timestamps(name, profile);
    if (!is_named && !is_first)
        return (struct candidate){NO_TIME, FPS_AS_NUMBER};
    enum fps_notation notation = notation_of_digits(sample, column, profile->filled, is_named);
    if (notation != FPS_AS_NUMBER)
        return (struct candidate){profile->run.min == profile->run.max ? ONE_PERIOD : PERIODS,
                                  notation};
    bool has_size = has_size_of_time(&profile->run);
    if (is_named_year(name) &&
        2 * fps_series_run_of(sample, column, FPS_AS_YEAR).count > profile->filled)
        return (struct candidate){YEARS, FPS_AS_YEAR};
    if (is_sure)
        return (struct candidate){NAMED_NUMBERS, FPS_AS_NUMBER};
    if (fps_series_is_timestamps(name, profile))
        return (struct candidate){YEARS, FPS_AS_NUMBER};
    if (has_size && (is_named ? fps_run_is_directed(&profile->run) : runs_evenly(&profile->run)))
        return (struct candidate){YEARS, fps_series_run_of(sample, column, FPS_AS_YEAR).count ==
                                                 profile->filled
                                             ? FPS_AS_YEAR
                                             : FPS_AS_NUMBER};
    return (struct candidate){is_named && runs_evenly(&profile->run) ? MAY_RESTART : NO_TIME,
                              FPS_AS_NUMBER};
}

static bool refuse_unknown_times(const struct fps_series_sample *sample, size_t column,
                                 GError **error)
{
    return fps_fail(error, FPS_INVALID,
                    "%s seems to hold times, but \"%s\" is in no known form; write them as "
                    "2026-01-31, 2026-01 or 2026Q1, or if the records are oldest first, add that "
                    "column to input.columns.ignore",
                    fps_series_title_at(sample, column).text,
                    fps_field_excerpt(fps_record_field(sample->records, column)).text);
}

/* Where times repeat, another column may order the records, as "Jan 5" does beside a year. */
static bool check_no_part_is_ignored(const struct fps_series_sample *sample, const bool *is_taken,
                                     const fps_series_format *format, GError **error)
{
    bool repeats = fps_series_times_repeat(sample, format);
    for (size_t column = 0; repeats && column < sample->width; column++) {
        struct fps_series_profile profile = fps_series_profile_of(sample, column);
        struct candidate words = judge_words(sample, column, profile.filled);
        if (!is_taken[column] && !fps_series_is_time(format, column) &&
            2 * profile.periods > profile.filled && words.rank == NO_TIME &&
            words.notation == FPS_AS_DATE)
            return refuse_unknown_times(sample, column, error);
    }
    return true;
}

/* Without a time, records are taken in the order given, which may be newest first. */
static bool check_none_is_ignored(const struct fps_series_sample *sample, const bool *is_taken,
                                  GError **error)
{
    for (size_t column = 0; column < sample->width; column++) {
        struct fps_series_profile profile = fps_series_profile_of(sample, column);
        const char *name = fps_series_name_at(sample, column);
        bool is_words = !fps_series_profile_is_numeric(&profile) && profile.filled > 0;
        bool is_named = suggests_time(name) || fps_name_has(name, FPS_WORDS("date", "period"));
        if (is_taken[column])
            continue;
        if ((is_words && is_named) || 2 * profile.periods > profile.filled ||
            (column == 0 && is_named && 2 * profile.amounts > profile.filled))
            return refuse_unknown_times(sample, column, error);
        bool only_falls = profile.run.falls > 2 && profile.run.rises == 0;
        if (sample->width > 1 && only_falls && profile.integers == profile.filled &&
            ((column == 0 && profile.counts) || fps_run_has_size_of_unix_time(&profile.run)))
            return fps_fail(error, FPS_INVALID,
                            "%s counts down; if the records are newest first, make it "
                            "input.columns.time, and otherwise add it to input.columns.ignore",
                            fps_series_title_at(sample, column).text);
    }
    return true;
}

static void set_time(const struct fps_series_sample *sample, size_t column,
                     struct candidate candidate, const bool *is_taken, fps_series_format *format)
{
    format->time = fps_series_column_at(sample, column);
    format->notation = candidate.notation;
    format->time_kind = candidate.notation == FPS_AS_NUMBER || candidate.notation == FPS_AS_COUNT
                            ? FPS_TIME_NUMBER
                            : FPS_TIME_DATE;
    fps_series_choose_parts(sample, is_taken, format);
}

bool fps_series_choose_time(const struct fps_series_sample *sample, size_t asked,
                            const bool *is_taken, fps_series_format *format,
                            struct fps_series_doubts *doubts, GError **error)
{
    struct candidate best = {.rank = NO_TIME}, as_asked = best;
    size_t found = FPS_NO_COLUMN, numeric = 0;
    for (size_t column = 0; column < sample->width; column++) {
        struct fps_series_profile profile = fps_series_profile_of(sample, column);
        bool is_numeric = 2 * profile.numbers > profile.filled;
        bool is_first = is_numeric && numeric == 0 && column + 1 < sample->width;
        struct candidate candidate =
            is_numeric ? judge_numbers(sample, column, &profile, column == asked, is_first)
                       : judge_words(sample, column, profile.filled);
        /* A row counter or a constant may stand before the time. */
        numeric += is_numeric && profile.run.max > profile.run.min &&
                   !(profile.counts && profile.run.min <= 1);
        as_asked = column == asked ? candidate : as_asked;
        if (candidate.rank > best.rank && !is_taken[column] && sample->width > 1) {
            best = candidate;
            found = column;
        }
    }
    if (found != FPS_NO_COLUMN)
        set_time(sample, found, best, is_taken, format);
    /* The column that is asked for may be only a part of the time, as Time is beside Date. */
    if (asked != FPS_NO_COLUMN && !fps_series_is_time(format, asked)) {
        fps_series_time_clear(format);
        set_time(sample, asked, as_asked, is_taken, format);
    }
    doubts->time_may_restart = asked == FPS_NO_COLUMN && best.rank == MAY_RESTART;
    return format->time_kind != FPS_TIME_NONE
               ? check_no_part_is_ignored(sample, is_taken, format, error)
               : check_none_is_ignored(sample, is_taken, error);
}
