#include "ctl/report/plot.h"

#include <math.h>

enum {
    NARROW = 520,
    WIDE = 1068,
    HEIGHT = 250,
    LEFT = 64,
    RIGHT = 20,
    TOP = 12,
    BOTTOM = 40,
    MAX_TICKS = 12,
    MAX_POINTS = 400,
};

struct fps_plot fps_plot_new(GString *page, struct fps_axis x, struct fps_axis y)
{
    x.low = y.low = INFINITY;
    x.high = y.high = -INFINITY;
    return (struct fps_plot){.page = page, .x = x, .y = y};
}

static void extend_axis(struct fps_axis *axis, double value)
{
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

void fps_plot_fit_axes(struct fps_plot *plot, const fps_points *series)
{
    FPS_EACH (point, *series) {
        extend_axis(&plot->x, point->x);
        extend_axis(&plot->y, point->y);
    }
}

double fps_plot_step(double range)
{
    double power = pow(10, floor(log10(range / 6)));
    double lead = range / 6 / power;
    return power * (lead > 5 ? 10 : lead > 2 ? 5 : lead > 1 ? 2 : 1);
}

/* From here on, the ends and the step of a logarithmic axis are exponents. */
static void finish_axis(struct fps_axis *axis, bool to_ticks)
{
    if (axis->from_zero || axis->low > axis->high)
        extend_axis(axis, 0);
    if (axis->logarithmic) {
        axis->low = log10(axis->low);
        axis->high = log10(axis->high);
    }
    bool whole = axis->logarithmic || axis->format == fps_figure_count;
    if (axis->high - axis->low <= fabs(axis->high) * 1e-5) {
        double margin = whole || axis->high == 0 ? 1 : fabs(axis->high) / 10;
        axis->low -= axis->from_zero ? 0 : margin;
        axis->high += margin;
    }
    axis->step = fmax(fps_plot_step(axis->high - axis->low), whole);
    if (to_ticks) {
        axis->low = floor(axis->low / axis->step) * axis->step;
        axis->high = ceil(axis->high / axis->step) * axis->step;
    }
}

static double share_of(const struct fps_axis *axis, double value)
{
    double along = axis->logarithmic ? log10(value) : value;
    return fmin(fmax((along - axis->low) / (axis->high - axis->low), 0), 1);
}

static int width_of(const struct fps_plot *plot)
{
    return plot->wide ? WIDE : NARROW;
}

static double x_of(const struct fps_plot *plot, double value)
{
    return LEFT + share_of(&plot->x, value) * (width_of(plot) - LEFT - RIGHT);
}

static double y_of(const struct fps_plot *plot, double value)
{
    return HEIGHT - BOTTOM - share_of(&plot->y, value) * (HEIGHT - TOP - BOTTOM);
}

static bool find_tick(const struct fps_axis *axis, int number, double *value)
{
    double along = (ceil(axis->low / axis->step - 1e-6) + number) * axis->step;
    *value = axis->logarithmic ? pow(10, along) : along;
    return number < MAX_TICKS && along <= axis->high + axis->step * 1e-6;
}

void fps_plot_begin(struct fps_plot *plot, const char *description)
{
    finish_axis(&plot->x, false);
    finish_axis(&plot->y, true);
    fps_html(plot->page, "<svg class='plot' viewBox='0 0 %d %d' role='img' aria-label='%.300s'>",
             width_of(plot), HEIGHT, description);
    double value;
    for (int i = 0; find_tick(&plot->y, i, &value); i++)
        fps_html(
            plot->page,
            "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>",
            LEFT, y_of(plot, value), width_of(plot) - RIGHT, LEFT - 8, y_of(plot, value) + 4,
            plot->y.format(value).text);
    for (int i = 0; find_tick(&plot->x, i, &value); i++)
        fps_html(plot->page,
                 "<path class='grid' d='M%.1f %dv5'/><text x='%.1f' y='%d' "
                 "text-anchor='middle'>%s</text>",
                 x_of(plot, value), HEIGHT - BOTTOM, x_of(plot, value), HEIGHT - BOTTOM + 18,
                 plot->x.format(value).text);
    fps_html(plot->page, "<text x='%d' y='%d' text-anchor='middle'>%s</text>",
             (LEFT + width_of(plot) - RIGHT) / 2, HEIGHT - 4, plot->x.title);
}

size_t fps_plot_points_per_mean(const fps_points *series)
{
    return MAX((series->count + MAX_POINTS - 1) / MAX_POINTS, 1);
}

static struct fps_point mean_of(const struct fps_point *points, size_t count)
{
    struct fps_point mean = {0};
    for (size_t i = 0; i < count; i++) {
        mean.x += points[i].x / (double)count;
        mean.y += points[i].y / (double)count;
    }
    return mean;
}

void fps_plot_line(const struct fps_plot *plot, const fps_points *series, const char *css_class)
{
    if (series->count < 2) {
        fps_plot_dots(plot, series, css_class);
        return;
    }
    size_t group = fps_plot_points_per_mean(series);
    fps_html(plot->page, "<path class='line %s' d='M", css_class);
    for (size_t i = 0; i < series->count; i += group) {
        struct fps_point mean = mean_of(series->at + i, MIN(group, series->count - i));
        g_string_append_printf(plot->page, "%.1f %.1f ", x_of(plot, mean.x), y_of(plot, mean.y));
    }
    fps_html(plot->page, "'/>");
}

/* A stroke of no length with round ends is a dot, in a quarter of a circle's bytes. */
void fps_plot_dots(const struct fps_plot *plot, const fps_points *series, const char *css_class)
{
    fps_html(plot->page, "<path class='dots %s' d='", css_class);
    FPS_EACH (point, *series)
        g_string_append_printf(plot->page, "M%.1f %.1fh0", x_of(plot, point->x),
                               y_of(plot, point->y));
    fps_html(plot->page, "'/>");
}

void fps_plot_end(const struct fps_plot *plot)
{
    fps_html(plot->page, "</svg>");
}
