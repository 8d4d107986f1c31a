/* flexpsctl report, which writes an HTML report into an output folder. */
#include "ctl/commands/commands.h"
#include "ctl/job/result.h"
#include "ctl/report/sections.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"

#include <sys/stat.h>

#define REPORT "report.html"

static const struct section {
    const char *id, *title;
    fps_section_fn *write;
    bool needs_scheduler;
} sections[] = {
    {"headline", "At a glance", fps_section_headline, false},
    {"input", "Input", fps_section_decisions, false},
    {"plan", "Plan", fps_section_plan, false},
    {"tree", "Model tree", fps_section_tree, false},
    {"forecasts", "Forecasts", fps_section_forecasts, false},
    {"timeline", "Timeline", fps_section_timeline, true},
    {"rounds", "Round time", fps_section_rounds, true},
    {"capacity", "Capacity", fps_section_capacity, true},
    {"moves", "Moves", fps_section_moves, true},
    {"convergence", "Convergence", fps_section_convergence, false},
};

static void write_head(GString *page, const json_t *summary)
{
    fps_html(page,
             "<!DOCTYPE html><html lang='en'><head><meta charset='utf-8'>"
             "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
             "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">"
             "<meta name='viewport' content='width=device-width,initial-scale=1'>"
             "<title>%s · flexps report</title>",
             fps_json_text_at(summary, "name"));
    fps_html_style(page);
    fps_html(page, "</head><body><header><h1>%s</h1>", fps_json_text_at(summary, "name"));
    if (fps_has_not_converged(summary)) {
        g_autofree char *warning = fps_describe_not_converged(summary);
        fps_html(page, "<p class='c3'><b>This run has %s.</b></p>", warning);
    }
    fps_html(page, "<p>%s", fps_json_text_at(summary, "app"));
    static const char *const fields[][2] = {
        {"job", "id"}, {"owner", "owner"}, {"submitted", "submitted"}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (*fps_json_text_at(summary, fields[i][1]) != '\0')
            fps_html(page, " · %s %s", fields[i][0], fps_json_text_at(summary, fields[i][1]));
    fps_html(page, "</p>");
}

static GString *render(const fps_report_data *report)
{
    GString *page = g_string_new(NULL);
    g_autoptr(GString) parts = g_string_new(NULL);
    bool is_stream = json_object_get(report->summary, "rounds") == NULL &&
                     report->forecasts[FPS_WEIGHT].count > 0;
    write_head(page, report->summary);
    fps_html(page, "<nav>");
    for (const struct section *section = sections; section < sections + G_N_ELEMENTS(sections);
         section++) {
        g_autoptr(GString) part = g_string_new(NULL);
        if (is_stream ? section->write == fps_section_forecasts
                      : report->tree == NULL || !section->needs_scheduler)
            section->write(part, report);
        if (part->len == 0)
            continue;
        fps_html(page, "<a href='#%s'>%s</a>", section->id, section->title);
        fps_html(parts, "<section id='%s'><h2>%s</h2>", section->id, section->title);
        g_string_append_printf(parts, "%s</section>\n", part->str);
    }
    g_string_append_printf(page, "</nav></header><main>\n%s</main></body></html>\n", parts->str);
    return page;
}

static bool replace_file(const char *path, const char *text, GError **error)
{
    struct stat old;
    int mode = stat(path, &old) == 0 ? (int)(old.st_mode & 0777) : 0666;
    fps_interrupt_defer(); /* or the temporary file would stay */
    bool ok = g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, mode, error);
    fps_interrupt_allow();
    return ok || fps_fail_within(error, "cannot write %s: ", path);
}

/* A later run into the folder deletes the files that the summary lists, and keeps any others. */
static bool list_report(const char *folder, json_t *summary, GError **error)
{
    json_t *files = json_object_get(summary, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        if (g_strcmp0(json_string_value(json_array_get(files, i)), REPORT) == 0)
            return true;
    json_array_append_new(files, json_string(REPORT));
    g_autofree char *pretty = fps_json_pretty(summary);
    g_autofree char *text = g_strconcat(pretty, "\n", NULL);
    g_autofree char *path = g_build_filename(folder, "summary.json", NULL);
    return replace_file(path, text, error);
}

bool fps_command_report(fps_ctl *ctl, GError **error)
{
    const char *folder = ctl->arguments[0];
    g_autoptr(fps_report_data) report = fps_report_data_load(folder, error);
    if (report == NULL)
        return false;
    g_autoptr(GString) page = render(report);
    g_autofree char *path = g_build_filename(folder, REPORT, NULL);
    /* In this order, a crash cannot leave a report that is not listed. */
    if (!list_report(folder, report->summary, error) || !replace_file(path, page->str, error))
        return false;
    if (ctl->options.json)
        fps_print_json(json_pack("{so so}", "report", fps_json_text(path), "bytes",
                                 fps_json_count(page->len)));
    else
        fps_print_line("The report is in %s", path);
    return true;
}
