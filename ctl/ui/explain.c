#include "ctl/ui/explain.h"

#include "common/base/text.h"
#include "ctl/ui/print.h"

#include <math.h>
#include <stdbool.h>

static GString *add_separator(GString *text)
{
    return g_string_append(text, text->len > 0 ? "; " : "");
}

static char *size_of(const json_t *object, const char *key)
{
    return g_format_size((guint64)fmin(fmax(fps_json_number_at(object, key), 0), 0x1p62));
}

static void add_rejected(GString *text, const json_t *alternative)
{
    g_autofree char *slower =
        fps_text_duration(fabs(fps_json_number_at(alternative, "slower_seconds")));
    g_string_append_printf(add_separator(text),
                           "not %s: ", fps_json_text_at(alternative, "choice"));
    if (*fps_json_text_at(alternative, "obstacle") != '\0')
        g_string_append(text, fps_json_text_at(alternative, "obstacle"));
    else
        g_string_append_printf(text, "%s %s", slower,
                               fps_json_number_at(alternative, "slower_seconds") < 0
                                   ? "faster, but not asked for"
                                   : "slower");
}

char *fps_plan_step_decisions(const json_t *step)
{
    GString *text = g_string_new(fps_json_text_at(step, "choice"));
    double cached = fps_json_number_at(step, "cached");
    if (fps_json_number_at(step, "merged") > 1)
        g_string_append_printf(add_separator(text), "%.0f steps merged",
                               fps_json_number_at(step, "merged"));
    if (json_is_true(fps_json_at(step, "reused")))
        g_string_append(add_separator(text), "reused from an earlier job");
    if (cached >= 1)
        g_string_append(add_separator(text), "cached");
    else if (cached > 0)
        g_string_append_printf(add_separator(text), "%.0f%% cached", 100 * cached);
    const json_t *rejected = fps_json_at(step, "rejected");
    for (size_t i = 0; i < json_array_size(rejected); i++)
        add_rejected(text, json_array_get(rejected, i));
    return g_string_free(text, FALSE);
}

char *fps_plan_step_name(const json_t *step, size_t index)
{
    GString *text = g_string_new(fps_json_text_at(step, "name"));
    const json_t *inputs = fps_json_at(step, "inputs");
    bool is_plain = json_array_size(inputs) == 1 &&
                    json_number_value(json_array_get(inputs, 0)) + 1 == (double)index;
    for (size_t i = 0; !is_plain && i < json_array_size(inputs); i++)
        g_string_append_printf(text, "%s%.0f", i == 0 ? " of " : ", ",
                               json_number_value(json_array_get(inputs, i)));
    return g_string_free(text, FALSE);
}

char *fps_plan_workers_text(const json_t *plan)
{
    double workers = fps_json_number_at(plan, "workers"),
           threads = fps_json_number_at(plan, "threads");
    g_autofree char *link = size_of(plan, "link_bytes"), *cache = size_of(plan, "cache_bytes");
    GString *text = g_string_new(NULL);
    if (strcmp(fps_json_text_at(plan, "measured"), "here") == 0)
        g_string_append(text, "for this machine");
    else
        g_string_printf(text, "for %.0f worker%s", workers, workers == 1 ? "" : "s");
    g_string_append_printf(text, ": %.0f thread%s, %.3g Gflop/s, links of %s/s", threads,
                           threads == 1 ? "" : "s", fps_json_number_at(plan, "flops") / 1e9, link);
    if (fps_json_number_at(plan, "cache_bytes") > 0)
        g_string_append_printf(text, ", caches of %s", cache);
    return g_string_free(text, FALSE);
}

void fps_print_plan(const json_t *plan)
{
    const json_t *steps = fps_json_at(plan, "steps");
    double total = 0;
    fps_grid *grid = fps_grid_new(">N STEP GIVES >SIZE >RUNS >TIME DECISIONS");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        g_autofree char *name = fps_plan_step_name(step, i),
                        *decisions = fps_plan_step_decisions(step), *size = size_of(step, "bytes");
        g_autofree char *time = fps_text_duration(fps_json_number_at(step, "predicted_seconds"));
        g_autofree char *runs = g_strdup_printf("%g", fps_json_number_at(step, "runs"));
        total += fps_json_number_at(step, "predicted_seconds");
        fps_grid_add(grid, "%zu", i);
        for (const char *const *cell =
                 (const char *const[]){name, fps_json_text_at(step, "type"),
                                       i + 1 < json_array_size(steps) ? size : "",
                                       i > 0 ? runs : "", i > 0 ? time : "", decisions, NULL};
             *cell != NULL; cell++)
            fps_grid_add(grid, "%s", *cell);
    }
    g_autofree char *workers = fps_plan_workers_text(plan), *time = fps_text_duration(total);
    fps_print_field("plan", "about %s, %s", time, workers);
    fps_print_line("%s", "");
    fps_grid_print(grid);
}
