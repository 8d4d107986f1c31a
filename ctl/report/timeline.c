/* Report section: a timeline with a strip for each worker. While rounds are few, each is drawn as
 * it happened, from left to right. When they are too many to tell apart, each slice stacks its
 * shares of time from bottom to top. */
#include "ctl/report/sections.h"

#include <math.h>

enum {
    MAX_ROWS = 100,
    MAX_TALL_ROWS = 12,
    MAX_ROUNDS_IN_DETAIL = 48,
    STRIP_WIDTH = 4000,
    STRIP_HEIGHT = 100,
};

struct timeline {
    GString *page;
    const fps_report_data *report;
    double edges[FPS_MAX_SLICES + 1]; /* of the slices, from 0 to 1 */
};

/* Layers are painted over each other, each reaching less far than the one before. */
enum layer {
    WAITING,
    PUSH,
    COMPUTE,
    PULL,
    LAYERS
};
static const char *const css_classes[LAYERS] = {"idle", "c1", "c0", "c1"};

static bool is_detailed(const fps_report_data *report)
{
    return report->rounds <= MAX_ROUNDS_IN_DETAIL;
}

static double reach_seconds(struct fps_time_breakdown spent, enum layer layer, bool detailed)
{
    double busy = fps_time_breakdown_busy(spent);
    double pulled = detailed ? spent.pull : 0;
    return (double[LAYERS]){busy + spent.waiting, busy, pulled + spent.compute, pulled}[layer];
}

static void write_layer(const struct timeline *timeline, const struct fps_track *track,
                        enum layer layer)
{
    const fps_report_data *report = timeline->report;
    GString *page = timeline->page;
    bool detailed = is_detailed(report);
    fps_html(page, "<path class='%s' d='M0 %d", css_classes[layer], STRIP_HEIGHT);
    for (size_t s = 0; s < report->slices; s++) {
        double left = timeline->edges[s] * STRIP_WIDTH,
               right = timeline->edges[s + 1] * STRIP_WIDTH;
        double reach = reach_seconds(track->slices[s], layer, detailed);
        double share = reach > 0 ? reach / report->slice_seconds[s] : 0;
        if (detailed)
            g_string_append_printf(page, "V0H%.0fV%dH%.0f", left + share * (right - left),
                                   STRIP_HEIGHT, right);
        else
            g_string_append_printf(page, "V%.0fH%.0f", fabs(1 - share) * STRIP_HEIGHT, right);
    }
    fps_html(page, "V%dz'/>", STRIP_HEIGHT);
}

static void write_edges(const struct timeline *timeline)
{
    fps_html(timeline->page, "<path class='edges' d='");
    for (size_t s = 1; s < timeline->report->slices; s++)
        g_string_append_printf(timeline->page, "M%.0f 0V%d", timeline->edges[s] * STRIP_WIDTH,
                               STRIP_HEIGHT);
    fps_html(timeline->page, "'/>");
}

static void write_marks(const struct timeline *timeline, const bool *marked, const char *shape)
{
    double last = -1;
    for (size_t s = 0; s < timeline->report->slices; s++) {
        if (!marked[s] || timeline->edges[s] - last < 0.015) /* closer ones would overlap */
            continue;
        last = timeline->edges[s];
        fps_html(timeline->page, "<use href='#%s' x='%.1f%%' y='50%%'/>", shape, 100 * last);
    }
}

static void write_row(const struct timeline *timeline, const struct fps_track *track,
                      const char *css_class)
{
    GString *page = timeline->page;
    fps_html(page,
             "<tr class='%s'><th scope='row'><div title='%s'>%s</div></th><td><svg class='strip'>"
             "<svg viewBox='0 0 %d %d' preserveAspectRatio='none'>",
             css_class, track->name, track->name, STRIP_WIDTH, STRIP_HEIGHT);
    for (enum layer layer = 0; layer < (is_detailed(timeline->report) ? LAYERS : PULL); layer++)
        write_layer(timeline, track, layer);
    if (is_detailed(timeline->report))
        write_edges(timeline);
    fps_html(page, "</svg>");
    write_marks(timeline, track->gained, "gained");
    write_marks(timeline, track->lost, "lost");
    double seconds = fps_time_breakdown_busy(track->total) + track->total.waiting;
    fps_html(page,
             "</svg></td><td class='n'>%s</td><td class='n'>%s</td><td class='n'>%s</td></tr>",
             fps_figure_count(track->units).text,
             fps_figure_percent(track->total.waiting / seconds).text,
             fps_figure_count((double)track->last_finishes).text);
}

static void write_others(const struct timeline *timeline, const GPtrArray *tracks)
{
    guint count = tracks->len - MAX_ROWS;
    g_autofree char *name = g_strdup_printf("mean of %s more", fps_figure_count(count).text);
    struct fps_track mean = {.name = name};
    for (guint i = MAX_ROWS; i < tracks->len; i++) {
        const struct fps_track *track = tracks->pdata[i];
        mean.units += track->units / count;
        fps_time_breakdown_add(&mean.total, track->total, 1.0 / count);
        mean.last_finishes += track->last_finishes;
        for (size_t s = 0; s < timeline->report->slices; s++)
            fps_time_breakdown_add(&mean.slices[s], track->slices[s], 1.0 / count);
    }
    mean.last_finishes = (mean.last_finishes + count / 2) / count;
    write_row(timeline, &mean, "others");
}

/* Shorter names come first, which puts w2 before w10. */
static int by_name(const void *a, const void *b)
{
    const char *first = (*(struct fps_track *const *)a)->name;
    const char *second = (*(struct fps_track *const *)b)->name;
    int longer = (strlen(first) > strlen(second)) - (strlen(first) < strlen(second));
    return longer != 0 ? longer : strcmp(first, second);
}

static int by_delay(const void *a, const void *b)
{
    const struct fps_track *first = *(struct fps_track *const *)a;
    const struct fps_track *second = *(struct fps_track *const *)b;
    if (first->last_finishes != second->last_finishes)
        return first->last_finishes > second->last_finishes ? -1 : 1;
    double more = fps_time_breakdown_busy(second->total) - fps_time_breakdown_busy(first->total);
    return more != 0 ? (more > 0) - (more < 0) : by_name(a, b);
}

static void write_introduction(GString *page, const fps_report_data *report)
{
    fps_html(page, "<p>Rounds lie end to end. ");
    if (is_detailed(report))
        fps_html(page, "In each, a worker pulls, computes, pushes, and waits for the slowest. ");
    else if (report->rounds_per_slice == 1)
        fps_html(page, "Each column shows how a worker divided one round. ");
    else
        fps_html(page, "Each column shows how a worker divided %s rounds. ",
                 fps_figure_count((double)report->rounds_per_slice).text);
    fps_html(page, "A gap means that it was absent or had no work.");
    if (report->tracks->len > MAX_ROWS)
        fps_html(page, " The %d that most often finished last have a row each.", MAX_ROWS);
    fps_html(page, "</p><div class='legend'>");
    fps_html_legend_entry(page, css_classes[COMPUTE], "compute");
    fps_html_legend_entry(page, css_classes[PUSH], "transfer");
    fps_html_legend_entry(page, css_classes[WAITING], "waiting");
    fps_html(page, "<span>▲ took units over</span><span>▼ gave units up</span></div>");
}

static void write_heading(GString *page, double seconds)
{
    fps_html(page, "<thead><tr><th></th><th><svg class='ruler'><defs>"
                   "<path id='gained' class='mark' d='M-5 4h10l-5-9z'/>"
                   "<path id='lost' class='mark' d='M-5-4h10l-5 9z'/></defs>");
    double unit_seconds = seconds < 1000 ? 1 : seconds < 6000 ? 60 : 3600;
    double step = unit_seconds * fps_plot_step(seconds / unit_seconds);
    for (int i = 0; i * step < seconds * 0.98; i++)
        fps_html(page, "<text x='%.1f%%' y='13' text-anchor='middle'>%s</text>",
                 100 * i * step / seconds, fps_figure_seconds(i * step).text);
    fps_html(page, "</svg></th><th class='n'>Final units</th><th class='n'>Waiting</th>"
                   "<th class='n'>Times last</th></tr></thead>");
}

void fps_section_timeline(GString *page, const fps_report_data *report)
{
    if (report->seconds < 1e-9)
        return;
    struct timeline timeline = {.page = page, .report = report};
    for (size_t s = 0; s < report->slices; s++)
        timeline.edges[s + 1] = timeline.edges[s] + report->slice_seconds[s] / report->seconds;
    g_autoptr(GPtrArray) tracks = g_ptr_array_new();
    g_ptr_array_extend(tracks, report->tracks, NULL, NULL);
    g_ptr_array_sort(tracks, tracks->len > MAX_ROWS ? by_delay : by_name);
    write_introduction(page, report);
    fps_html(page, "<div class='scroll'><table class='tracks%s'>",
             tracks->len > MAX_TALL_ROWS ? " many" : "");
    write_heading(page, report->seconds);
    fps_html(page, "<tbody>");
    for (guint i = 0; i < MIN(tracks->len, MAX_ROWS); i++)
        write_row(&timeline, tracks->pdata[i], "worker");
    if (tracks->len > MAX_ROWS)
        write_others(&timeline, tracks);
    fps_html(page, "</tbody></table></div>");
}
