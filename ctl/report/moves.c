/* Report section: the scheduler's moves and its reasons, among the events that prompted them. */
#include "ctl/report/sections.h"

enum {
    ROWS_AT_EACH_END = 500
};

static const struct entry {
    const char *type, *tag, *css_class;
    bool decision;
} entries[] = {
    {"move", "move", "c2", true},
    {"rescue", "rescue", "c2", true},
    {"move_refused", "refused", "c3", true},
    {"job_lost_worker", "worker lost", "c1", false},
    {"job_restarted", "restart", "c1", false},
    {"job_replanned", "new plan", "c1", false},
};

static const struct entry *entry_of(const json_t *event)
{
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (fps_event_is(event, entries[i].type))
            return &entries[i];
    return NULL;
}

static void write_row(GString *page, const json_t *event)
{
    const struct entry *entry = entry_of(event);
    fps_html(page,
             "<tr><td class='n'>%s</td><td class='tag %s'>%s</td><td class='n'>%s</td><td "
             "class='why'>%s</td></tr>",
             entry->decision ? fps_figure_count(fps_json_number_at(event, "after_round")).text : "",
             entry->css_class, entry->tag,
             entry->decision ? fps_figure_bytes(fps_json_number_at(event, "bytes")).text : "",
             fps_json_text_at(event, "message"));
}

static void write_table(GString *page, const GPtrArray *listed)
{
    fps_html(page,
             "<div class='scroll log'><table><thead><tr><th class='n'>After round</th><th></th>"
             "<th class='n'>To send</th><th>Reason</th></tr></thead><tbody>");
    for (guint i = 0; i < listed->len; i++) {
        if (i < ROWS_AT_EACH_END || i + ROWS_AT_EACH_END >= listed->len)
            write_row(page, listed->pdata[i]);
        else if (i == ROWS_AT_EACH_END)
            fps_html(page, "<tr><td colspan='3'></td><td>… %s more …</td></tr>",
                     fps_figure_count(listed->len - 2 * ROWS_AT_EACH_END).text);
    }
    fps_html(page, "</tbody></table></div>");
}

void fps_section_moves(GString *page, const fps_report_data *report)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    double moves = 0, refusals = 0;
    for (size_t i = 0; i < json_array_size(report->events); i++) {
        json_t *event = json_array_get(report->events, i);
        moves += fps_event_is(event, "move") || fps_event_is(event, "rescue");
        refusals += fps_event_is(event, "move_refused");
        if (entry_of(event) != NULL)
            g_ptr_array_add(listed, event);
    }
    if (moves + refusals == 0)
        fps_html(page, "<p>The scheduler neither made nor refused a move.");
    else
        fps_html(page,
                 "<p>The log has %s made and %s refused. A move takes effect once the receiver has "
                 "fetched the "
                 "units.",
                 fps_figure_count(moves).text, fps_figure_count(refusals).text);
    if (listed->len > 2 * ROWS_AT_EACH_END)
        fps_html(page, " These are the first and the last %d; events.jsonl has them all.",
                 ROWS_AT_EACH_END);
    fps_html(page, "</p>");
    if (listed->len > 0)
        write_table(page, listed);
}
