#include "apps/forecast/calendar.h"

#include "common/robust/aggregate.h"

#include <math.h>

#define MAX_HOLIDAY_DAYS 11.0 /* from the last record before it to the first after it */

enum {
    MIN_EMPTY_SLOTS = 4, /* that the history must pass before they count as a closure */
    RARE = 5,            /* a slot is closed if others have so many times its records */
};

static double modulo(double value, double period)
{
    return value - period * floor(value / period);
}

/* How long after the start of its last occurrence `time` is. */
static double into(const struct fps_calendar *calendar, const struct fps_closure *closure,
                   double time)
{
    return modulo(time - closure->start, 7 * calendar->day);
}

static double next_open(const struct fps_calendar *calendar, double time)
{
    time += calendar->step;
    for (size_t i = 0; i < calendar->closure_count; i++) {
        double past = into(calendar, &calendar->closures[i], time);
        if (past < calendar->closures[i].length)
            return time + calendar->closures[i].length -
                   calendar->slot * floor(past / calendar->slot);
    }
    return time;
}

double fps_calendar_advance(const struct fps_calendar *calendar, double time, double steps)
{
    if (calendar->closure_count == 0)
        return calendar->is_dated ? fps_date_advance(time, calendar->step, steps)
                                  : time + steps * calendar->step;
    for (size_t i = 0; (double)i < steps; i++)
        time = next_open(calendar, time);
    return time;
}

/* Holidays, early closings and changes of the clock all lengthen a closure or take whole days. */
static bool is_holiday(const struct fps_calendar *calendar, double from, double to)
{
    bool is_closed = to - from >= calendar->day + calendar->step / 2;
    for (size_t i = 0; i < calendar->closure_count; i++)
        is_closed |= into(calendar, &calendar->closures[i], to) < to - from;
    return is_closed && to - from <= MAX_HOLIDAY_DAYS * calendar->day;
}

size_t fps_calendar_missing(const struct fps_calendar *calendar, double from, double to, size_t max)
{
    size_t count = (size_t)fmin(fmax(round((to - from) / calendar->step) - 1, 0), (double)max);
    if (count == 0 || calendar->closure_count == 0)
        return count;
    if (is_holiday(calendar, from, to))
        return 0;
    for (count = 0; count < max && (from = next_open(calendar, from)) < to - calendar->step / 2;)
        count++;
    return count;
}

/* Fitting */

/* Rounds `step` to whole months, if most times are that far apart by the calendar. The length alone
 * cannot tell: a quarter may also be 13 weeks. */
static double round_to_months(const double *times, size_t count, double step)
{
    double months = round(step / FPS_MONTH_SECONDS) * FPS_MONTH_SECONDS;
    size_t matches = 0;
    for (size_t r = 1; months > 0 && r < count; r++)
        matches += fps_date_advance(times[r - 1], months, 1) == times[r];
    return 2 * matches >= count ? months : step;
}

/* The length of a day, if numbers have the size of a spreadsheet's dates, or of seconds or a
 * fraction of them since 1970. Otherwise 0. */
static double day_of_numbers(double time)
{
    for (int digits = 0; digits <= 9; digits += 3)
        if (time > 3e8 * pow(10, digits) && time < 4e9 * pow(10, digits))
            return FPS_DAY_SECONDS * pow(10, digits);
    return time > 2e4 && time < 7e4 ? 1 : 0;
}

/* The history in slots of about a step, of which slot 0 has its first record in the middle. */
struct slots {
    const double *times;
    size_t count;
    double origin, width;
    size_t per_day;
    bool *is_closed; /* for each slot of the week */
};

static double slot_of(const struct slots *slots, double time)
{
    return floor((time - slots->origin) / slots->width);
}

static void close_run(const struct slots *slots, size_t first, size_t length, size_t period)
{
    for (size_t start = first; start < first + 7 * slots->per_day; start += period)
        for (size_t s = start; s < start + length; s++)
            slots->is_closed[s % (7 * slots->per_day)] = true;
}

static bool covers_weekend(const struct slots *slots, size_t first, size_t length)
{
    double sunday = fps_date_of(1970, 1, 4), start = slots->origin + (double)first * slots->width;
    double size = (double)length * slots->width;
    return size >= 2 * FPS_DAY_SECONDS && size < 3 * FPS_DAY_SECONDS &&
           modulo(sunday - start, 7 * FPS_DAY_SECONDS) < size;
}

/* Closes the runs of slots that are empty each time that they come round in `period` slots. A run
 * must have been passed twice, or once if it is a weekend. */
static void close_empty_runs(const struct slots *slots, size_t period, bool is_dated)
{
    g_assert(period > 0);
    g_autofree size_t *seen = g_new0(size_t, period);
    size_t most = 0, open = 0;
    double last = -1;
    for (size_t r = 0; r < slots->count; r++) {
        double slot = slot_of(slots, slots->times[r]);
        size_t s = (size_t)fmod(slot, (double)period);
        seen[s] += slot != last;
        open = seen[s] > most ? s : open;
        most = MAX(most, seen[s]);
        last = slot;
    }
    for (size_t s = open + 1, length = 0; s <= open + period; s++) {
        if (RARE * seen[s % period] < most) {
            length++;
            continue;
        }
        size_t first = (s - length) % period;
        double passes =
            fmin(floor((last - (double)(first + length)) / (double)period) + 1, (double)most);
        if (length > 0 && 48 * length >= slots->per_day &&
            ((passes >= 2 && passes * (double)length >= MIN_EMPTY_SLOTS) ||
             (passes == 1 && is_dated && covers_weekend(slots, first, length))))
            close_run(slots, first, length, period);
        length = 0;
    }
}

/* Leaves the calendar without closures if there are too many to be a timetable. */
static void list_closures(struct fps_calendar *calendar, const struct slots *slots)
{
    size_t week = 7 * slots->per_day, count = 0;
    for (size_t s = 0; s < week; s++) {
        if (!slots->is_closed[s] || slots->is_closed[(s + week - 1) % week])
            continue;
        size_t length = 1;
        while (slots->is_closed[(s + length) % week])
            length++;
        if (count == FPS_MAX_CLOSURES)
            return;
        calendar->closures[count++] = (struct fps_closure){
            modulo(slots->origin + (double)s * slots->width, 7 * calendar->day),
            (double)length * slots->width};
    }
    calendar->closure_count = count;
}

static void find_closures(struct fps_calendar *calendar, const double *times, size_t count)
{
    double day = calendar->is_dated ? FPS_DAY_SECONDS : day_of_numbers(*times);
    if (!(calendar->step < 5 * day))
        return;
    size_t per_day = (size_t)CLAMP(floor(day / calendar->step + 0.1), 1, FPS_DAY_SECONDS);
    g_autofree bool *is_closed = g_new0(bool, 7 * per_day);
    double width = day / (double)per_day;
    struct slots slots = {times, count, *times - width / 2, width, per_day, is_closed};
    close_empty_runs(&slots, per_day, calendar->is_dated);
    close_empty_runs(&slots, 7 * per_day, calendar->is_dated);
    calendar->day = day;
    calendar->slot = width;
    list_closures(calendar, &slots);
}

size_t fps_calendar_fit(struct fps_calendar *calendar, const double *times, size_t count,
                        bool is_dated)
{
    g_autofree double *steps = g_new(double, count);
    size_t distinct = 0;
    for (size_t r = 1; r < count; r++)
        if ((steps[distinct] = times[r] - times[r - 1]) > 0)
            distinct++;
    *calendar = (struct fps_calendar){.step = 1, .is_dated = is_dated};
    if (distinct == 0)
        return 0;
    fps_robust_median(steps, distinct);
    calendar->step = steps[(distinct - 1) / 2];
    if (is_dated)
        calendar->step = round_to_months(times, count, calendar->step);
    find_closures(calendar, times, count);
    return distinct;
}

static const char *describe_closures(const struct fps_calendar *calendar)
{
    if (calendar->closure_count == 0)
        return "";
    return calendar->slot == calendar->day
               ? ", except on holidays and on the days of the week that have no records"
               : ", except on holidays and in the hours of the week that have no records";
}

char *fps_calendar_describe(const struct fps_calendar *calendar)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"year", 12 * FPS_MONTH_SECONDS},
                 {"month", FPS_MONTH_SECONDS},
                 {"week", 7 * FPS_DAY_SECONDS},
                 {"day", FPS_DAY_SECONDS},
                 {"hour", 3600},
                 {"minute", 60},
                 {"second", 1}};
    size_t u = 0;
    while (u + 1 < G_N_ELEMENTS(units) && fmod(calendar->step, units[u].seconds) != 0)
        u++;
    double count = calendar->step / units[u].seconds;
    if (!calendar->is_dated)
        return g_strdup_printf("%g%s", calendar->step, describe_closures(calendar));
    return g_strdup_printf("%g %s%s%s", count, units[u].name, count == 1 ? "" : "s",
                           describe_closures(calendar));
}
