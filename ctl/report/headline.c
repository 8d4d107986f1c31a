/* Report sections: the headline figures at the top, and how the input was read. */
#include "common/base/text.h"
#include "ctl/job/result.h"
#include "ctl/report/sections.h"

/* The caller adds a remark, and ends the tile. */
static void begin_tile(GString *page, const char *label, struct fps_figure figure)
{
    fps_html(page, "<div><dt>%s</dt><dd><b>%s</b><small>", label, figure.text);
}

#define TILE(page, label, figure, ...)                                                             \
    (begin_tile(page, label, figure), fps_html(page, __VA_ARGS__),                                 \
     fps_html(page, "</small></dd></div>"))

static void write_job_tiles(GString *page, const fps_report_data *report)
{
    const json_t *summary = report->summary;
    TILE(page, "Training time", fps_figure_seconds(fps_json_number_at(summary, "seconds.train")),
         "%s in all", fps_figure_seconds(fps_json_number_at(summary, "seconds.total")).text);
    TILE(page, "Iterations", fps_figure_count(fps_json_number_at(summary, "iterations")),
         "%s round%s%s", fps_figure_count((double)report->rounds).text, fps_plural(report->rounds),
         fps_has_converged(summary)       ? ", converged"
         : fps_has_not_converged(summary) ? ", not converged"
                                          : "");
    TILE(page, "Workers", fps_figure_count(report->tracks->len), "%s records",
         fps_figure_count(fps_json_number_at(summary, "records.read")).text);
}

static void write_balance_tiles(GString *page, const fps_report_data *report)
{
    struct fps_time_breakdown all = {0};
    for (guint i = 0; i < report->tracks->len; i++)
        fps_time_breakdown_add(&all, ((const struct fps_track *)report->tracks->pdata[i])->total,
                               1);
    double seconds = fps_time_breakdown_busy(all) + all.waiting;
    TILE(page, "Waiting", fps_figure_percent(all.waiting / seconds), "transfer takes %s",
         fps_figure_percent((all.pull + all.push) / seconds).text);
    TILE(page, "Prediction error", fps_figure_percent(fps_median(report->errors)), "%s",
         report->errors->len > 0 ? "median of attempts" : "nothing was predicted");
    TILE(page, "Units moved", fps_figure_count(fps_json_number_at(report->summary, "moves.units")),
         "%s sent", fps_figure_bytes(fps_json_number_at(report->summary, "moves.bytes")).text);
}

void fps_section_headline(GString *page, const fps_report_data *report)
{
    fps_html(page, "<dl>");
    write_job_tiles(page, report);
    if (report->tree == NULL)
        write_balance_tiles(page, report);
    fps_html(page, "</dl>");
    const char *reason = fps_json_text_at(report->summary, "bit_identical_reason");
    if (*reason != '\0')
        fps_html(page, "<p>The model is not bit-identical from run to run, because %s.</p>",
                 reason);
    double rounds = fps_json_number_at(report->summary, "rounds");
    if (rounds != (double)report->rounds)
        fps_html(page,
                 "<p>The summary counts %s rounds, but rounds.jsonl holds %s. The charts show "
                 "those.</p>",
                 fps_figure_count(rounds).text, fps_figure_count((double)report->rounds).text);
}

void fps_section_decisions(GString *page, const fps_report_data *report)
{
    const json_t *decisions = fps_json_at(report->summary, "decisions");
    for (size_t i = 0; i < json_array_size(decisions); i++)
        if (json_is_string(json_array_get(decisions, i)))
            fps_html(page, "<p class='why'>%s</p>",
                     json_string_value(json_array_get(decisions, i)));
}
