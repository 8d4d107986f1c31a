#include "ctl/job/result.h"

#include "common/base/text.h"
#include "ctl/ui/print.h"

#include <string.h>

#define ADVICE "raise \"iterations\""

char *fps_describe_metrics(const json_t *summary)
{
    GString *text = g_string_new(NULL);
    json_t *metrics = fps_json_at(summary, "metrics");
    for (void *at = json_object_iter(metrics); at != NULL; at = json_object_iter_next(metrics, at))
        g_string_append_printf(text, "%s%s %.4g", text->len > 0 ? ", " : "",
                               json_object_iter_key(at),
                               json_number_value(json_object_iter_value(at)));
    return g_string_free(text, FALSE);
}

bool fps_has_converged(const json_t *summary)
{
    return strcmp(fps_json_text_at(summary, "stop_reason"), "converged") == 0;
}

bool fps_has_not_converged(const json_t *summary)
{
    return json_is_false(fps_json_at(summary, "converged"));
}

char *fps_describe_not_converged(const json_t *summary)
{
    double limit = fps_json_number_at(summary, "max_iterations");
    return g_strdup_printf("not converged at its limit of %.0f iteration%s (" ADVICE ")", limit,
                           limit == 1 ? "" : "s");
}

static char *describe_end(const json_t *summary)
{
    if (fps_has_not_converged(summary))
        return fps_describe_not_converged(summary);
    double iterations = fps_json_number_at(summary, "iterations");
    return g_strdup_printf("%s %.0f iteration%s",
                           fps_has_converged(summary) ? "converged after" : "ran", iterations,
                           iterations == 1 ? "" : "s");
}

void fps_print_decisions(const json_t *summary)
{
    const json_t *decisions = fps_json_at(summary, "decisions");
    for (size_t i = 0; i < json_array_size(decisions); i++)
        if (json_is_string(json_array_get(decisions, i)))
            fps_print_field(i == 0 ? "input" : "", "%s",
                            json_string_value(json_array_get(decisions, i)));
}

void fps_print_result(const json_t *summary)
{
    g_autofree char *end = describe_end(summary), *metrics = fps_describe_metrics(summary);
    g_autofree char *total = fps_text_duration(fps_json_number_at(summary, "seconds.total"));
    fps_print_line("%s: %s%s %s%s%s", fps_json_text_at(summary, "name"), end,
                   fps_has_not_converged(summary) ? ", after" : " in", total,
                   *metrics != '\0' ? "; " : "", metrics);
    fps_print_decisions(summary);
    const char *reason = fps_json_text_at(summary, "bit_identical_reason");
    if (*reason != '\0')
        fps_print_line("The model is not bit-identical from run to run, because %s", reason);
}
