/* A chart in SVG.
 *
 *     struct fps_plot plot = fps_plot_new(page, (struct fps_axis){.title = "round"}, y_axis);
 *     fps_plot_fit_axes(&plot, &series);
 *     fps_plot_begin(&plot, "what it shows");
 *     fps_plot_line(&plot, &series, "c0");
 *     fps_plot_end(&plot);
 */
#pragma once

#include "ctl/report/html.h"
#include "ctl/report/report_data.h"

struct fps_axis {
    const char *title;
    fps_figure_fn *format; /* for tick labels; fps_figure_count keeps ticks whole */
    bool from_zero;
    bool logarithmic; /* all values must be positive */
    double low, high, step;
};

struct fps_plot {
    GString *page;
    struct fps_axis x, y;
    bool wide; /* it has a row of the page to itself */
};

struct fps_plot fps_plot_new(GString *page, struct fps_axis x, struct fps_axis y);

/* Extends the axes to cover these points. Call before fps_plot_begin. */
void fps_plot_fit_axes(struct fps_plot *plot, const fps_points *series);

/* Draws the axes. */
void fps_plot_begin(struct fps_plot *plot, const char *description);

/* `css_class` lists classes of the style sheet. A long line joins the means of groups of points. */
void fps_plot_line(const struct fps_plot *plot, const fps_points *series, const char *css_class);
void fps_plot_dots(const struct fps_plot *plot, const fps_points *series, const char *css_class);
void fps_plot_end(const struct fps_plot *plot);

/* How many points fps_plot_line takes a mean over. */
size_t fps_plot_points_per_mean(const fps_points *series);

/* A round distance between ticks that cuts `range` into about five. */
double fps_plot_step(double range);
