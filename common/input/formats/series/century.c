/* Gives years of two digits the century that keeps the times in order.
 *
 * A stretch is a run of rows whose times follow each other closely, centuries aside. Each
 * stretch is placed as a whole. A series in order is one stretch, however long. Rows in no order
 * and series that start again are many, so they do not drift through the centuries. */
#include "common/input/formats/series/rows.h"

#include <math.h>

enum {
    MAX_STEP_YEARS = 11, /* within a stretch */
    END_YEAR = 2040,     /* a history ends before it; a constant, so that a job is repeatable */
};

static double time_at(const fps_series_rows *rows, size_t row)
{
    return *fps_series_row_at(rows, row)->reading;
}

/* The centuries that bring a row nearest to the one before. */
static double turn_at(const fps_series_rows *rows, size_t row)
{
    return round((time_at(rows, row - 1) - time_at(rows, row)) / FPS_CENTURY_SECONDS);
}

static bool continues_stretch(const fps_series_rows *rows, size_t row)
{
    double step = remainder(time_at(rows, row) - time_at(rows, row - 1), FPS_CENTURY_SECONDS);
    return fps_series_row_at(rows, row)->has_short_year &&
           fabs(step) < MAX_STEP_YEARS * 12 * FPS_MONTH_SECONDS;
}

/* Returns the row after the stretch. */
static size_t place_stretch(fps_series_rows *rows, size_t first)
{
    struct fps_run run = {0};
    double centuries = 0;
    size_t end = first + 1;
    fps_run_add(&run, time_at(rows, first));
    for (; end < rows->all->len && continues_stretch(rows, end); end++) {
        centuries += turn_at(rows, end);
        fps_run_add(&run, time_at(rows, end) + centuries * FPS_CENTURY_SECONDS);
    }
    centuries += rows->is_history
                     ? floor((fps_date_of(END_YEAR, 1, 1) - 1 - run.max) / FPS_CENTURY_SECONDS)
                     : fps_centuries_to_follow(run.min, rows->format->last_time);
    for (size_t row = end; row-- > first;) {
        double time = fps_add_centuries(time_at(rows, row), centuries);
        centuries -= row > first ? turn_at(rows, row) : 0;
        *fps_series_row_at(rows, row)->reading = time;
    }
    return end;
}

void fps_series_settle_centuries(fps_series_rows *rows)
{
    for (size_t row = 0; row < rows->all->len;)
        row = fps_series_row_at(rows, row)->has_short_year ? place_stretch(rows, row) : row + 1;
}
