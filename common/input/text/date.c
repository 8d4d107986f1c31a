#include "common/input/text/date.h"

#include <math.h>
#include <time.h>

#define DAY 86400.0

enum {
    MAX_DATE_BYTES = 64,
    FIRST_SHORT_YEAR = 69, /* as POSIX has it: 69 is 1969, and 68 is 2068 */
};

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* One component of a date: a number, or the name of a month, which has `digits` -1. */
struct component {
    int value, digits;
};

static struct component take_number(const char **at, int max_digits)
{
    struct component component = {0};
    for (; g_ascii_isdigit(**at) && component.digits < max_digits; component.digits++)
        component.value = 10 * component.value + *(*at)++ - '0';
    return component;
}

/* Reads at least three letters of one of `names`. Returns its number from 1, or 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t length = 0;
    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if (g_ascii_strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

static bool take_word(const char **at, const char *word)
{
    bool is_there = g_ascii_strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip(const char **at, const char *marks)
{
    *at += strspn(*at, marks);
}

static struct component take_component(const char **at)
{
    int month = take_name(at, months, 12);
    return month > 0 ? (struct component){month, -1} : take_number(at, 8);
}

static bool take_day(const char **at, enum fps_date_order order, struct tm *time)
{
    if (take_name(at, weekdays, 7) > 0)
        skip(at, ", ");
    struct component p[3] = {take_component(at), {0}, {0}};
    char mark = **at;
    if (p[0].digits == 8) {
        p[2] = (struct component){p[0].value % 100, 2};
        p[1] = (struct component){p[0].value / 100 % 100, 2};
        p[0] = (struct component){p[0].value / 10000, 4};
    }
    for (size_t i = 1; i < 3 && p[i].digits == 0; i++) {
        skip(at, "-/., ");
        p[i] = take_component(at);
    }
    if (p[2].digits == 0 && **at == '\0' && p[0].digits == 4 && (mark == '-' || mark == '/'))
        p[2] = (struct component){1, 1};
    bool is_named = p[0].digits < 0 || p[1].digits < 0;
    bool month_leads = is_named ? p[0].digits < 0 : order == FPS_MONTH_FIRST && mark != '.';
    struct component year = p[p[0].digits == 4 ? 0 : 2];
    struct component month = p[p[0].digits != 4 && month_leads ? 0 : 1];
    struct component day = p[p[0].digits == 4 ? 2 : month_leads];
    if (year.digits == 2)
        year.value += year.value >= FIRST_SHORT_YEAR ? 1900 : 2000;
    *time =
        (struct tm){.tm_year = year.value - 1900, .tm_mon = month.value - 1, .tm_mday = day.value};
    return (year.digits == 2 || year.digits == 4) && day.digits > 0 && day.digits <= 2 &&
           month.digits <= 2 && month.value >= 1 && month.value <= 12 && day.value <= 31 &&
           g_date_valid_dmy((GDateDay)day.value, (GDateMonth)month.value, (GDateYear)year.value);
}

/* Seconds since midnight, or NaN. */
static double take_clock(const char **at)
{
    struct component hour = take_number(at, 2), second = {0};
    bool has_colons = take_word(at, ":");
    struct component minute = take_number(at, 2);
    if (!has_colons || take_word(at, ":"))
        second = take_number(at, 2);
    double fraction = 0, place = 1;
    if (second.digits > 0 && (**at == '.' || **at == ','))
        for (++*at; g_ascii_isdigit(**at); ++*at)
            fraction += (**at - '0') * (place /= 10);
    skip(at, " ");
    bool is_morning = take_word(at, "am"), is_evening = !is_morning && take_word(at, "pm");
    if (hour.digits == 0 || (has_colons && minute.digits != 2) || minute.value > 59 ||
        second.value > 60 || hour.value > (is_morning || is_evening ? 12 : 24))
        return NAN;
    if (is_morning || is_evening)
        hour.value = hour.value % 12 + (is_evening ? 12 : 0);
    return 3600.0 * hour.value + 60.0 * minute.value + second.value + fraction;
}

/* Seconds ahead of UTC. */
static double take_zone(const char **at, unsigned *traits)
{
    skip(at, " ");
    if (take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt"))
        *traits |= FPS_DATE_HAS_ZONE;
    if (**at != '+' && **at != '-')
        return 0;
    double sign = *(*at)++ == '-' ? -1 : 1;
    struct component hours = take_number(at, 2);
    take_word(at, ":");
    struct component minutes = take_number(at, 2);
    *traits |= FPS_DATE_HAS_ZONE;
    return hours.digits > 0 && hours.value <= 14 && minutes.value < 60
               ? sign * (3600.0 * hours.value + 60.0 * minutes.value)
               : NAN;
}

double fps_date_parse(struct fps_field field, enum fps_date_order order, unsigned *traits)
{
    char text[MAX_DATE_BYTES];
    if (field.size >= sizeof text)
        return NAN;
    memcpy(text, field.text, field.size);
    text[field.size] = '\0';
    const char *at = text;
    struct tm time;
    if (!take_day(&at, order, &time))
        return NAN;
    double seconds = (double)timegm(&time);
    unsigned found = take_word(&at, "t") ? FPS_DATE_HAS_T : 0;
    skip(&at, ", ");
    if (*at != '\0') {
        found |= FPS_DATE_HAS_CLOCK;
        seconds += take_clock(&at);
        seconds -= take_zone(&at, &found);
    }
    if (*at != '\0')
        return NAN;
    if (traits != NULL && !isnan(seconds))
        *traits |= found;
    return seconds;
}

bool fps_field_is_date(struct fps_field field)
{
    return !isnan(fps_date_parse(field, FPS_DAY_FIRST, NULL)) ||
           !isnan(fps_date_parse(field, FPS_MONTH_FIRST, NULL));
}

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
    return later != NULL
               ? (double)g_date_time_to_unix(later) - (is_last ? DAY : 0) + seconds - whole
               : seconds + steps * step;
}
