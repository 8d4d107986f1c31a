/* The times at which a series has steps: their distance, and the parts of each week that have none,
 * such as weekends, or nights on a stock exchange. */
#pragma once

#include "common/input/formats/series/series.h"

enum {
    FPS_MAX_CLOSURES = 32
};

/* A part of every week without records. It may reach into the next week. */
struct fps_closure {
    double start, length; /* `start` is a time modulo the week */
};

struct fps_calendar {
    double step;
    bool is_dated;
    double day;  /* its length in the series' unit of time; only with closures */
    double slot; /* closures are multiples of it */
    size_t closure_count;
    struct fps_closure closures[FPS_MAX_CLOSURES];
};

/* Fits the calendar to `count` times in rising order. Returns how many of them differ from the one
 * before. */
size_t fps_calendar_fit(struct fps_calendar *calendar, const double *times, size_t count,
                        bool is_dated);

/* The time `steps` steps later. It may be negative only without closures. */
double fps_calendar_advance(const struct fps_calendar *calendar, double time, double steps);

/* How many steps are missing between two records, up to `max`. Where a calendar has closures, a gap
 * of some days is a holiday, and none are. */
size_t fps_calendar_missing(const struct fps_calendar *calendar, double from, double to,
                            size_t max);

/* For the user, as in "1 day, except on weekends". */
char *fps_calendar_describe(const struct fps_calendar *calendar);
