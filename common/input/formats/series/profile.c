/* What the name and the sampled cells of one column of a series show. */
#include "common/input/formats/series/choose.h"
#include "common/input/text/cell.h"

#include <math.h>

bool fps_name_is(const char *name, const char *const *words)
{
    g_autoptr(GString) bare = g_string_new(NULL);
    for (const char *at = name; at != NULL && *at != '\0' && *at != '(' && *at != '['; at++)
        if (g_ascii_isalnum(*at) || (*at & 0x80) != 0)
            g_string_append_c(bare, *at);
    return fps_field_among_any_case(fps_text_field(bare->str), words);
}

char *fps_series_column_name(const struct fps_series_column *column)
{
    return column->name != NULL && *column->name != '\0'
               ? g_strdup(fps_text_excerpt(column->name).text)
               : g_strdup_printf("column %" G_GUINT64_FORMAT, column->place + 1);
}

struct fps_excerpt fps_series_title_at(const struct fps_series_sample *sample, size_t column)
{
    g_autofree char *name = fps_series_column_name(
        &(struct fps_series_column){(char *)fps_series_name_at(sample, column), .place = column});
    return fps_text_excerpt(name);
}

void fps_run_add(struct fps_run *run, double value)
{
    if (isnan(value))
        return;
    if (run->count++ == 0)
        run->first = run->last = run->min = run->max = value;
    double step = value - run->last;
    run->rises += step > 0;
    run->falls += step < 0;
    /* Months differ in length by a tenth. */
    run->even_steps += step != 0 && fabs(step - run->step) <= 0.11 * fabs(step);
    run->step = step != 0 ? step : run->step;
    run->min = fmin(run->min, value);
    run->max = fmax(run->max, value);
    run->last = value;
}

bool fps_run_is_directed(const struct fps_run *run)
{
    return MAX(run->rises, run->falls) >= 3 * MIN(run->rises, run->falls);
}

bool fps_run_has_size_of_unix_time(const struct fps_run *run)
{
    double unit = pow(1000, floor(log(run->min / 6e8) / log(1000)));
    return run->min > 6e8 && unit <= 1e9 && run->max < 3e9 * unit;
}

/* A `time` that goes up and down is a duration. */
bool fps_series_is_timestamps(const char *name, const struct fps_series_profile *profile)
{
    return fps_run_has_size_of_unix_time(&profile->run) &&
           (fps_name_has(name,
                         FPS_WORDS("created", "updated", "modified", "timestamp", "ts", "date",
                                   "datetime", "dt", "epoch", "unix", "unixtime", "utc")) ||
            (fps_name_has(name, FPS_WORDS("at", "on", "time", "when")) &&
             fps_run_is_directed(&profile->run)));
}

/* Also a number with stray marks, whose column is then refused and not passed over. */
static bool is_amount(struct fps_field field)
{
    size_t digits = 0, letters = 0;
    for (size_t i = 0; i < field.size; i++) {
        digits += g_ascii_isdigit(field.text[i]);
        letters += g_ascii_isalpha(field.text[i]);
    }
    return fps_amount_parse(field, &(struct fps_amount){0}) || (digits > 0 && letters == 0);
}

static bool is_time(struct fps_field field)
{
    return fps_field_is_date(field) ||
           (memchr(field.text, 'Q', field.size) != NULL &&
            !isnan(fps_period_parse(field, FPS_AS_QUARTER, FPS_DATES_AUTO, NULL))) ||
           !isnan(fps_period_parse(field, FPS_AS_CLOCK, FPS_DATES_AUTO, NULL)) ||
           !isnan(fps_period_parse(field, FPS_AS_WEEKDAY, FPS_DATES_AUTO, NULL));
}

static void add_number(struct fps_series_profile *profile, struct fps_field field, double value)
{
    profile->numbers++;
    profile->integers += fps_field_is_integer(field);
    profile->is_binary &= value == 0 || value == 1;
    profile->counts &= profile->run.count == 0 || fabs(value - profile->run.last) == 1;
    fps_run_add(&profile->run, value);
}

struct fps_series_profile fps_series_profile_of(const struct fps_series_sample *sample,
                                                size_t column)
{
    struct fps_series_profile profile = {.is_binary = true, .counts = true};
    for (size_t r = 0; r < sample->count; r++) {
        struct fps_cell cell = {&sample->records[r], column, .missing = sample->input->missing};
        struct fps_field field = fps_cell_field(cell);
        if (fps_cell_is_empty(cell) || fps_field_is_missing_marker(field))
            continue;
        profile.filled++;
        double value = fps_period_parse(field, FPS_AS_NUMBER, FPS_DATES_AUTO, NULL);
        if (!isnan(value))
            add_number(&profile, field, value);
        else if (!is_time(field) && is_amount(field) &&
                 !(column == 0 && g_ascii_isdigit(*field.text) &&
                   fps_field_resembles_period(field)))
            profile.amounts++;
        else
            profile.periods += is_time(field) || fps_field_resembles_period(field);
    }
    profile.is_binary &= profile.numbers > 0 && profile.amounts == 0;
    profile.counts &= profile.numbers > 1 && MIN(profile.run.rises, profile.run.falls) == 0;
    return profile;
}

struct fps_run fps_series_run_of(const struct fps_series_sample *sample, size_t column,
                                 enum fps_notation notation)
{
    struct fps_run run = {0};
    for (size_t r = 0; r < sample->count; r++) {
        double time = NAN;
        unsigned traits = 0;
        for (unsigned order = FPS_DAY_FIRST;
             isnan(time) && order <= (notation == FPS_AS_DATE ? FPS_YEAR_FIRST : FPS_DAY_FIRST);
             order++)
            time = fps_period_parse(fps_record_field(&sample->records[r], column), notation, order,
                                    &traits);
        if (traits & FPS_DATE_HAS_SHORT_YEAR && run.count > 0)
            time = fps_nearest_century(time, run.last);
        if (!(traits & FPS_DATE_IS_NAMED_MONTH)) /* which is left to FPS_AS_MONTH */
            fps_run_add(&run, time);
    }
    return run;
}
