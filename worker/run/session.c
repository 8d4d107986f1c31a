#include "common/base/log.h"
#include "common/os/daemon.h"
#include "worker/federation/site_input.h"
#include "worker/run/session_private.h"

enum {
    UNAVAILABLE_WAIT_MS = 500,
    RESERVE_RETRY_US = 5000,
};

static bool read_site(fps_session *session, GError **error)
{
    const struct fps_worker_context *context = session->context;
    struct fps_site_input source = {session->job, context->datasets, session->threads,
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

/* Waits until the coordinator has granted the run memory, and earlier runs have freed it. */
static bool reserve_memory(fps_session *session, struct fps_run_description *run, GError **error)
{
    struct fps_memory_budget *budget = session->context->budget;
    struct fps_run_query query = {session->run, session->worker, FPS_POLL_WAIT_MS};
    while (run->threads == 0) {
        fps_wire_clear(&fps_run_description_schema, run);
        if (!fps_call(&session->inputs, FPS_RUN_DESCRIBE, &query, run, FPS_BULK_MS, error))
            return false;
    }
    fps_memory_budget_set(budget, run->available_bytes);
    while (!fps_memory_budget_reserve(budget, run->granted_bytes)) {
        if (session->stopping)
            return fps_fail(error, FPS_CANCELLED, "interrupted");
        g_usleep(RESERVE_RETRY_US);
    }
    session->reserved_bytes = run->granted_bytes;
    session->threads = (unsigned)MIN(run->threads, session->context->threads);
    return true;
}

static bool set_up(fps_session *session, GError **error)
{
    const struct fps_worker_context *context = session->context;
    struct fps_run_description run = {0};
    bool ok = reserve_memory(session, &run, error);
    struct fps_worker_env env = {session->threads, context->plugin_dir, &session->stopping,
                                 .memory_bytes = run.run_bytes,
                                 .plugin_access = context->plugin_access};
    ok = ok && (session->job = fps_job_parse(run.submission.job, error)) != NULL &&
         fps_blob_get_plan(&session->inputs, &run.submission.plan, &session->plan, error) &&
         session->job->app->check_plan(session->job, &session->plan, error) &&
         (!fps_plan_is_federated(&session->plan) || read_site(session, error)) &&
         (session->state = fps_run_state_new(session->job, &session->plan, env, error)) != NULL &&
         fps_session_update_map(session, error);
    if (ok)
        session->share = (struct fps_cpu_share){g_intern_string(run.submission.owner),
                                                .priority = session->job->priority};
    session->retry_timeout_ms = MIN(run.retry_timeout_ms, INT_MAX);
    fps_wire_clear(&fps_run_description_schema, &run);
    if (!ok)
        return false;
    session->is_checked = g_new0(atomic_bool, session->plan.units.count);
    *context->keeping_state += session->job->app->has_state;
    session->counted = session->job->app->has_state;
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
    if (request->unavailable != NULL && fps_session_reaches_all(session))
        g_clear_pointer(&request->unavailable, g_free);
    g_autoptr(GError) cause = NULL;
    bool ok = task.attempt == 0 || request->unavailable != NULL ||
              fps_session_attempt(session, &task, &request->report, &cause) ||
              report_task_failure(&task, cause, request, error);
    fps_wire_clear(&fps_task_schema, &task);
    return ok;
}

/* On the session's thread, since freeing much input would delay the heartbeat thread. */
static void tear_down(fps_session *session)
{
    FPS_EACH (unit, session->plan.units)
        fps_resident_units_forget(session->context->budget->inputs, &unit->digest);
    g_free(session->is_checked);
    g_bytes_unref(session->site.profile);
    g_bytes_unref(session->site_input);
    g_clear_pointer(&session->state, fps_run_state_free);
    g_clear_pointer(&session->job, fps_job_free);
    fps_plan_clear(&session->plan);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    g_hash_table_remove_all(session->shard_clients);
    fps_wire_clear(&fps_shard_map_schema, &session->map);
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
    fps_memory_budget_release(session->context->budget, session->reserved_bytes);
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
    session->shard_clients =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fps_client_free);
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
    g_autoptr(GList) clients = g_hash_table_get_values(session->shard_clients);
    for (const GList *client = clients; client != NULL; client = client->next)
        fps_client_close(client->data); /* or a hung server would block the session */
}

bool fps_session_has_ended(const fps_session *session)
{
    return session->ended;
}

void fps_session_free(fps_session *session)
{
    fps_session_stop(session);
    g_thread_join(session->thread);
    fps_executor_forget(session->context->executor, &session->share);
    g_hash_table_unref(session->shard_clients);
    g_free(session);
}
