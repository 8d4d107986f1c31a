/* The ways to write a time in one cell: as a date, or as a period such as a quarter. */
#pragma once

#include "common/input/values/date.h"

/* Models store these numbers. */
enum fps_notation {
    FPS_AS_DATE,      /* as fps_date_parse reads it */
    FPS_AS_YEAR_SPAN, /* 2019-20 or 2019/2020, which stand for the year that they end in */
    FPS_AS_YEAR,      /* 2020 or FY20 */
    FPS_AS_HALF,      /* 2020H1 or S1 2020 */
    FPS_AS_QUARTER,   /* 2014Q4, Q4 2014, 4Q14, FY15 Q1 or 2014.4 */
    FPS_AS_MONTH,     /* Jan 2024, Jan-24, 2024M01, 01/2024 or 202401 */
    FPS_AS_WEEK,      /* 2024-W05 or Week 5 2024, by ISO 8601 */
    FPS_AS_DIGITS,    /* 240131, 2024013118, 202401311830 or 20240131183005 */
    FPS_AS_NUMBER,
    /* These come round again: */
    FPS_AS_CLOCK,        /* 18:30, 6 PM, 18.30.05 or 18:00-19:00 */
    FPS_AS_WEEKDAY,      /* Mon */
    FPS_AS_MONTH_NAME,   /* Jan or M01 */
    FPS_AS_QUARTER_NAME, /* Q1 */
    FPS_AS_COUNT,        /* a word and a number, such as "Week 12"; only the number is kept */
    FPS_NOTATIONS,
};

/* The start of the period in seconds since 1970, or the number; NaN if the field is not in this
 * notation. A time that comes round again is one in 1970. `order` and `traits` are as for
 * fps_date_parse. */
double fps_period_parse(struct fps_field field, enum fps_notation notation,
                        enum fps_date_order order, unsigned *traits);

/* In the most usual spelling of the notation. */
struct fps_date_text fps_period_format(double time, enum fps_notation notation, unsigned traits);

/* In the plural, for messages. */
const char *fps_notation_name(enum fps_notation notation);

/* The seconds after which a time comes round again, as a step of fps_date_advance, or 0. */
double fps_notation_cycle(enum fps_notation notation);

/* The first time at or after `last` that is written like `time`; `time` if it has no cycle. */
double fps_period_next(double time, enum fps_notation notation, double last);

#define FPS_CENTURY_SECONDS (1200 * FPS_MONTH_SECONDS)

static inline double fps_add_centuries(double time, double centuries)
{
    return centuries < 0 || centuries > 0 ? fps_date_advance(time, FPS_CENTURY_SECONDS, centuries)
                                          : time;
}

/* Moves a time with FPS_DATE_HAS_SHORT_YEAR to within 50 years of `near`. */
double fps_nearest_century(double time, double near);

/* The centuries to add to such a time for it to continue a series that has reached `last`. It is
 * then at most 25 years after `last`, or else a late record. */
double fps_centuries_to_follow(double time, double last);

/* The Monday of a week of ISO 8601. */
double fps_week_start(int year, int week);

/* Whether a field has a month's name, a year or the shape of a date, whatever its notation. */
bool fps_field_resembles_period(struct fps_field field);
