#include "common/input/values/date.h"

#include "common/input/values/date_scan.h"

#include <math.h>

enum {
    ALL_ORDERS = 1 << FPS_DAY_FIRST | 1 << FPS_MONTH_FIRST | 1 << FPS_YEAR_FIRST,
    DAYS_TO_1970 = 719469, /* from the last day of February in the year 0 */
};

double fps_date_of(int year, int month, int day)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > lengths[month - 1] ||
        (month == 2 && day == 29 && !g_date_is_leap_year((GDateYear)year)))
        return NAN;
    /* Counted in years that begin in March, so that a leap day is the last of its year. */
    int years = year - (month < 3), from_march = (month + 9) % 12;
    int days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * from_march + 2) / 5;
    return FPS_DAY_SECONDS * (days + day - DAYS_TO_1970);
}

static bool depends_on_order(const struct fps_written_date *date)
{
    return date->parts[0].digits > 0 && date->parts[0].digits <= 2 && date->parts[1].digits > 0;
}

static double read_in_order(const struct fps_written_date *date, enum fps_date_order order)
{
    const struct fps_date_component *p = date->parts;
    if (!depends_on_order(date))
        order = p[0].digits == 4  ? FPS_YEAR_FIRST
                : p[0].digits < 0 ? FPS_MONTH_FIRST
                                  : FPS_DAY_FIRST;
    else if (order == FPS_MONTH_FIRST && date->mark == '.')
        order = FPS_DAY_FIRST;
    struct fps_date_component year = p[order == FPS_YEAR_FIRST ? 0 : 2],
                              month = p[order != FPS_MONTH_FIRST];
    struct fps_date_component day = p[order == FPS_YEAR_FIRST ? 2 : order == FPS_MONTH_FIRST];
    if ((year.digits != 2 && year.digits != 4) || day.digits < 1 || day.digits > 2 ||
        month.digits > 2)
        return NAN;
    return fps_date_of(year.digits == 2 ? fps_full_year(year.value) : year.value, month.value,
                       day.value) +
           date->clock;
}

/* The value of two digits, or a negative number too large for any sum to hide. */
static int two_digits(const char *at)
{
    unsigned tens = (unsigned)at[0] - '0', ones = (unsigned)at[1] - '0';
    return tens < 10 && ones < 10 ? (int)(10 * tens + ones) : -100000;
}

/* The fast path, for 2026-01-31, perhaps with 18:30 or 18:30:05 and Z. NaN for any other text. */
static double parse_iso(struct fps_field field, unsigned *traits)
{
    const char *at = field.text;
    if (field.size < 10 || at[4] != '-' || at[7] != '-')
        return NAN;
    double day = fps_date_of(100 * two_digits(at) + two_digits(at + 2), two_digits(at + 5),
                             two_digits(at + 8));
    if (field.size == 10)
        return day;
    bool has_zone = at[field.size - 1] == 'Z', has_seconds = field.size - has_zone == 19;
    if ((has_seconds ? at[16] != ':' : field.size - has_zone != 16) || at[13] != ':' ||
        (at[10] != 'T' && at[10] != ' '))
        return NAN;
    int hour = two_digits(at + 11), minute = two_digits(at + 14);
    int second = has_seconds ? two_digits(at + 17) : 0;
    if ((hour | minute | second) < 0 || hour > 24 || minute > 59 || second > 60)
        return NAN;
    *traits = FPS_DATE_HAS_CLOCK | (at[10] == 'T' ? FPS_DATE_HAS_T : 0) |
              (has_zone ? FPS_DATE_HAS_ZONE : 0);
    return day + (3600 * hour + 60 * minute + second);
}

/* Jan-26 is a month, but Jan-26, Jan-31 and Feb-01 are days: they reach 30, and never pass 31. */
static bool may_be_month(struct fps_date_evidence *evidence, struct fps_date_component year)
{
    if (year.digits == 2)
        evidence->month_years |= 1U << (year.value <= 31 ? year.value : 0);
    return year.digits != 2 || (evidence->month_years & 1) != 0 || evidence->month_years >> 30 == 0;
}

static bool add_evidence(struct fps_date_evidence *evidence, const struct fps_written_date *date)
{
    if (date->traits & FPS_DATE_IS_NAMED_MONTH && !may_be_month(evidence, date->parts[2]))
        return false;
    if (!depends_on_order(date))
        return !isnan(read_in_order(date, FPS_DAY_FIRST));
    double times[FPS_DATE_ORDERS];
    unsigned excluded = 0;
    for (unsigned a = FPS_DAY_FIRST; a < FPS_DATE_ORDERS; a++) {
        times[a] = read_in_order(date, a);
        excluded |= isnan(times[a]) ? 1U << a : 0;
        for (unsigned b = FPS_DAY_FIRST; b < a; b++)
            evidence->differ[b][a] |= islessgreater(times[a], times[b]);
    }
    if (excluded == ALL_ORDERS)
        return false;
    evidence->excluded |= excluded;
    evidence->firsts |= 1U << date->parts[0].value % 32;
    evidence->lasts |= 1U << date->parts[2].value % 32;
    evidence->has_dashes |= date->mark == '-';
    return true;
}

bool fps_date_evidence_add(struct fps_date_evidence *evidence, struct fps_field field)
{
    struct fps_written_date date;
    return !isnan(parse_iso(field, &date.traits)) ||
           (fps_date_scan(field, &date) && add_evidence(evidence, &date));
}

/* Nearly every 31/01/26 is also a day of 2031, so the calendar seldom shows at which end the year
 * is. But days vary more than years, and reach 30; and a year first is usual only with dashes. */
static unsigned likely_orders(const struct fps_date_evidence *evidence)
{
    unsigned orders = ALL_ORDERS & ~evidence->excluded, year_first = 1U << FPS_YEAR_FIRST;
    int firsts = __builtin_popcount(evidence->firsts), lasts = __builtin_popcount(evidence->lasts);
    if (!(orders & year_first) || orders == year_first)
        return orders;
    if (lasts > 2 * firsts && evidence->lasts >> 30 != 0)
        return year_first;
    return (evidence->has_dashes ? firsts > 2 * lasts : lasts <= 2 * firsts) ? orders & ~year_first
                                                                             : orders;
}

bool fps_date_evidence_order(const struct fps_date_evidence *evidence, enum fps_date_order *order,
                             GError **error)
{
    static const char *const leads[] = {NULL, "day", "month", "year"};
    unsigned orders = likely_orders(evidence);
    bool matters = __builtin_popcount(orders) == 1;
    if (orders == 0)
        return fps_fail(error, FPS_INVALID,
                        "its dates have the day first in some places, and the month or the year "
                        "in others");
    for (unsigned a = FPS_DAY_FIRST; a < FPS_DATE_ORDERS; a++) {
        for (unsigned b = a + 1; b < FPS_DATE_ORDERS; b++) {
            matters |= evidence->differ[a][b];
            if (evidence->differ[a][b] && orders >> a & orders >> b & 1)
                return fps_fail(error, FPS_INVALID,
                                "its dates could have either the %s or the %s first", leads[a],
                                leads[b]);
        }
    }
    *order = matters ? (enum fps_date_order)__builtin_ctz(orders) : FPS_DATES_AUTO;
    return true;
}

/* Reads a date by its own evidence alone. */
static double read_if_certain(const struct fps_written_date *date)
{
    struct fps_date_evidence evidence = {0};
    enum fps_date_order order = FPS_DATES_AUTO;
    if (!depends_on_order(date))
        return read_in_order(date, FPS_DAY_FIRST);
    if (!add_evidence(&evidence, date) || !fps_date_evidence_order(&evidence, &order, NULL))
        return NAN;
    return read_in_order(date, order != FPS_DATES_AUTO ? order : FPS_DAY_FIRST);
}

double fps_date_parse(struct fps_field field, enum fps_date_order order, unsigned *traits)
{
    struct fps_written_date date;
    date.traits = 0;
    double seconds = parse_iso(field, &date.traits);
    if (isnan(seconds) && fps_date_scan(field, &date)) {
        seconds = order != FPS_DATES_AUTO ? read_in_order(&date, order) : read_if_certain(&date);
        if (date.parts[0].digits != 4 && date.parts[2].digits != 4)
            date.traits |= FPS_DATE_HAS_SHORT_YEAR;
    }
    if (traits != NULL && !isnan(seconds))
        *traits |= date.traits;
    return seconds;
}

bool fps_field_is_date(struct fps_field field)
{
    return fps_date_evidence_add(&(struct fps_date_evidence){0}, field);
}
