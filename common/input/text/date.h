/* Parsing and formatting of dates and times. */
#pragma once

#include "common/input/text/field.h"

enum fps_date_order {
    FPS_DATES_AUTO, /* only for settings; not passed to these functions */
    FPS_DAY_FIRST,  /* 31/01/2026 */
    FPS_MONTH_FIRST,
};

/* Flags for the optional parts that a date was written with. */
enum fps_date_trait {
    FPS_DATE_HAS_CLOCK = 1,
    FPS_DATE_HAS_T = 2, /* before the time of day */
    FPS_DATE_HAS_ZONE = 4,
};

/* Seconds since 1970, in UTC unless it names a zone; NaN if it is no date. It takes
 *
 *     2026-01-31   2026/1/31   20260131   2026-01   31.01.2026   31/01/26   01/31/2026
 *     31 Jan 2026   31-Jan-26   January 31, 2026   Sat, 31 Jan 2026
 *
 * each perhaps with a time, as in 18:30, T18:30:05.25 or 6:30 PM, and then Z, UTC or +01:00. The
 * order matters only where day and month are both numbers, with slashes or dashes, before the year.
 * It adds to `traits`, unless that is NULL. */
double fps_date_parse(struct fps_field field, enum fps_date_order order, unsigned *traits);

/* Whether the field is a date, with either the day or the month first. */
bool fps_field_is_date(struct fps_field field);

struct fps_date_text {
    char text[40];
};

/* As in ISO 8601, in UTC. */
struct fps_date_text fps_date_format(double seconds, unsigned traits);

#define FPS_MONTH_SECONDS 2629746.0 /* on average */

/* The time `steps` steps later. A step that is a multiple of FPS_MONTH_SECONDS is counted in
 * calendar months. */
double fps_date_advance(double seconds, double step, double steps);
