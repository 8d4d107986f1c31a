/* Parsing and formatting of dates and times. */
#pragma once

#include "common/input/text/field.h"

/* How to read a date that is three numbers and does not begin with a year of four digits. */
enum fps_date_order {
    FPS_DATES_AUTO,  /* not known, so a date that can be read in two ways is none */
    FPS_DAY_FIRST,   /* 31/01/2026 */
    FPS_MONTH_FIRST, /* 01/31/2026 */
    FPS_YEAR_FIRST,  /* 26-01-31 */
    FPS_DATE_ORDERS,
};

/* The choices of a setting, as in the enum. */
#define FPS_DATE_ORDER_WORDS FPS_WORDS("auto", "day-first", "month-first", "year-first")

/* Flags for the optional parts that a date was written with. */
enum fps_date_trait {
    FPS_DATE_HAS_CLOCK = 1,
    FPS_DATE_HAS_T = 2, /* before the time of day */
    FPS_DATE_HAS_ZONE = 4,
    FPS_DATE_PRINTED_TRAITS = 7,  /* those above, which fps_date_format follows */
    FPS_DATE_HAS_SHORT_YEAR = 8,  /* so its century is the guess of fps_full_year */
    FPS_DATE_IS_NAMED_MONTH = 16, /* with no day, as in Jan 2026 */
};

/* Seconds since 1970, in UTC unless it names a zone; NaN if it is no date. It takes
 *
 *     2026-01-31   2026/1/31   20260131   2026-01   31.01.2026   31/01/26   01/31/2026
 *     31 Jan 2026   31-Jan-26   January 31, 2026   Sat, 31 Jan 2026
 *     Jan 2026   2026 Jan   Jan-26   [31/Jan/2026:18:30:05]   Sat Jan 31 18:30:05 2026
 *
 * and the Chinese, Japanese and Korean forms. A day may have a time, as in 18:30, T18:30:05.25,
 * 18.30.05 or 6:30 PM, and then Z, UTC or +01:00. With dots, the month is never first. It adds to
 * `traits`, unless that is NULL. */
double fps_date_parse(struct fps_field field, enum fps_date_order order, unsigned *traits);

/* Whether the field is a date in any order. */
bool fps_field_is_date(struct fps_field field);

/* What the dates of one column show of their order. Starts as zeros. */
struct fps_date_evidence {
    unsigned excluded; /* bit n: some date cannot be read in order n; the caller may add bits */
    bool differ[FPS_DATE_ORDERS][FPS_DATE_ORDERS]; /* two orders read some date differently */
    /* Of dates such as 21-01-31, which may have the year at either end: */
    uint32_t firsts, lasts; /* bit n: the first or last number has been n */
    bool has_dashes;
    uint32_t month_years; /* bit n: a date has been Jan-n or the like; bit 0: n was no day */
};

/* False if the field is no date in any order, or is the likes of Jan-26 in a column of days. */
bool fps_date_evidence_add(struct fps_date_evidence *evidence, struct fps_field field);

/* The order to give to fps_date_parse; FPS_DATES_AUTO if none of the dates depends on it. Fails if
 * they can be read in two ways or in none, with a cause that begins "its dates"; the caller adds
 * the column and the setting. */
bool fps_date_evidence_order(const struct fps_date_evidence *evidence, enum fps_date_order *order,
                             GError **error);

/* As POSIX has it: 69 is 1969, and 68 is 2068. */
static inline int fps_full_year(int two_digits)
{
    return two_digits + (two_digits >= 69 ? 1900 : 2000);
}

/* Seconds since 1970 at the start of a day of the calendar, or NaN if there is no such day. */
double fps_date_of(int year, int month, int day);

/* The number, from 1, of the month or the day from Monday on whose English name a word begins, with
 * at least three letters; or 0. */
int fps_month_of_name(struct fps_field word);
int fps_weekday_of_name(struct fps_field word);

struct fps_date_text {
    char text[40];
};

/* As in ISO 8601, in UTC. */
struct fps_date_text fps_date_format(double seconds, unsigned traits);

#define FPS_DAY_SECONDS 86400.0
#define FPS_MONTH_SECONDS 2629746.0 /* on average */

/* The time `steps` steps later. A step that is a multiple of FPS_MONTH_SECONDS is counted in
 * calendar months. */
double fps_date_advance(double seconds, double step, double steps);
