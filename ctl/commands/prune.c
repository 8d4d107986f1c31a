/* flexpsctl prune, which removes old runs and garbage-collects the store. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/listing.h"
#include "ctl/job/watch.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

#include <math.h>

#define MAX_AGE_SECONDS 3e10

enum {
    PRUNE_TIMEOUT_MS = 3600000,
    RETRY_MS = 100,
    WAIT_SECONDS = 60,
    MAX_LISTED_IDS = 5,
};

static bool read_age(const char *given, char **before, GError **error)
{
    if (given == NULL)
        return true;
    double seconds = 0;
    if (!fps_option_age("older-than", given, &seconds, error))
        return false;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) then = g_date_time_add_seconds(now, -fmin(seconds, MAX_AGE_SECONDS));
    *before = fps_text_time(then);
    return true;
}

/* The server refuses while a run is storing its input or its model. */
static json_t *call_prune(fps_ctl *ctl, const struct fps_prune_request *request,
                          double timeout_seconds, GError **error)
{
    struct fps_json_reply reply = {0};
    double began = fps_wall_seconds();
    while (!fps_client_call(ctl->caller.client, FPS_STORE_PRUNE, request, &reply, PRUNE_TIMEOUT_MS,
                            error)) {
        if (fps_error_status(*error) != FPS_CONFLICT)
            return NULL;
        g_clear_error(error);
        if (fps_wall_seconds() - began >= timeout_seconds) {
            fps_set_error(error, FPS_TIMEOUT,
                          "nothing was removed, because a run is still storing its input or model; "
                          "wait longer with --timeout");
            return NULL;
        }
        fps_print_progress("waiting for a run to store its input or model");
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    fps_print_progress_end();
    g_autofree char *text = reply.json;
    json_t *result = json_loads(text, 0, NULL);
    if (result == NULL)
        fps_set_error(error, FPS_FAILED, "the server's answer is not JSON");
    return result;
}

static void print_unfetched(const json_t *ids, bool dry_run)
{
    size_t count = json_array_size(ids);
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(count, MAX_LISTED_IDS); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "",
                               json_string_value(json_array_get(ids, i)));
    if (count > 0)
        fps_print_line("%s %zu run%s that nobody has fetched (%s%s); --unfetched removes %s too",
                       dry_run ? "Would keep" : "Kept", count, fps_plural(count), list->str,
                       count > MAX_LISTED_IDS ? ", ..." : "", count == 1 ? "it" : "them");
}

static void print_result(const json_t *result, bool dry_run)
{
    const json_t *removed = fps_json_at(result, "removed");
    double kept = fps_json_number_at(result, "kept");
    g_autofree char *freed =
        g_format_size((guint64)(fps_json_number_at(result, "freed_bytes") +
                                fps_json_number_at(result, "freed_catalog_bytes")));
    g_autofree char *left = g_format_size((guint64)fps_json_number_at(result, "kept_bytes"));

    fps_print_line("%s %zu run%s and %s, leaving %.0f run%s in %s",
                   dry_run ? "Would remove" : "Removed", json_array_size(removed),
                   fps_plural(json_array_size(removed)), freed, kept, fps_plural((guint64)kept),
                   left);
    print_unfetched(fps_json_at(result, "unfetched"), dry_run);
}

static bool print_runs_to_remove(fps_ctl *ctl, const json_t *ids, GError **error)
{
    g_autoptr(json_t) summaries = json_array();
    for (size_t i = json_array_size(ids); i-- > 0;) {
        g_auto(fps_job_view) view = {0};
        if (!fps_job_view_load(ctl, json_string_value(json_array_get(ids, i)), &view, error))
            return false;
        json_array_append(summaries, view.summary);
    }
    if (json_array_size(summaries) > 0)
        fps_print_runs(summaries);
    return true;
}

bool fps_command_prune(fps_ctl *ctl, GError **error)
{
    struct fps_prune_request request = {.limited = ctl->options.max_size != NULL,
                                        .user = ctl->options.user,
                                        .dry_run = ctl->options.dry_run,
                                        .unfetched = ctl->options.unfetched};
    g_autofree char *before = NULL;
    double timeout_seconds = 0;
    if (!read_age(ctl->options.older_than, &before, error) ||
        !fps_option_size("max-size", ctl->options.max_size, &request.max_bytes, error) ||
        !fps_option_timeout(ctl, &timeout_seconds, error) ||
        !fps_ctl_connect_to_history(ctl, error))
        return false;
    request.before = before;
    g_autoptr(json_t) result = call_prune(
        ctl, &request, ctl->options.timeout != NULL ? timeout_seconds : WAIT_SECONDS, error);
    if (result == NULL || (request.dry_run && !ctl->options.json &&
                           !print_runs_to_remove(ctl, fps_json_at(result, "removed"), error)))
        return false;
    fps_ctl_disconnect(ctl);
    if (request.limited && request.user == NULL &&
        fps_json_number_at(result, "kept_bytes") > (double)request.max_bytes)
        fps_log("the store is still above %s, because jobs that have not %s need it",
                ctl->options.max_size,
                json_array_size(fps_json_at(result, "unfetched")) > 0 ? "ended or been fetched"
                                                                      : "ended");
    if (ctl->options.json)
        fps_print_json(json_incref(result));
    else
        print_result(result, request.dry_run);
    return true;
}
