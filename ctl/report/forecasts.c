/* Report section: the forecasts of a series beside its true values, and the speed model's
 * weight. */
#include "apps/forecast/model.h"
#include "apps/lib/tsv.h"
#include "ctl/report/sections.h"

enum {
    CLOSE_UP = 150 /* records */
};

static const struct {
    enum fps_forecast_column column;
    const char *css_class, *label;
} lines[] = {{FPS_ACTUAL, "ink", "true value"},
             {FPS_BATCH, "c1", "batch"},
             {FPS_SPEED, "c2", "speed"},
             {FPS_HYBRID, "c0", "hybrid"}};

static const struct fps_axis record_axis = {.title = "record", .format = fps_figure_count};

static fps_points from_record(const fps_points *all, double first)
{
    size_t skipped = 0;
    while (skipped < all->count && all->at[skipped].x < first)
        skipped++;
    return skipped < all->count ? (fps_points){all->at + skipped, all->count - skipped}
                                : (fps_points){0};
}

static void begin_figure(GString *page, const char *title, const fps_points *series)
{
    fps_html(page, "<figure><figcaption>%s", title);
    if (fps_plot_points_per_mean(series) > 1)
        fps_html(page, " <small>· means of %zu</small>", fps_plot_points_per_mean(series));
    fps_html(page, "</figcaption>");
}

static void write_values(GString *page, const fps_report_data *report, const char *title,
                         double first)
{
    struct fps_plot plot =
        fps_plot_new(page, record_axis, (struct fps_axis){.format = fps_figure_number});
    fps_points shown[G_N_ELEMENTS(lines)];
    plot.wide = true;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        shown[i] = from_record(&report->forecasts[lines[i].column], first);
        fps_plot_fit_axes(&plot, &shown[i]);
    }
    begin_figure(page, title, &shown[1]);
    fps_plot_begin(&plot, "the true values and the three forecasts");
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        if (shown[i].count > 0)
            fps_plot_line(&plot, &shown[i], lines[i].css_class);
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
}

void fps_section_forecasts(GString *page, const fps_report_data *report)
{
    const fps_points *weights = &report->forecasts[FPS_WEIGHT];
    if (weights->count == 0)
        return;
    const json_t *metrics = fps_json_at(report->summary, "metrics");
    fps_html(page,
             "<p>From %s to %s. RMSE: batch %s, speed %s, hybrid %s, persistence %s.</p>"
             "<div class='legend'>",
             report->first_time, report->last_time,
             fps_figure_number(fps_json_number_at(metrics, "batch_rmse")).text,
             fps_figure_number(fps_json_number_at(metrics, "speed_rmse")).text,
             fps_figure_number(fps_json_number_at(metrics, "hybrid_rmse")).text,
             fps_figure_number(fps_json_number_at(metrics, "persistence_rmse")).text);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        fps_html_legend_entry(page, lines[i].css_class, lines[i].label);
    fps_html(page, "</div>");
    write_values(page, report, "All records", 0);
    if (weights->count > CLOSE_UP)
        write_values(page, report, "The last records", (double)(weights->count - CLOSE_UP + 1));
    struct fps_plot plot = fps_plot_new(
        page, record_axis, (struct fps_axis){.format = fps_figure_number, .from_zero = true});
    plot.wide = true;
    fps_plot_fit_axes(&plot, weights);
    begin_figure(page, "The speed model's weight in the hybrid", weights);
    fps_plot_begin(&plot, "the weight of the speed model");
    fps_plot_line(&plot, weights, "c4");
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
}

static bool parse_line(void *context, char *const *fields, GError **error)
{
    fps_report_data *report = context;
    double number = (double)report->forecasts[FPS_WEIGHT].count + 1, value = 0;
    for (size_t c = 0; c < FPS_FORECAST_COLUMNS; c++) {
        if (c == FPS_ACTUAL && *fields[1 + c] == '\0')
            continue;
        if (!fps_tsv_number(fields[1 + c], &value, error))
            return false;
        *fps_list_add(report->forecasts[c]) = (struct fps_point){number, value};
    }
    if (number == 1)
        g_strlcpy(report->first_time, fields[0], sizeof report->first_time);
    g_strlcpy(report->last_time, fields[0], sizeof report->last_time);
    return true;
}

bool fps_report_data_read_forecasts(fps_report_data *report, const char *folder, GError **error)
{
    return strcmp(fps_json_text_at(report->summary, "app"), fps_forecast_app.name) != 0 ||
           fps_tsv_read(folder, FPS_FORECASTS_FILE, FPS_FORECASTS_HEADER, parse_line, report,
                        error);
}
