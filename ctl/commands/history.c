/* flexpsctl history, which lists recorded runs or compares two. */
#include "apps/app.h"
#include "common/base/text.h"
#include "ctl/archive/compare.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/listing.h"
#include "ctl/job/watch.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

static const char *const states[] = {"queued", "running", "succeeded", "failed", "cancelled", NULL};

static bool check_choice(const char *option, const char *given, const char *const *choices,
                         GError **error)
{
    if (given == NULL || g_strv_contains(choices, given))
        return true;
    g_autofree char *advice = fps_text_suggest(given, choices);
    return fps_fail(error, FPS_INVALID, "--%s: unknown %s \"%s\"; %s", option, option, given,
                    advice);
}

/* With `past`, it gives the first moment after the day or the second that was named. */
static bool read_date(const char *option, const char *given, bool past, char **moment,
                      GError **error)
{
    if (given == NULL)
        return true;
    bool is_day = strpbrk(given, "Tt ") == NULL;
    g_autofree char *text =
        g_strconcat(given,
                    is_day ? "T00:00:00"
                    : g_regex_match_simple("[Tt ]\\d\\d:\\d\\d$", given, G_REGEX_RAW, 0) ? ":00"
                                                                                         : "",
                    NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) named = g_date_time_new_from_iso8601(text, utc);
    g_autoptr(GDateTime) time = named != NULL
                                    ? g_date_time_add(named, !past    ? 0
                                                             : is_day ? G_TIME_SPAN_DAY
                                                                      : G_TIME_SPAN_SECOND)
                                    : NULL;
    if (time == NULL)
        return fps_fail(
            error, FPS_INVALID,
            "--%s: expected a date such as 2026-01-31 or 2026-01-31T12:00:00, not \"%s\"", option,
            given);
    *moment = fps_text_time(time);
    return true;
}

static bool list(fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    g_autofree const char **apps = fps_app_names();
    g_autofree char *since = NULL;
    g_autofree char *before = NULL;
    if (!check_choice("app", options->app, apps, error) ||
        !check_choice("state", options->state, states, error) ||
        !read_date("since", options->since, false, &since, error) ||
        !read_date("until", options->until, true, &before, error))
        return false;
    struct fps_page_query query = {
        .filter = {options->name, options->app, options->state, since, before}};
    return fps_list_jobs(ctl, query, fps_print_runs, error);
}

static bool look_up(fps_ctl *ctl, const char *reference, fps_recorded_job *recorded, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_job_view_load(ctl, reference, &view, error))
        return false;
    *recorded = fps_recorded_job_of(&view);
    return true;
}

static bool compare(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) filters = fps_options_given(ctl, "name app state since until");
    if (ctl->arguments[1] == NULL || json_object_size(filters) > 0)
        return fps_fail(
            error, FPS_INVALID,
            "history takes two ids to compare, or else filters; for one run, use flexpsctl show");
    g_auto(fps_recorded_job) first = {0};
    g_auto(fps_recorded_job) second = {0};
    if (!fps_ctl_connect_to_history(ctl, error) ||
        !look_up(ctl, ctl->arguments[0], &first, error) ||
        !look_up(ctl, ctl->arguments[1], &second, error))
        return false;
    fps_ctl_disconnect(ctl);
    g_autoptr(json_t) comparison = fps_compare_runs(&first, &second);
    if (ctl->options.json)
        fps_print_json(json_incref(comparison));
    else
        fps_comparison_print(comparison, false);
    return true;
}

bool fps_command_history(fps_ctl *ctl, GError **error)
{
    return ctl->arguments[0] != NULL ? compare(ctl, error) : list(ctl, error);
}
