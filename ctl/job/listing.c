#include "ctl/job/listing.h"

#include "common/base/text.h"
#include "ctl/connect.h"
#include "ctl/federation/client.h"
#include "ctl/job/result.h"
#include "ctl/ui/print.h"

bool fps_list_jobs(fps_ctl *ctl, struct fps_page_query query,
                   void (*print_table)(const json_t *summaries), GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    if (!fps_ctl_connect_to_history(ctl, error) ||
        !(ctl->federation != NULL ? fps_federation_client_list(ctl->federation, lines, error)
                                  : fps_ctl_read_pages(ctl, FPS_JOB_LIST, &query, lines, error)))
        return false;
    fps_ctl_disconnect(ctl);
    g_autoptr(json_t) summaries = fps_json_from_lines(lines->str);
    if (ctl->options.json)
        fps_print_json(json_incref(summaries));
    else
        print_table(summaries);
    return true;
}

void fps_add_progress_cells(fps_grid *grid, const json_t *summary)
{
    g_autofree char *iterations =
        g_strdup_printf("%.0f", fps_json_number_at(summary, "iterations"));
    g_autofree char *time = fps_text_duration(fps_json_number_at(summary, "seconds.total"));
    fps_grid_add(grid, "%s", fps_is_private(summary) ? "-" : iterations);
    fps_grid_add(grid, "%s", fps_is_private(summary) ? "-" : time);
}

void fps_print_runs(const json_t *summaries)
{
    fps_grid *grid =
        fps_grid_new("ID SUBMITTED NAME APP STATE >ITERATIONS >TIME >CPU MODEL METRICS");
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        g_autofree char *cpu = fps_text_duration(fps_json_number_at(summary, "seconds.cpu"));
        g_autofree char *metrics = fps_describe_metrics(summary);
        fps_grid_add(grid, "%s", fps_json_text_at(summary, "id"));
        fps_grid_add(grid, "%.19sZ", fps_json_text_at(summary, "submitted"));
        fps_grid_add(grid, "%s", fps_json_text_at(summary, "name"));
        fps_grid_add(grid, "%s", fps_json_text_at(summary, "app"));
        fps_grid_add(grid, "%s", fps_json_text_at(summary, "state"));
        fps_add_progress_cells(grid, summary);
        fps_grid_add(grid, "%s", fps_is_private(summary) ? "-" : cpu);
        fps_grid_add(grid, "%.12s", fps_json_text_at(summary, "model_digest"));
        fps_grid_add(grid, "%s%s", fps_is_private(summary) ? "private" : metrics,
                     fps_has_not_converged(summary) ? " (not converged)" : "");
    }
    fps_grid_print(grid);
}
