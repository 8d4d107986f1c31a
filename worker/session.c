#include "common/daemon.h"
#include "common/log.h"
#include "worker/session_private.h"

static bool is_ending(const GError *error)
{
    return fps_error_status(error) == FPS_STALE || fps_error_status(error) == FPS_CANCELLED;
}

void fps_session_give_up(fps_session *session, const GError *error)
{
    if (!is_ending(error)) {
        fps_log("%s", error->message);
        struct fps_fetch_request request = {session->run, session->worker, .error = error->message,
                                            .unfit = session->unfit};
        struct fps_units ignored = {0};
        fps_call(&session->inputs, FPS_UNIT_NEXT, &request, &ignored, FPS_QUICK_MS, NULL);
        fps_list_clear(ignored.units);
    }
    session->stopping = true;
}

static bool set_up(fps_session *session, GError **error)
{
    const struct fps_facilities *facilities = session->facilities;
    struct fps_host host = {facilities->threads, facilities->plugin_dir, &session->stopping};
    struct fps_room room = {"this worker", fps_machine_memory_bytes(), FPS_WORKER_TABLE_COPIES, 0};
    struct fps_submission submission = {0};
    bool ok =
        fps_call(&session->inputs, FPS_RUN_DESCRIBE, &(struct fps_run_query){session->run},
                 &submission, FPS_BULK_MS, error) &&
        (session->job = fps_job_parse(submission.job, error)) != NULL &&
        fps_blob_get_plan(&session->inputs, &submission.plan, &session->plan, error) &&
        fps_job_check_plan(session->job, &session->plan, &room, error) &&
        (session->workspace = fps_workspace_new(session->job, &session->plan, host, error)) != NULL;
    fps_wire_clear(&fps_submission_schema, &submission);
    session->unfit = !ok && fps_plan_room_bytes(&session->plan, &room) > room.memory_bytes;
    if (ok)
        session->unit_inputs = g_malloc0_n(session->plan.units.count, sizeof(GBytes *));
    return ok;
}

/* Reports the last task, and runs the next one into `request`. */
static bool take_task(fps_session *session, struct fps_task_request *request, GError **error)
{
    struct fps_task task = {0};
    if (!fps_call(&session->rounds, FPS_TASK_NEXT, request, &task, FPS_BULK_MS, error))
        return false;
    fps_wire_clear(&fps_report_schema, &request->report);
    g_autoptr(GError) problem = NULL;
    if (task.attempt != 0 && !fps_session_attempt(session, &task, &request->report, &problem)) {
        fps_wire_clear(&fps_report_schema, &request->report);
        if (!is_ending(problem))
            request->report =
                (struct fps_report){.attempt = task.attempt, .error = g_strdup(problem->message)};
    }
    fps_wire_clear(&fps_task_schema, &task);
    return true;
}

static void *take_part(void *data)
{
    fps_session *session = data;
    g_autoptr(GError) error = NULL;
    GThread *fetcher =
        set_up(session, &error) ? g_thread_new("fetch", fps_session_fetch, session) : NULL;
    struct fps_task_request request = {session->run, session->worker, .wait_ms = FPS_POLL_WAIT_MS};
    while (fetcher != NULL && take_task(session, &request, &error))
        ;
    fps_session_give_up(session, error);
    fps_wire_clear(&fps_report_schema, &request.report);
    if (fetcher != NULL)
        g_thread_join(fetcher);

    /* Freed here, since unmapping much input would delay the thread that beats. */
    for (size_t u = 0; session->unit_inputs != NULL && u < session->plan.units.count; u++)
        g_bytes_unref(session->unit_inputs[u]);
    g_free((void *)session->unit_inputs);
    g_clear_pointer(&session->workspace, fps_workspace_free);
    g_clear_pointer(&session->job, fps_job_free);
    fps_plan_clear(&session->plan);
    session->ended = true;
    return NULL;
}

fps_session *fps_session_start(const struct fps_facilities *facilities, uint64_t run,
                               uint64_t worker)
{
    fps_session *session = g_new0(fps_session, 1);
    session->facilities = facilities;
    session->run = run;
    session->worker = worker;
    session->rounds = (struct fps_caller){facilities->rounds, -1, &session->stopping};
    session->inputs = (struct fps_caller){facilities->inputs, -1, &session->stopping};
    session->thread = g_thread_new("session", take_part, session);
    return session;
}

bool fps_session_is(const fps_session *session, uint64_t run, uint64_t worker)
{
    return session->run == run && session->worker == worker;
}

void fps_session_stop(fps_session *session)
{
    session->stopping = true;
}

bool fps_session_has_ended(const fps_session *session)
{
    return session->ended;
}

void fps_session_free(fps_session *session)
{
    fps_session_stop(session);
    g_thread_join(session->thread);
    g_free(session);
}
