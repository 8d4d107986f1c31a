/* Report section: the predicted and the measured time of each step of the execution plan. */
#include "ctl/report/sections.h"
#include "ctl/ui/explain.h"

#include <math.h>

static void write_row(GString *page, const json_t *step, size_t index)
{
    g_autofree char *name = fps_plan_step_name(step, index),
                    *decisions = fps_plan_step_decisions(step);
    const json_t *bytes = fps_json_at(step, "bytes");
    fps_html(
        page,
        "<tr><td class='n'>%zu</td><td>%s</td><td>%s</td><td class='n'>%s</td><td "
        "class='n'>%s</td><td class='n'>%s</td><td class='why'>%s</td></tr>",
        index, name, fps_json_text_at(step, "type"),
        fps_figure_bytes(bytes != NULL ? json_number_value(bytes) : NAN).text,
        fps_figure_seconds(index > 0 ? fps_json_number_at(step, "predicted_seconds") : NAN).text,
        fps_figure_seconds(index > 0 ? fps_json_number_at(step, "measured_seconds") : NAN).text,
        decisions);
}

void fps_section_plan(GString *page, const fps_report_data *report)
{
    const json_t *plan = fps_json_at(report->summary, "plan"), *steps = fps_json_at(plan, "steps");
    if (json_array_size(steps) == 0)
        return;
    g_autofree char *workers = fps_plan_workers_text(plan);
    fps_html(page,
             "<p>Planned %s. Each round's time is shared among the steps as its CPU time was.</p>"
             "<div class='scroll'><table><thead><tr><th></th><th>Step</th><th>Gives</th><th "
             "class='n'>Size</th>"
             "<th class='n'>Predicted</th><th "
             "class='n'>Measured</th><th>Decisions</th></tr></thead><tbody>",
             workers);
    for (size_t i = 0; i < json_array_size(steps); i++)
        write_row(page, json_array_get(steps, i), i);
    fps_html(page, "</tbody></table></div>");
}
