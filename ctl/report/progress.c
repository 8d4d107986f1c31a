/* Report sections: the time of each round, and the convergence of the metrics. */
#include "ctl/report/sections.h"

#define LOGARITHMIC_FROM 100 /* the ratio of the largest value to the least */

static const struct fps_axis round_axis = {.title = "round", .format = fps_figure_count};

static void end_caption(const struct fps_plot *plot, const fps_points *series)
{
    if (plot->y.logarithmic)
        fps_html(plot->page, " <small>· log scale</small>");
    if (fps_plot_points_per_mean(series) > 1)
        fps_html(plot->page, " <small>· means of %zu</small>", fps_plot_points_per_mean(series));
    fps_html(plot->page, "</figcaption>");
}

static void write_times(GString *page, const struct fps_kind_times *times, bool is_only_chart)
{
    struct fps_plot plot = fps_plot_new(
        page, round_axis, (struct fps_axis){.format = fps_figure_seconds, .from_zero = true});
    plot.wide = is_only_chart;
    fps_plot_fit_axes(&plot, &times->whole);
    fps_plot_fit_axes(&plot, &times->measured);
    fps_plot_fit_axes(&plot, &times->predicted);
    if (is_only_chart)
        fps_html(page, "<figure><figcaption>All rounds");
    else
        fps_html(page, "<figure><figcaption>Rounds of kind %g", times->kind);
    end_caption(&plot, &times->whole);
    fps_plot_begin(&plot, "predicted and measured time of each round");
    fps_plot_line(&plot, &times->whole, "faint");
    fps_plot_line(&plot, &times->measured, "c0");
    fps_plot_line(&plot, &times->predicted, "c3 dashed");
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
}

void fps_section_rounds(GString *page, const fps_report_data *report)
{
    if (report->rounds == 0)
        return;
    fps_html(page,
             "<p>A round lasts as long as its slowest worker, plus the server's own work. "
             "Predictions start once the scheduler has timings to go on.</p><div class='legend'>");
    fps_html_legend_entry(page, "c0", "slowest worker, measured");
    fps_html_legend_entry(page, "c3", "slowest worker, predicted");
    fps_html_legend_entry(page, "faint", "whole round");
    fps_html(page, "</div><div class='charts'>");
    FPS_EACH (times, report->kinds)
        write_times(page, times, report->kinds.count == 1);
    fps_html(page, "</div>");
}

/* A residual may end at exactly zero, which a log scale draws on its floor. */
static bool choose_scale(struct fps_plot *plot, const fps_points *values)
{
    double min_positive = plot->y.high;
    FPS_EACH (point, *values)
        if (point->y > 0)
            min_positive = MIN(min_positive, point->y);
    plot->y.logarithmic = plot->y.low >= 0 && plot->y.high > LOGARITHMIC_FROM * min_positive;
    bool floored = plot->y.logarithmic && plot->y.low == 0;
    if (floored)
        plot->y.low = min_positive;
    return floored;
}

static void write_metric(GString *page, const struct fps_metric_series *metric, bool is_only_chart)
{
    const fps_points *values = &metric->values;
    struct fps_plot plot =
        fps_plot_new(page, round_axis, (struct fps_axis){.format = fps_figure_number});
    plot.wide = is_only_chart;
    fps_plot_fit_axes(&plot, values);
    bool floored = choose_scale(&plot, values);
    fps_html(page, "<figure><figcaption>%s <small>ends at %s%s</small>", metric->name,
             fps_figure_number(values->at[values->count - 1].y).text,
             floored ? " · zeros lie on the floor" : "");
    end_caption(&plot, values);
    fps_plot_begin(&plot, "the metric after each round");
    fps_plot_line(&plot, values, "c2");
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
}

void fps_section_convergence(GString *page, const fps_report_data *report)
{
    if (report->metrics.count == 0)
        fps_html(page, "<p>No round reported a metric.</p>");
    fps_html(page, "<div class='charts'>");
    FPS_EACH (metric, report->metrics)
        write_metric(page, metric, report->metrics.count == 1);
    fps_html(page, "</div>");
}
