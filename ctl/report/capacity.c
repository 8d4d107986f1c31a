/* Report section: the capacity model over its samples. The cost curve has five terms, and no one of
 * them would make a fair axis. So the first chart ranks the units by their fitted cost, which makes
 * the curve a rising line, and the second takes that cost as its axis, which makes each worker a
 * straight line. */
#include "common/model/plan.h"
#include "ctl/report/sections.h"

#include <math.h>
#include <stdlib.h>

enum {
    COLOURS = 5,
    MAX_LINES = 60,
    MAX_SAMPLES = 1024,
    MAX_MODELS = 8,
};

/* The slowest workers have a colour each, and the others share the last class. */
static const char *const css_classes[COLOURS + 1] = {"c3", "c0", "c2", "c1", "c4", "faint"};

struct worker_speed {
    const char *name;
    size_t rank;
    double rate, slowness, fixed_seconds;
};

struct sample {
    size_t colour;
    double fitted_cost, measured_cost; /* CPU seconds on a typical worker */
    double rate;
};

struct model {
    const json_t *curve;
    FPS_LIST(struct worker_speed) speeds; /* the slowest first */
    FPS_LIST(struct sample) samples;      /* the cheapest first */
};

static int by_rate(const void *a, const void *b)
{
    const struct worker_speed *first = a, *second = b;
    return (first->rate < second->rate) - (first->rate > second->rate);
}

static int by_cost(const void *a, const void *b)
{
    const struct sample *first = a, *second = b;
    return (first->fitted_cost > second->fitted_cost) - (first->fitted_cost < second->fitted_cost);
}

static double item(const json_t *list, size_t index)
{
    return json_number_value(json_array_get(list, index));
}

static struct worker_speed speed_at(const json_t *event, size_t rank)
{
    const json_t *worker = json_array_get(json_object_get(event, "workers"), rank);
    return (struct worker_speed){
        fps_json_text_at(worker, "name"), rank, fps_json_number_at(worker, "rate"),
        fps_json_number_at(worker, "slowness"), fps_json_number_at(worker, "fixed_seconds")};
}

static void add_sample(struct model *model, const json_t *event, const json_t *given)
{
    json_int_t rank = json_integer_value(json_object_get(given, "worker"));
    struct worker_speed speed = speed_at(event, (size_t)rank);
    struct sample sample = {COLOURS, item(model->curve, 0),
                            fps_json_number_at(given, "cpu_seconds") / speed.slowness, speed.rate};
    for (size_t j = 0; j < FPS_MOMENTS; j++)
        sample.fitted_cost +=
            item(model->curve, j + 1) * item(json_object_get(given, "moments"), j);
    for (size_t i = 0; i < MIN(model->speeds.count, COLOURS); i++)
        if (model->speeds.at[i].rank == speed.rank)
            sample.colour = i;
    if (isfinite(sample.fitted_cost) && isfinite(sample.measured_cost))
        *fps_list_add(model->samples) = sample;
}

static struct model read_model(const json_t *event)
{
    struct model model = {.curve = json_object_get(event, "curve")};
    for (size_t rank = 0; rank < json_array_size(json_object_get(event, "workers")); rank++)
        if (speed_at(event, rank).rate > 0)
            *fps_list_add(model.speeds) = speed_at(event, rank);
    if (model.speeds.count > 0)
        qsort(model.speeds.at, model.speeds.count, sizeof *model.speeds.at, by_rate);
    const json_t *samples = json_object_get(event, "samples");
    for (size_t i = 0; i < MIN(json_array_size(samples), MAX_SAMPLES); i++)
        add_sample(&model, event, json_array_get(samples, i));
    if (model.samples.count > 0)
        qsort(model.samples.at, model.samples.count, sizeof *model.samples.at, by_cost);
    return model;
}

static void write_formula(GString *page, const json_t *curve)
{
    static const char *const factors[FPS_MOMENTS + 1] = {"", " × parameters", " × Σx", " × Σx²",
                                                         " × Σx³"};
    size_t terms = 0;
    fps_html(page, "<code>cost of a unit = ");
    for (size_t j = 0; j <= FPS_MOMENTS; j++)
        if (item(curve, j) != 0)
            fps_html(page, "%s%s%s", terms++ > 0 ? " + " : "",
                     fps_figure_seconds(item(curve, j)).text, factors[j]);
    fps_html(page, "%s</code>", terms == 0 ? "0" : "");
}

/* Begins the plot with the samples on it, and frees them. */
static void begin_with_dots(struct fps_plot *plot, fps_points dots[COLOURS + 1],
                            const char *description)
{
    for (size_t colour = 0; colour <= COLOURS; colour++)
        fps_plot_fit_axes(plot, &dots[colour]);
    fps_plot_begin(plot, description);
    for (size_t colour = COLOURS + 1; colour-- > 0;) {
        fps_plot_dots(plot, &dots[colour], css_classes[colour]);
        fps_list_clear(dots[colour]);
    }
}

static const struct fps_axis seconds_axis = {
    .title = "fitted cost of a unit", .format = fps_figure_seconds, .from_zero = true};

static void write_curve(GString *page, const struct model *model)
{
    fps_points fitted = {0}, dots[COLOURS + 1] = {{0}};
    g_autoptr(GArray) errors = g_array_new(FALSE, FALSE, sizeof(double));
    FPS_EACH (sample, model->samples) {
        double rank = (double)fitted.count + 1;
        double relative_error = fabs(sample->fitted_cost / sample->measured_cost - 1);
        *fps_list_add(fitted) = (struct fps_point){rank, sample->fitted_cost};
        *fps_list_add(dots[sample->colour]) = (struct fps_point){rank, sample->measured_cost};
        if (isfinite(relative_error))
            g_array_append_val(errors, relative_error);
    }
    fps_html(page,
             "<figure><figcaption>Cost of each unit <small>in CPU time · the curve's median error "
             "is %s</small></figcaption>",
             fps_figure_percent(fps_median(errors)).text);
    struct fps_plot plot = fps_plot_new(
        page,
        (struct fps_axis){.title = "units, ranked by fitted cost", .format = fps_figure_count},
        seconds_axis);
    fps_plot_fit_axes(&plot, &fitted);
    begin_with_dots(&plot, dots, "the fitted cost of each unit over its measured cost");
    fps_plot_line(&plot, &fitted, "ink");
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
    fps_list_clear(fitted);
}

static void write_speeds(GString *page, const struct model *model)
{
    fps_points dots[COLOURS + 1] = {{0}};
    FPS_EACH (sample, model->samples)
        *fps_list_add(dots[sample->colour]) =
            (struct fps_point){sample->fitted_cost, sample->measured_cost * sample->rate};
    double cost = model->samples.at[model->samples.count - 1].fitted_cost;
    struct fps_point ends[2] = {{0, 0}, {cost, cost * model->speeds.at[0].rate}};
    fps_points line = {ends, 2};
    fps_html(page, "<figure><figcaption>Pace of each worker <small>in wall time · steeper is "
                   "slower</small></figcaption>");
    struct fps_plot plot = fps_plot_new(page, seconds_axis, seconds_axis);
    fps_plot_fit_axes(&plot, &line);
    begin_with_dots(&plot, dots, "each worker's wall time for a unit of a given cost");
    size_t stride = (model->speeds.count + MAX_LINES - 1) / MAX_LINES;
    for (size_t i = model->speeds.count; i-- > 0;) {
        ends[1].y = cost * model->speeds.at[i].rate;
        if (i < COLOURS || (model->speeds.count - 1 - i) % stride == 0)
            fps_plot_line(&plot, &line, css_classes[MIN(i, COLOURS)]);
    }
    fps_plot_end(&plot);
    fps_html(page, "</figure>");
}

static void write_legend(GString *page, const struct model *model)
{
    const struct worker_speed *speeds = model->speeds.at;
    size_t count = model->speeds.count;
    fps_html(page, "<div class='legend'>");
    for (size_t i = 0; i < MIN(count, COLOURS + 1); i++) {
        g_autofree char *label =
            i < COLOURS || count == COLOURS + 1
                ? g_strdup_printf("%s: %s + %.3g × cost", speeds[i].name,
                                  fps_figure_seconds(speeds[i].fixed_seconds).text, speeds[i].rate)
                : g_strdup_printf("%s faster workers: %.3g to %.3g × cost",
                                  fps_figure_count((double)(count - i)).text,
                                  speeds[count - 1].rate, speeds[i].rate);
        fps_html_legend_entry(page, css_classes[i], label);
    }
    fps_html(page, "</div>");
}

static void write_model(GString *page, const json_t *event, bool alone)
{
    struct model model = read_model(event);
    if (!alone)
        fps_html(page, "<h3>Rounds of kind %g</h3>", fps_json_number_at(event, "kind"));
    write_formula(page, model.curve);
    if (model.samples.count > 0 && model.speeds.count > 0) {
        fps_html(page, "<div class='charts'>");
        write_curve(page, &model);
        write_speeds(page, &model);
        fps_html(page, "</div>");
    }
    write_legend(page, &model);
    fps_list_clear(model.speeds);
    fps_list_clear(model.samples);
}

void fps_section_capacity(GString *page, const fps_report_data *report)
{
    const json_t *events[MAX_MODELS];
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(report->events) && count < MAX_MODELS; i++)
        if (fps_event_is(json_array_get(report->events, i), "capacity"))
            events[count++] = json_array_get(report->events, i);
    if (count == 0)
        fps_html(
            page,
            "<p>The job recorded no capacity model. A short job ends before one is fitted.</p>");
    else
        fps_html(
            page,
            "<p>The model at the job's end; x is the number of records bound to a parameter. "
            "A dot is a unit's last measured CPU time: on the left scaled to a typical worker, "
            "and on the right by its own worker's ratio of wall time to CPU time. "
            "The legend gives each worker's fixed time for a round, and its rate.</p>");
    for (size_t i = 0; i < count; i++)
        write_model(page, events[i], count == 1);
}
