#include "common/base/log.h"
#include "common/os/daemon.h"
#include "proto/net/address.h"
#include "worker/federation/site_input.h"
#include "worker/run/session_private.h"

enum {
    UNAVAILABLE_WAIT_MS = 500,
    DEADLINE_FACTOR = 3, /* in retry timeouts; only a deadline reveals dropped packets */
};

static bool dial_servers(fps_session *session, const struct fps_run_description *run,
                         GError **error)
{
    if (run->servers.count == 0 || run->servers.count > FPS_MAX_SERVERS)
        return fps_fail(error, FPS_INVALID, "a run has from 1 to %d servers", FPS_MAX_SERVERS);
    int retry_timeout_ms = (int)MIN(run->retry_timeout_ms, INT_MAX / DEADLINE_FACTOR);
    session->shard_deadline_ms = run->servers.count > 1
                                     ? MAX(DEADLINE_FACTOR * retry_timeout_ms, FPS_QUICK_MS)
                                     : FPS_BULK_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    FPS_EACH (server, run->servers) {
        if (*server->url != '\0' && !fps_address_check(server->url, error))
            return false;
        *fps_list_add(session->servers) =
            *server->url == '\0'
                ? session->rounds
                : (struct fps_caller){fps_client_new(server->url, session->context->credentials),
                                      retry_timeout_ms, &session->stopping};
    }
    return true;
}

static void for_shard_servers(fps_session *session, void (*apply)(fps_client *client))
{
    FPS_EACH (server, session->servers)
        if (server->client != session->rounds.client)
            apply(server->client);
}

static bool read_site(fps_session *session, GError **error)
{
    const struct fps_worker_context *context = session->context;
    struct fps_site_input source = {session->job, context->datasets, context->threads,
                                    .spill_dir = context->spill_dir};
    g_autoptr(GBytes) schema = NULL;
    if (!fps_plan_awaits_sites(&session->plan)) {
        const struct fps_digest *digest =
            fps_site_schema_digest(session->job, &session->plan, error);
        if (digest == NULL || (schema = fps_blob_get(&session->inputs, digest, error)) == NULL)
            return false;
        source.plan = &session->plan;
        source.schema = schema;
    }
    return fps_site_input_read(&source, &session->site, &session->site_input, error);
}

static bool set_up(fps_session *session, GError **error)
{
    const struct fps_worker_context *context = session->context;
    struct fps_worker_env env = {context->threads, context->plugin_dir, &session->stopping,
                                 .memory_bytes = fps_machine_memory_bytes()};
    struct fps_run_description run = {0};
    bool ok = fps_call(&session->inputs, FPS_RUN_DESCRIBE,
                       &(struct fps_run_query){.run = session->run}, &run, FPS_BULK_MS, error) &&
              dial_servers(session, &run, error) &&
              (session->job = fps_job_parse(run.submission.job, error)) != NULL &&
              fps_blob_get_plan(&session->inputs, &run.submission.plan, &session->plan, error) &&
              session->job->app->check_plan(session->job, &session->plan, error) &&
              (!fps_plan_is_federated(&session->plan) || read_site(session, error)) &&
              (session->state = fps_run_state_new(session->job, &session->plan, run.servers.count,
                                                  env, error)) != NULL;
    fps_wire_clear(&fps_run_description_schema, &run);
    if (!ok)
        return false;
    session->unit_inputs = g_malloc0_n(session->plan.units.count, sizeof(GBytes *));
    *context->keeping_state += session->job->app->has_state;
    session->counted = session->job->app->has_state;
    return true;
}

static bool reaches_all(const fps_session *session)
{
    FPS_EACH (server, session->servers)
        if (!fps_client_await(server->client, 0))
            return false;
    return true;
}

/* Says in `request` what became of a task that failed. False if the session cannot go on. */
static bool report_task_failure(const struct fps_task *task, GError *cause,
                                struct fps_task_request *request, GError **error)
{
    enum fps_status status = fps_error_status(cause);
    fps_wire_clear(&fps_report_schema, &request->report);
    if (status == FPS_CONFLICT)
        return fps_fail(error, status, "%s", cause->message);
    if (status == FPS_UNREACHABLE || status == FPS_DENIED) {
        fps_log("%s; taking no part until it answers", cause->message);
        request->unavailable = g_strdup(cause->message);
    } else if (!fps_session_is_ending(cause)) {
        request->report =
            (struct fps_report){.attempt = task->attempt, .error = g_strdup(cause->message)};
    }
    return true;
}

/* Reports the last task, and runs the next one into `request`. */
static bool take_task(fps_session *session, struct fps_task_request *request, GError **error)
{
    struct fps_task task = {0};
    request->wait_ms = request->unavailable != NULL ? UNAVAILABLE_WAIT_MS : FPS_POLL_WAIT_MS;
    if (!fps_call(&session->rounds, FPS_TASK_NEXT, request, &task, FPS_BULK_MS, error))
        return false;
    fps_wire_clear(&fps_report_schema, &request->report);
    if (request->unavailable != NULL && reaches_all(session))
        g_clear_pointer(&request->unavailable, g_free);
    g_autoptr(GError) cause = NULL;
    bool ok = task.attempt == 0 || request->unavailable != NULL ||
              fps_session_attempt(session, &task, &request->report, &cause) ||
              report_task_failure(&task, cause, request, error);
    fps_wire_clear(&fps_task_schema, &task);
    return ok;
}

/* On the session's thread, since unmapping much input would delay the heartbeat thread. */
static void tear_down(fps_session *session)
{
    for (size_t u = 0; session->unit_inputs != NULL && u < session->plan.units.count; u++)
        g_bytes_unref(session->unit_inputs[u]);
    g_free((void *)session->unit_inputs);
    g_bytes_unref(session->site.profile);
    g_bytes_unref(session->site_input);
    g_clear_pointer(&session->state, fps_run_state_free);
    g_clear_pointer(&session->job, fps_job_free);
    fps_plan_clear(&session->plan);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    for_shard_servers(session, fps_client_free);
    fps_list_clear(session->servers);
}

static void *session_loop(void *data)
{
    fps_session *session = data;
    g_autoptr(GError) error = NULL;
    GThread *fetcher =
        set_up(session, &error) ? g_thread_new("fetch", fps_session_fetch, session) : NULL;
    struct fps_task_request request = {.run = session->run, .worker = session->worker};
    while (fetcher != NULL && take_task(session, &request, &error))
        ;
    fps_session_report_failure(session, error);
    fps_wire_clear(&fps_task_request_schema, &request);
    if (fetcher != NULL)
        g_thread_join(fetcher);
    tear_down(session);
    fps_process_trim();
    session->ended = true;
    return NULL;
}

fps_session *fps_session_start(const struct fps_worker_context *context, uint64_t run,
                               uint64_t worker)
{
    fps_session *session = g_new0(fps_session, 1);
    session->context = context;
    session->run = run;
    session->worker = worker;
    session->rounds = (struct fps_caller){context->rounds, -1, &session->stopping};
    session->inputs = (struct fps_caller){context->inputs, -1, &session->stopping};
    session->thread = g_thread_new("session", session_loop, session);
    return session;
}

bool fps_session_is(const fps_session *session, uint64_t run, uint64_t worker)
{
    return session->run == run && session->worker == worker;
}

void fps_session_stop(fps_session *session)
{
    fps_session_stop_work(session);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    for_shard_servers(session, fps_client_close); /* or a hung server would block the session */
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
