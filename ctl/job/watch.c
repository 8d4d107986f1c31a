#include "ctl/job/watch.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/federation/client.h"
#include "ctl/job/result.h"
#include "ctl/ui/print.h"

#include <math.h>
#include <unistd.h>

#define POLL_SECONDS 0.5
#define GRACE_SECONDS 3.0
#define LOG_WAIT_AFTER_SECONDS 1.0

static bool load_from_server(const struct fps_caller *caller, const struct fps_job_query *query,
                             int deadline_ms, fps_job_view *view, GError **error)
{
    struct fps_job_record record = {0};
    if (!fps_call(caller, FPS_JOB_SHOW, query, &record, deadline_ms, error))
        return false;
    fps_job_view_clear(view);
    *view = (fps_job_view){record, json_loads(record.summary, 0, NULL)};
    return view->summary != NULL || fps_fail(error, FPS_FAILED, "the job's summary is not JSON");
}

bool fps_job_view_load(fps_ctl *ctl, const char *reference, fps_job_view *view, GError **error)
{
    struct fps_job_query query = {.id = (char *)reference};
    return ctl->federation != NULL
               ? fps_federation_client_show(ctl->federation, &query, view, error)
               : load_from_server(&ctl->caller, &query, FPS_QUICK_MS, view, error);
}

/* Waits up to `seconds` for the job to change. If a local daemon has died, that is the error
 * reported, since it explains any other. */
static bool poll_job(fps_ctl *ctl, fps_job_view *view, double seconds, GError **error)
{
    struct fps_job_query query = {view->record.submission.id, view->record.revision,
                                  (uint64_t)ceil(fmin(seconds, POLL_SECONDS) * 1000)};
    if (ctl->federation != NULL)
        return fps_federation_client_show(ctl->federation, &query, view, error);
    struct fps_caller caller = ctl->caller;
    caller.retry_timeout_ms = (int)fmin(caller.retry_timeout_ms, seconds * 1000);
    g_autoptr(GError) cause = NULL;
    /* A server that hangs must not block us long past the timeout. */
    int deadline_ms = (int)fmin(FPS_QUICK_MS, (seconds + GRACE_SECONDS) * 1000);
    bool loaded = load_from_server(&caller, &query, deadline_ms, view, &cause);
    if (ctl->daemons != NULL && !(loaded && fps_job_view_has_ended(view)) &&
        !fps_subprocesses_check(ctl->daemons, error))
        return false;
    if (!loaded)
        g_propagate_error(error, g_steal_pointer(&cause));
    return loaded;
}

static void show_progress(const json_t *summary)
{
    const char *name = fps_json_text_at(summary, "name");
    if (fps_json_number_at(summary, "rounds") == 0) {
        fps_print_progress("%s: waiting for %s", name, fps_json_text_at(summary, "waiting_for"));
        return;
    }
    g_autofree char *metrics = fps_describe_metrics(summary);
    g_autofree char *elapsed = fps_text_duration(fps_json_number_at(summary, "seconds.train"));
    fps_print_progress(
        "%s: iteration %.0f/%.0f, %s%s%.0f units moved, %s", name,
        fps_json_number_at(summary, "iterations"), fps_json_number_at(summary, "max_iterations"),
        metrics, *metrics != '\0' ? ", " : "", fps_json_number_at(summary, "moves.units"), elapsed);
}

bool fps_job_watch(fps_ctl *ctl, fps_job_view *view, double timeout_seconds, double start_seconds,
                   GError **error)
{
    double began = fps_wall_seconds();
    double had_enough_at = began; /* when the job last had the workers and replicas that it needs */
    bool logged_wait = false;
    bool lacked = false;
    bool started = false;
    double failed_tries = fps_json_number_at(view->summary, "failed_tries");
    while (!fps_job_view_has_ended(view)) {
        double now = fps_wall_seconds();
        const char *reason = fps_json_text_at(view->summary, "waiting_for");
        const char *name = fps_json_text_at(view->summary, "name");
        bool lacks_workers = json_is_true(fps_json_at(view->summary, "lacks_workers"));
        bool lacks = lacks_workers || json_is_true(fps_json_at(view->summary, "lacks_replicas"));
        if (!lacks || !lacked)
            had_enough_at = now;
        lacked = lacks;
        started |= fps_job_view_is(view, "running");
        if (fps_json_number_at(view->summary, "failed_tries") > failed_tries)
            return fps_fail(error, FPS_FAILED, "%s is waiting for %s%s", name, reason,
                            ctl->daemons != NULL
                                ? ""
                                : "; it resumes once that is fixed; follow it with flexpsctl wait");
        if (now - began >= timeout_seconds)
            return fps_fail(error, FPS_TIMEOUT, "%s timed out after %g s, waiting for %s", name,
                            timeout_seconds, reason);
        if (now - had_enough_at >= start_seconds && lacks_workers && !started)
            return fps_fail(error, FPS_TIMEOUT,
                            "%s waited %g s for %s; start flexps-worker, or wait longer with "
                            "--timeout or --detach",
                            name, start_seconds, reason);
        /* Without a terminal, a wait that has no end in sight would look like a hang. */
        if (now - had_enough_at >= LOG_WAIT_AFTER_SECONDS && !logged_wait &&
            isinf(timeout_seconds) && !isatty(STDERR_FILENO)) {
            fps_log("%s is waiting for %s", name, reason);
            logged_wait = true;
        }
        show_progress(view->summary);
        if (!poll_job(ctl, view, timeout_seconds - (now - began), error))
            return false;
    }
    fps_print_progress_end();
    return true;
}

bool fps_cancel_and_wait(fps_ctl *ctl, fps_job_view *view, GError **error)
{
    return (ctl->federation != NULL
                ? fps_federation_client_cancel(ctl->federation, error)
                : fps_call(&ctl->caller, FPS_JOB_CANCEL,
                           &(struct fps_job_query){.id = view->record.submission.id}, NULL,
                           FPS_QUICK_MS, error)) &&
           fps_job_watch(ctl, view, FPS_QUICK_MS / 1000.0, INFINITY, error);
}

bool fps_job_watch_or_cancel(fps_ctl *ctl, fps_job_view *view, double timeout_seconds,
                             double start_seconds, GError **error)
{
    if (!fps_job_watch(ctl, view, timeout_seconds, start_seconds, error) &&
        fps_error_status(*error) == FPS_TIMEOUT && fps_cancel_and_wait(ctl, view, NULL) &&
        fps_job_view_is(view, "succeeded"))
        g_clear_error(error); /* it ended just in time */
    return *error == NULL;
}
