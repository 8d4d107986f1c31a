/* Which column of a series a user expects to be forecast. */
#include "common/input/formats/series/choose.h"

#include <math.h>

/* How well a column would do as the label. The best is taken, and the last in a tie. */
enum fitness {
    UNFIT,
    WORDS,
    AUXILIARY,  /* an id, a counter, a flag by its name, or a part of the calendar */
    FEW_VALUES, /* a flag or a constant, as far as the sample goes */
    STATISTIC,  /* of another column, such as its uncertainty */
    QUANTITY,
    NAMED_VALUE,
    CLOSING_PRICE,
    NAMED_LABEL,
};

static const char *const outcomes[] = {"sales", "demand", "revenue", "consumption", NULL};
static const char *const prices[] = {"price",       "prices",   "close",      "bid",    "ask",
                                     "rate",        "open",     "preis",      "kurs",   "schluss",
                                     "schlusskurs", "prix",     "cours",      "precio", "cierre",
                                     "prezzo",      "chiusura", "fechamento", NULL};

/* Under a name such as `time`, numbers that go up and down are durations. */
static bool is_of_calendar(const char *name, const struct fps_series_profile *profile)
{
    return fps_name_is_of_calendar(name) &&
           (fps_run_is_directed(&profile->run) ||
            (profile->integers == profile->filled && !fps_name_is(name, FPS_WORDS("time"))));
}

static bool is_named_auxiliary(const char *name)
{
    return fps_name_has(name, FPS_WORDS("id", "flag", "flags", "is", "has", "code", "status",
                                        "unnamed", "note", "notes", "footnotes", "comment",
                                        "comments", "remarks")) ||
           fps_name_is(name, FPS_WORDS("row", "rownum", "idx", "seq", "quality", "qc", "version",
                                       "lat", "lon", "latitude", "longitude", "store", "station"));
}

static bool is_row_counter(const char *name, const struct fps_series_profile *profile)
{
    return profile->counts && profile->integers == profile->filled &&
           !fps_name_has(name, outcomes) &&
           (profile->run.min == 0 || profile->run.min == 1 ||
            fps_name_is(name, FPS_WORDS("index", "n", "no", "counter", "record")));
}

static bool is_named_close(const char *name)
{
    return fps_name_has(name, FPS_WORDS("close")) &&
           !fps_name_has(name, FPS_WORDS("prev", "previous", "time"));
}

static bool is_adjusted(const char *name)
{
    return fps_name_has(name, FPS_WORDS("adj", "adjusted"));
}

/* Feeds of price bars abbreviate open, high, low and close. */
static bool is_abbreviated_close(const struct fps_series_sample *sample, const char *name)
{
    size_t others = 0;
    for (size_t column = 0; fps_name_is(name, FPS_WORDS("c")) && column < sample->width; column++)
        others += fps_name_is(fps_series_name_at(sample, column), FPS_WORDS("o", "h", "l"));
    return others == 3;
}

/* In a table of prices, with columns such as Open, High and Low, or a market cap. */
static bool is_closing_price(const struct fps_series_sample *sample, const char *name)
{
    bool is_price =
        fps_name_is(name, FPS_WORDS("price", "prices", "last", "settle", "closingprice"));
    bool has_close = false, has_open = false;
    for (size_t column = 0; (is_price || is_named_close(name)) && column < sample->width;
         column++) {
        const char *other = fps_series_name_at(sample, column);
        has_close |= is_named_close(other) && !is_adjusted(other);
        has_open |= fps_name_has(other, FPS_WORDS("open", "marketcap", "mcap")) ||
                    fps_name_is(other, FPS_WORDS("marketcap", "marketcaps"));
    }
    if (!is_named_close(name) || is_adjusted(name))
        return !has_close && has_open;
    return has_open || g_str_has_suffix(name, "Close") ||
           fps_name_is(name, FPS_WORDS("close", "closelast", "closeprice"));
}

bool fps_series_is_named_label(const struct fps_series_sample *sample, size_t column)
{
    const char *name = fps_series_name_at(sample, column);
    if (name == NULL || !fps_name_is_label(fps_text_field(name)))
        return false;
    struct fps_series_profile profile = fps_series_profile_of(sample, column);
    return 2 * profile.periods <= profile.filled;
}

static bool is_named_statistic(const char *name)
{
    return fps_name_has(name, FPS_WORDS("uncertainty", "unc", "sd", "std", "stdev", "stddev",
                                        "sdev", "stderr", "sigma", "deviation", "variance", "ci",
                                        "moe", "confidence", "ndays", "nobs", "observations"));
}

/* A column with some numbers among its words is a quantity whose other cells are errors. */
static enum fitness fitness_of(const struct fps_series_sample *sample, size_t column)
{
    const char *name = fps_series_name_at(sample, column);
    struct fps_series_profile profile = fps_series_profile_of(sample, column);
    const struct fps_run *run = &profile.run;
    if (fps_series_is_named_label(sample, column))
        return NAMED_LABEL;
    if (4 * (profile.numbers + profile.amounts) < profile.filled ||
        (profile.filled == 0 && (name == NULL || *name == '\0')))
        return WORDS;
    if (is_closing_price(sample, name) || is_abbreviated_close(sample, name))
        return CLOSING_PRICE;
    if (fps_name_is(name, FPS_WORDS("value", "obsvalue")))
        return NAMED_VALUE;
    if (is_named_auxiliary(name) || is_of_calendar(name, &profile) ||
        is_row_counter(name, &profile) || fps_series_is_timestamps(name, &profile))
        return AUXILIARY;
    if (profile.is_binary ||
        (profile.numbers == profile.filled && run->count > 1 && run->min == run->max))
        return FEW_VALUES;
    return is_named_statistic(name) ? STATISTIC : QUANTITY;
}

/* Whether the names speak against taking the last quantity in place of an earlier one. A volume
 * may be the sales at a price, or the trade behind it; an error may be a rate of its own, or the
 * margin of the earlier column. */
static bool is_rival(const char *earlier, const char *last)
{
    if (fps_name_has(last, FPS_WORDS("volume", "volumes", "volumen", "volumi", "vol", "trades",
                                     "turnover", "cap")) &&
        fps_name_has(earlier, prices))
        return true;
    if (fps_name_has(last, outcomes) ||
        fps_name_has(last, FPS_WORDS("total", "count", "cnt", "quantity", "units", "profit",
                                     "orders", "value")))
        return false;
    return fps_name_has(earlier, outcomes) || fps_name_is(earlier, FPS_WORDS("average", "mean")) ||
           fps_name_has(last, FPS_WORDS("error", "err", "se", "lower", "upper", "change"));
}

/* Another column that the user may as well expect as the label, or FPS_NO_COLUMN. */
static size_t find_rival(const struct fps_series_sample *sample, const enum fitness *fitness,
                         size_t label, bool has_time)
{
    struct fps_run run = fps_series_profile_of(sample, label).run;
    bool may_be_time = !has_time && fps_run_has_size_of_unix_time(&run) && run.falls == 0;
    for (size_t column = 0; column < label; column++)
        if (fitness[column] == fitness[label] &&
            (fitness[label] == CLOSING_PRICE ||
             (fitness[label] == QUANTITY &&
              (may_be_time ||
               is_rival(fps_series_name_at(sample, column), fps_series_name_at(sample, label))))))
            return column;
    return FPS_NO_COLUMN;
}

static bool is_named_period(const char *name)
{
    struct fps_field field = fps_text_field(name != NULL ? name : "");
    return fps_field_resembles_period(field) || fps_weekday_of_name(field) > 0 ||
           (g_ascii_tolower(*field.text) == 'q' &&
            !isnan(fps_period_parse(field, FPS_AS_QUARTER_NAME, FPS_DATES_AUTO, NULL)));
}

/* In a table such as Year,Jan,...,Dec, time runs along each record too. */
static bool check_no_pivot(const struct fps_series_sample *sample, const enum fitness *fitness,
                           GError **error)
{
    size_t quantities = 0, periods = 0, last = 0;
    for (size_t column = 0; column < sample->width; column++) {
        quantities += fitness[column] == QUANTITY;
        if (fitness[column] > WORDS && is_named_period(fps_series_name_at(sample, column))) {
            periods++;
            last = column;
        }
    }
    return periods < 3 || 2 * periods <= quantities ||
           fps_fail(error, FPS_INVALID,
                    "its columns are periods, such as %s; rewrite it with one record for each "
                    "period, or to forecast a single column, set input.columns.label",
                    fps_series_title_at(sample, last).text);
}

static bool guess_label(const struct fps_series_sample *sample, const enum fitness *fitness,
                        bool has_time, size_t *label, GError **error)
{
    *label = 0;
    for (size_t column = 1; column < sample->width; column++)
        if (fitness[column] >= fitness[*label] && fitness[*label] != NAMED_LABEL)
            *label = column;
    if (fitness[*label] == UNFIT)
        return fps_fail(error, FPS_INVALID,
                        "no column is left to forecast; set input.columns.label");
    size_t rival = find_rival(sample, fitness, *label, has_time);
    return rival == FPS_NO_COLUMN ||
           fps_fail(error, FPS_INVALID,
                    "the column to forecast could be %s or %s; set input.columns.label",
                    fps_series_title_at(sample, rival).text,
                    fps_series_title_at(sample, *label).text);
}

bool fps_series_choose_label(const struct fps_series_sample *sample, const bool *is_ignored,
                             const fps_series_format *format, size_t *label, bool *may_be_label,
                             GError **error)
{
    g_autofree enum fitness *fitness = g_new0(enum fitness, sample->width + 1);
    for (size_t column = 0; column < sample->width; column++)
        if (!is_ignored[column] && !fps_series_is_time(format, column))
            fitness[column] = fitness_of(sample, column);
    if (!guess_label(sample, fitness, format->time_kind != FPS_TIME_NONE, label, error) ||
        (fitness[*label] == QUANTITY && !check_no_pivot(sample, fitness, error)))
        return false;
    for (size_t column = 0; column < sample->width; column++)
        may_be_label[column] = fitness[column] == FEW_VALUES && fitness[*label] <= QUANTITY &&
                               (column > *label || fitness[*label] < QUANTITY);
    return true;
}
