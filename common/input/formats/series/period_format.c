/* Prints periods, and continues those that come round again. */
#include "common/input/formats/series/period.h"

#include <math.h>
#include <time.h>

static const struct {
    const char *name;
    double cycle;
} notations[FPS_NOTATIONS] = {
    [FPS_AS_DATE] = {"dates", 0},
    [FPS_AS_YEAR_SPAN] = {"fiscal years", 0},
    [FPS_AS_YEAR] = {"years", 0},
    [FPS_AS_HALF] = {"half-years", 0},
    [FPS_AS_QUARTER] = {"quarters", 0},
    [FPS_AS_MONTH] = {"months", 0},
    [FPS_AS_WEEK] = {"weeks", 0},
    [FPS_AS_DIGITS] = {"dates", 0},
    [FPS_AS_NUMBER] = {"numbers", 0},
    [FPS_AS_CLOCK] = {"times of day", FPS_DAY_SECONDS},
    [FPS_AS_WEEKDAY] = {"days of the week", 7 * FPS_DAY_SECONDS},
    [FPS_AS_MONTH_NAME] = {"months without a year", 12 * FPS_MONTH_SECONDS},
    [FPS_AS_QUARTER_NAME] = {"quarters without a year", 12 * FPS_MONTH_SECONDS},
    [FPS_AS_COUNT] = {"numbered periods", 0},
};

const char *fps_notation_name(enum fps_notation notation)
{
    return notations[notation].name;
}

double fps_notation_cycle(enum fps_notation notation)
{
    return notations[notation].cycle;
}

double fps_period_next(double time, enum fps_notation notation, double last)
{
    double cycle = fps_notation_cycle(notation);
    if (cycle == 0 || !isfinite(last))
        return time;
    double cycles = round((last - time) / cycle), nearest = fps_date_advance(time, cycle, cycles);
    return nearest >= last ? nearest : fps_date_advance(time, cycle, cycles + 1);
}

double fps_nearest_century(double time, double near)
{
    return fps_add_centuries(time, round((near - time) / FPS_CENTURY_SECONDS));
}

double fps_centuries_to_follow(double time, double last)
{
    return floor((last - time) / FPS_CENTURY_SECONDS + 0.25);
}

struct fps_date_text fps_period_format(double time, enum fps_notation notation, unsigned traits)
{
    struct fps_date_text out =
        fps_date_format(time, notation == FPS_AS_CLOCK ? FPS_DATE_HAS_CLOCK : traits);
    struct tm day;
    gmtime_r(&(time_t){(time_t)fmin(fmax(time, -6e10), 25e10)}, &day);
    int year = day.tm_year + 1900;
    if (notation == FPS_AS_NUMBER || notation == FPS_AS_COUNT)
        g_ascii_formatd(out.text, sizeof out.text, time == floor(time) ? "%.19g" : "%.15g", time);
    else if (notation == FPS_AS_YEAR_SPAN)
        g_snprintf(out.text, sizeof out.text, "%d-%02d", year - 1, year % 100);
    else if (notation == FPS_AS_YEAR)
        g_snprintf(out.text, sizeof out.text, "%d", year);
    else if (notation == FPS_AS_HALF)
        g_snprintf(out.text, sizeof out.text, "%dH%d", year, day.tm_mon / 6 + 1);
    else if (notation == FPS_AS_QUARTER)
        g_snprintf(out.text, sizeof out.text, "%dQ%d", year, day.tm_mon / 3 + 1);
    else if (notation == FPS_AS_QUARTER_NAME)
        g_snprintf(out.text, sizeof out.text, "Q%d", day.tm_mon / 3 + 1);
    else if (notation == FPS_AS_MONTH)
        strftime(out.text, sizeof out.text, "%Y-%m", &day);
    else if (notation == FPS_AS_WEEK)
        strftime(out.text, sizeof out.text, "%G-W%V", &day);
    else if (notation == FPS_AS_WEEKDAY)
        strftime(out.text, sizeof out.text, "%a", &day);
    else if (notation == FPS_AS_MONTH_NAME)
        strftime(out.text, sizeof out.text, "%b", &day);
    else if (notation == FPS_AS_CLOCK)
        memmove(out.text, strchr(out.text, ' ') + 1, strlen(strchr(out.text, ' ')));
    return out;
}
