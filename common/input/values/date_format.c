/* Prints times, and counts steps by the calendar. */
#include "common/input/values/date.h"

#include <math.h>
#include <time.h>

struct fps_date_text fps_date_format(double seconds, unsigned traits)
{
    struct fps_date_text out = {""};
    double micros = round(fmin(fmax(seconds, -6e10), 25e10) * 1e6), whole = floor(micros / 1e6);
    struct tm time;
    gmtime_r(&(time_t){(time_t)whole}, &time);
    size_t length = strftime(out.text, sizeof out.text,
                             !(traits & FPS_DATE_HAS_CLOCK) ? "%Y-%m-%d"
                             : traits & FPS_DATE_HAS_T      ? "%Y-%m-%dT%H:%M:%S"
                                                            : "%Y-%m-%d %H:%M:%S",
                             &time);
    if (traits & FPS_DATE_HAS_CLOCK && micros > whole * 1e6) {
        length += (size_t)g_snprintf(out.text + length, 8, ".%06.0f", micros - whole * 1e6);
        while (out.text[length - 1] == '0')
            out.text[--length] = '\0';
    }
    if (traits & FPS_DATE_HAS_ZONE)
        g_strlcat(out.text, "Z", sizeof out.text);
    return out;
}

double fps_date_advance(double seconds, double step, double steps)
{
    double count = step / FPS_MONTH_SECONDS, whole = floor(seconds);
    g_autoptr(GDateTime) start = count == floor(count) && fabs(count * steps) < 1e5
                                     ? g_date_time_new_from_unix_utc((gint64)whole)
                                     : NULL;
    /* From the first of the next month, so that the end of a month stays one. */
    g_autoptr(GDateTime) next = start != NULL ? g_date_time_add_days(start, 1) : NULL;
    bool is_last = next != NULL && g_date_time_get_day_of_month(next) == 1;
    g_autoptr(GDateTime) later =
        next != NULL ? g_date_time_add_months(is_last ? next : start, (int)(count * steps)) : NULL;
    return later != NULL ? (double)g_date_time_to_unix(later) - (is_last ? FPS_DAY_SECONDS : 0) +
                               seconds - whole
                         : seconds + steps * step;
}
