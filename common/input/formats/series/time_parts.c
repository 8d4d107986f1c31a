/* Times that are spread over columns, such as year, month and day, or Date and Time. */
#include "common/input/formats/series/choose.h"
#include "common/input/text/cell.h"

#include <math.h>
#include <time.h>

static const struct {
    const char *const *names; /* the first is for messages */
    int min, max;
    double seconds;
} parts[FPS_TIME_PARTS] = {
    [FPS_PART_QUARTER] = {FPS_WORDS("quarter", "qtr", "q", "fiscalquarter", "period"), 1, 4, 0},
    [FPS_PART_MONTH] = {FPS_WORDS("month", "mon", "mnth", "mo", "mm", "monat", "mes", "mois",
                                  "period"),
                        1, 12, 0},
    [FPS_PART_WEEK] = {FPS_WORDS("week", "wk", "weekofyear", "weeknumber", "isoweek", "kw",
                                 "period"),
                       0, 53, 0},
    [FPS_PART_DAY] = {FPS_WORDS("day", "dd", "dy", "da", "dayofmonth", "dayofyear", "doy", "tag",
                                "dia", "jour"),
                      1, 366, FPS_DAY_SECONDS},
    [FPS_PART_CLOCK] = {FPS_WORDS("time", "timeofday", "hour", "hhmm", "zeit", "uhrzeit", "hora"),
                        0, 0, 1},
    [FPS_PART_HOUR] = {FPS_WORDS("hour", "hr", "hh", "hourofday", "hourending", "he", "time",
                                 "stunde", "hora", "heure"),
                       0, 25, 3600},
    [FPS_PART_MINUTE] = {FPS_WORDS("minute", "min", "mn", "mi"), 0, 59, 60},
    [FPS_PART_SECOND] = {FPS_WORDS("second", "sec", "ss"), 0, 60, 1},
};

bool fps_name_is_of_calendar(const char *name)
{
    for (size_t part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_name_is(name, parts[part].names))
            return !fps_name_is(name, FPS_WORDS("q", "mm", "min", "he", "ss", "mi", "mn", "kw"));
    return fps_name_is(name, FPS_WORDS("year", "yr", "weekday", "dayofweek", "dow", "season",
                                       "date", "datetime", "timestamp", "unixtime", "epoch"));
}

/* The number that a word such as Jan, Q1 or W05 gives a part, or its seconds of the day. */
static double part_in_words(enum fps_time_part part, struct fps_field field)
{
    static const enum fps_notation notations[] = {[FPS_PART_QUARTER] = FPS_AS_QUARTER_NAME,
                                                  [FPS_PART_MONTH] = FPS_AS_MONTH_NAME,
                                                  [FPS_PART_WEEK] = FPS_AS_COUNT,
                                                  [FPS_PART_DAY] = FPS_AS_COUNT,
                                                  [FPS_PART_CLOCK] = FPS_AS_CLOCK};
    double value = fps_period_parse(field, part <= FPS_PART_CLOCK ? notations[part] : FPS_AS_COUNT,
                                    FPS_DATES_AUTO, NULL);
    return part > FPS_PART_MONTH ? value
                                 : 1 + round(value / FPS_MONTH_SECONDS * parts[part].max / 12);
}

static double part_of(enum fps_time_part part, struct fps_field field)
{
    double value = NAN;
    char padded[8];
    if (part == FPS_PART_CLOCK && field.size <= 6 &&
        fps_field_is_integer(field)) { /* 930 is 09:30 */
        g_snprintf(padded, sizeof padded, "%.*s%.*s", (int)((field.size <= 4 ? 4 : 6) - field.size),
                   "000", (int)field.size, field.text);
        field = fps_text_field(padded);
    }
    if (part == FPS_PART_CLOCK)
        return part_in_words(part, field);
    if (!fps_field_real(field, '.', &value))
        value = part_in_words(part, field);
    return value >= parts[part].min && value <= parts[part].max &&
                   (value == floor(value) || part >= FPS_PART_HOUR)
               ? value
               : NAN;
}

static double add_part(const fps_series_format *format, double time, enum fps_time_part part,
                       double value)
{
    if (isnan(time + value))
        return NAN;
    if (part > FPS_PART_WEEK)
        return time + (value - parts[part].min) * parts[part].seconds;
    int year = (int)round(1970 + time / (12 * FPS_MONTH_SECONDS)), index = (int)value;
    if (part == FPS_PART_WEEK)
        return fps_week_start(year, index);
    if (part == FPS_PART_QUARTER)
        return fps_date_of(year, 3 * index - 2, 1);
    return fps_date_of(year - (format->first_month > 0 && index > (int)format->first_month), index,
                       1);
}

double fps_series_time_of(const fps_series_format *format, const struct fps_series_binding *binding,
                          const struct fps_record *record, enum fps_date_order order,
                          unsigned *traits)
{
    double time =
        fps_period_parse(fps_record_field(record, binding->time), format->notation, order, traits);
    for (unsigned part = 0; format->used_parts >> part != 0; part++)
        if (fps_series_has_part(format, part))
            time = add_part(format, time, part,
                            part_of(part, fps_record_field(record, binding->parts[part])));
    return time;
}

bool fps_series_check_parts(const fps_series_format *format,
                            const struct fps_series_binding *binding,
                            const struct fps_record *record, GError **error)
{
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++) {
        if (!fps_series_has_part(format, part))
            continue;
        struct fps_cell cell = {record, binding->parts[part], .role = *parts[part].names};
        if (isnan(part_of(part, fps_cell_field(cell))))
            return fps_cell_fail(cell, "does not fit the calendar or the clock", error);
    }
    return true;
}

enum fps_notation fps_series_notation(const fps_series_format *format)
{
    return format->time_kind != FPS_TIME_DATE              ? FPS_AS_NUMBER
           : format->used_parts >> FPS_PART_DAY != 0       ? FPS_AS_DATE
           : fps_series_has_part(format, FPS_PART_WEEK)    ? FPS_AS_WEEK
           : fps_series_has_part(format, FPS_PART_MONTH)   ? FPS_AS_MONTH
           : fps_series_has_part(format, FPS_PART_QUARTER) ? FPS_AS_QUARTER
                                                           : format->notation;
}

struct fps_date_text fps_series_format_time(const fps_series_format *format, double time)
{
    return fps_period_format(time, fps_series_notation(format), format->date_traits);
}

/* Choosing the parts */

struct search {
    const struct fps_series_sample *sample;
    const bool *is_taken;
    fps_series_format *format;
};

static struct fps_field cell_at(const struct search *search, size_t record, size_t column)
{
    return fps_record_field(&search->sample->records[record], column);
}

bool fps_series_times_repeat(const struct fps_series_sample *sample,
                             const fps_series_format *format)
{
    g_autofree uint64_t *hashes = g_new0(uint64_t, sample->count + 1);
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t r = 0; r < sample->count; r++) {
        for (size_t column = 0; column < sample->width; column++)
            if (fps_series_is_time(format, column))
                hashes[r] = fps_mix64(
                    hashes[r] + fps_field_hash(fps_record_field(&sample->records[r], column)));
        g_hash_table_add(distinct, &hashes[r]);
    }
    return 4 * (size_t)g_hash_table_size(distinct) <= 3 * sample->count;
}

/* Numbers need one of the part's names, but for months right after the year in a file without a
 * header. Words such as Jan or 18:30 need none. */
static size_t find_part(const struct search *search, enum fps_time_part part, double min_peak)
{
    size_t found = FPS_NO_COLUMN;
    for (size_t column = 0; column < search->sample->width; column++) {
        struct fps_run run = {0};
        bool has_words = part <= FPS_PART_MONTH || part == FPS_PART_CLOCK;
        for (size_t r = 0; r < search->sample->count; r++) {
            fps_run_add(&run, part_of(part, cell_at(search, r, column)));
            has_words &= !fps_field_is_number(cell_at(search, r, column));
        }
        if (search->is_taken[column] || fps_series_is_time(search->format, column) ||
            10 * (run.count + 1) <= 9 * search->sample->count || run.count == 0 ||
            run.max < min_peak)
            continue;
        if (fps_name_is(fps_series_name_at(search->sample, column), parts[part].names))
            return column;
        bool follows_year = search->sample->names == NULL && part == FPS_PART_MONTH &&
                            column == search->format->time.place + 1 && run.max == 12;
        found = (has_words || follows_year) && found == FPS_NO_COLUMN ? column : found;
    }
    return found;
}

static bool take_part(const struct search *search, enum fps_time_part part, double min_peak)
{
    size_t column = fps_series_times_repeat(search->sample, search->format)
                        ? find_part(search, part, min_peak)
                        : FPS_NO_COLUMN;
    if (column == FPS_NO_COLUMN)
        return false;
    search->format->parts[part] = fps_series_column_at(search->sample, column);
    search->format->used_parts |= 1U << part;
    return true;
}

/* If the year changes between two months in a row that are not December and January, the later of
 * them begins a fiscal year. */
static unsigned find_first_month(const struct search *search)
{
    const fps_series_format *format = search->format;
    double years[2] = {NAN, NAN}, months[2] = {NAN, NAN};
    for (size_t r = 0; r < search->sample->count; r++) {
        years[r % 2] = fps_period_parse(cell_at(search, r, format->time.place), format->notation,
                                        FPS_DATES_AUTO, NULL);
        months[r % 2] =
            part_of(FPS_PART_MONTH, cell_at(search, r, format->parts[FPS_PART_MONTH].place));
        double step = months[1] - months[0];
        if (fabs(step) == 1 && round((years[1] - years[0]) / (12 * FPS_MONTH_SECONDS)) == step)
            return (unsigned)fmin(months[0], months[1]);
    }
    return 0;
}

/* Returns whether the parts reach down to a day. A `week` up to 6 is one of the month, and a `day`
 * up to 7 may be one of the week. */
static bool take_parts_of_year(const struct search *search)
{
    bool has_days = find_part(search, FPS_PART_DAY, 8) != FPS_NO_COLUMN ||
                    (find_part(search, FPS_PART_DAY, 1) != FPS_NO_COLUMN &&
                     (find_part(search, FPS_PART_HOUR, 0) != FPS_NO_COLUMN ||
                      find_part(search, FPS_PART_CLOCK, 0) != FPS_NO_COLUMN));
    if (find_part(search, FPS_PART_DAY, 32) != FPS_NO_COLUMN)
        return take_part(search, FPS_PART_DAY, 32);
    if (!has_days && take_part(search, FPS_PART_WEEK, 13))
        return false;
    if (take_part(search, FPS_PART_MONTH, 5) ||
        (!take_part(search, FPS_PART_QUARTER, 1) && take_part(search, FPS_PART_MONTH, 1)))
        search->format->first_month = find_first_month(search);
    else if (search->format->used_parts != 0)
        return false;
    return has_days && take_part(search, FPS_PART_DAY, 1);
}

/* Spreadsheets write midnight after a date that has no time of day. */
static bool has_clock(const struct search *search)
{
    const fps_series_format *format = search->format;
    for (size_t r = 0; r < search->sample->count; r++) {
        struct fps_field field = cell_at(search, r, format->time.place);
        for (unsigned order = FPS_DAY_FIRST; order < FPS_DATE_ORDERS; order++)
            if (fmod(fps_period_parse(field, format->notation, order, NULL), FPS_DAY_SECONDS) > 0)
                return true;
    }
    return false;
}

void fps_series_choose_parts(const struct fps_series_sample *sample, const bool *is_taken,
                             fps_series_format *format)
{
    struct search search = {sample, is_taken, format};
    enum fps_notation notation = format->notation;
    bool has_day = notation == FPS_AS_DATE || notation == FPS_AS_DIGITS;
    if (notation == FPS_AS_YEAR || notation == FPS_AS_YEAR_SPAN)
        has_day = take_parts_of_year(&search);
    else if (notation == FPS_AS_MONTH)
        has_day = take_part(&search, FPS_PART_DAY, 8);
    if (!has_day || has_clock(&search))
        return;
    size_t clock = find_part(&search, FPS_PART_CLOCK, 0);
    if (clock != FPS_NO_COLUMN && clock != find_part(&search, FPS_PART_HOUR, 0))
        take_part(&search, FPS_PART_CLOCK, 0);
    else if (take_part(&search, FPS_PART_HOUR, 0) && take_part(&search, FPS_PART_MINUTE, 0))
        take_part(&search, FPS_PART_SECOND, 0);
    format->date_traits |= format->used_parts >> FPS_PART_CLOCK != 0 ? FPS_DATE_HAS_CLOCK : 0;
}
