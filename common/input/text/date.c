#include "common/input/text/date.h"

#include <math.h>

enum {
    MAX_DATE_BYTES = 64,
    ALL_ORDERS = 1 << FPS_DAY_FIRST | 1 << FPS_MONTH_FIRST | 1 << FPS_YEAR_FIRST,
    DAYS_TO_1970 = 719469, /* from the last day of February in the year 0 */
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

static int find_name(struct fps_field word, const char *const *names, int count)
{
    for (int i = 0; word.size >= 3 && i < count; i++)
        if (word.size <= strlen(names[i]) &&
            g_ascii_strncasecmp(word.text, names[i], word.size) == 0)
            return i + 1;
    return 0;
}

int fps_month_of_name(struct fps_field word)
{
    return find_name(word, months, G_N_ELEMENTS(months));
}

int fps_weekday_of_name(struct fps_field word)
{
    return find_name(word, weekdays, G_N_ELEMENTS(weekdays));
}

static int take_name(const char **at, int (*number_of)(struct fps_field word))
{
    struct fps_field word = {*at, 0};
    while (g_ascii_isalpha(word.text[word.size]))
        word.size++;
    int number = number_of(word);
    *at += number > 0 ? word.size : 0;
    return number;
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
    int month = take_name(at, fps_month_of_name);
    return month > 0 ? (struct component){month, -1} : take_number(at, 8);
}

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

/* A date as written, before its order is known. */
struct written_date {
    struct component parts[3];
    char mark;    /* after the first part */
    double clock; /* seconds to add to the day, with the zone taken off */
    unsigned traits;
};

static void take_day(const char **at, struct written_date *date)
{
    struct component *p = date->parts;
    if (take_name(at, fps_weekday_of_name) > 0)
        skip(at, ", ");
    p[0] = take_component(at);
    date->mark = **at;
    if (p[0].digits == 8) {
        p[2] = (struct component){p[0].value % 100, 2};
        p[1] = (struct component){p[0].value / 100 % 100, 2};
        p[0] = (struct component){p[0].value / 10000, 4};
    }
    for (size_t i = 1; i < 3 && p[i].digits == 0; i++) {
        skip(at, "-/., ");
        p[i] = take_component(at);
    }
    if (p[2].digits == 0 && **at == '\0' && p[0].digits == 4 &&
        (date->mark == '-' || date->mark == '/'))
        p[2] = (struct component){1, 1};
}

static bool depends_on_order(const struct written_date *date)
{
    return date->parts[0].digits > 0 && date->parts[0].digits <= 2 && date->parts[1].digits > 0;
}

static double read_in_order(const struct written_date *date, enum fps_date_order order)
{
    const struct component *p = date->parts;
    if (!depends_on_order(date))
        order = p[0].digits == 4  ? FPS_YEAR_FIRST
                : p[0].digits < 0 ? FPS_MONTH_FIRST
                                  : FPS_DAY_FIRST;
    else if (order == FPS_MONTH_FIRST && date->mark == '.')
        order = FPS_DAY_FIRST;
    struct component year = p[order == FPS_YEAR_FIRST ? 0 : 2], month = p[order != FPS_MONTH_FIRST];
    struct component day = p[order == FPS_YEAR_FIRST ? 2 : order == FPS_MONTH_FIRST];
    if ((year.digits != 2 && year.digits != 4) || day.digits < 1 || day.digits > 2 ||
        month.digits > 2)
        return NAN;
    return fps_date_of(year.digits == 2 ? fps_full_year(year.value) : year.value, month.value,
                       day.value) +
           date->clock;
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

static bool scan(struct fps_field field, struct written_date *date)
{
    char text[MAX_DATE_BYTES];
    *date = (struct written_date){0};
    if (field.size >= sizeof text)
        return false;
    memcpy(text, field.text, field.size);
    text[field.size] = '\0';
    const char *at = text;
    take_day(&at, date);
    date->traits = take_word(&at, "t") ? FPS_DATE_HAS_T : 0;
    skip(&at, ", ");
    if (*at != '\0') {
        date->traits |= FPS_DATE_HAS_CLOCK;
        date->clock = take_clock(&at);
        date->clock -= take_zone(&at, &date->traits);
    }
    return *at == '\0';
}

static bool add_evidence(struct fps_date_evidence *evidence, const struct written_date *date)
{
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
    struct written_date date;
    return !isnan(parse_iso(field, &date.traits)) ||
           (scan(field, &date) && add_evidence(evidence, &date));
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
static double read_if_certain(const struct written_date *date)
{
    struct fps_date_evidence evidence = {0};
    enum fps_date_order order = FPS_DATES_AUTO;
    if (!add_evidence(&evidence, date) || !fps_date_evidence_order(&evidence, &order, NULL))
        return NAN;
    return read_in_order(date, order != FPS_DATES_AUTO ? order : FPS_DAY_FIRST);
}

double fps_date_parse(struct fps_field field, enum fps_date_order order, unsigned *traits)
{
    struct written_date date;
    date.traits = 0;
    double seconds = parse_iso(field, &date.traits);
    if (isnan(seconds) && scan(field, &date))
        seconds = order != FPS_DATES_AUTO ? read_in_order(&date, order) : read_if_certain(&date);
    if (traits != NULL && !isnan(seconds))
        *traits |= date.traits;
    return seconds;
}

bool fps_field_is_date(struct fps_field field)
{
    return fps_date_evidence_add(&(struct fps_date_evidence){0}, field);
}
