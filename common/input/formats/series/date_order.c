/* Whether the dates of a series have the day, the month or the year first. */
#include "common/input/formats/series/rows.h"
#include "common/robust/aggregate.h"

#include <math.h>

/* How far the times travel from record to record, in units of their usual step: 1 for each record
 * if they are even, and far more if they leap at the end of each month or year. */
static double travel_in(const fps_series_rows *rows, enum fps_date_order order)
{
    g_autofree double *steps = g_new(double, rows->all->len);
    size_t count = 0;
    double sum = 0;
    struct fps_run run = {0};
    for (size_t r = 0; r < rows->all->len; r++) {
        double time = fps_series_row_at(rows, r)->in_order[order - FPS_DAY_FIRST];
        if (r > 0 && fps_series_row_at(rows, r)->has_short_year)
            time = fps_nearest_century(time, run.last);
        if (r > 0 && time != run.last)
            sum += steps[count++] = fabs(time - run.last);
        fps_run_add(&run, time);
    }
    if (count == 0 || !fps_run_is_directed(&run))
        return INFINITY;
    fps_robust_median(steps, count);
    /* A turn counts for much, since a day read as a year makes only short ones. */
    return (sum / steps[(count - 1) / 2] + 100.0 * (double)MIN(run.rises, run.falls)) /
           (double)count;
}

/* Excludes each order whose times are far less even than those of another. */
static void exclude_uneven_orders(fps_series_rows *rows)
{
    double travels[FPS_DATE_ORDERS], least = INFINITY;
    for (unsigned order = FPS_DAY_FIRST; order < FPS_DATE_ORDERS; order++) {
        travels[order] = rows->evidence.excluded >> order & 1 ? INFINITY : travel_in(rows, order);
        least = fmin(least, travels[order]);
    }
    for (unsigned order = FPS_DAY_FIRST; least < 4 && order < FPS_DATE_ORDERS; order++)
        rows->evidence.excluded |= travels[order] > 2 * least ? 1U << order : 0;
}

bool fps_series_settle_date_order(fps_series_rows *rows, GError **error)
{
    enum fps_date_order order = FPS_DATES_AUTO;
    g_autoptr(GError) cause = NULL;
    if (rows->evidence.firsts != 0)
        exclude_uneven_orders(rows);
    if (!fps_date_evidence_order(&rows->evidence, &order, &cause)) {
        g_autofree char *name = fps_series_column_name(&rows->format->time);
        return fps_fail(error, FPS_INVALID,
                        "%s: %s; set params.dates to day-first, month-first or year-first", name,
                        cause->message);
    }
    rows->format->date_order = order;
    for (size_t r = 0; r < rows->all->len; r++) {
        struct fps_series_row *row = fps_series_row_at(rows, r);
        *row->reading = row->in_order[order != FPS_DATES_AUTO ? order - FPS_DAY_FIRST : 0];
    }
    return true;
}
