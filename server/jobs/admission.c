#include <config.h>

#include "server/jobs/admission.h"

#include "common/base/log.h"
#include "server/catalog/catalog_service.h"
#include "server/coordinator.h"
#include "server/jobs/summary.h"

#include <pwd.h>

struct pending_job {
    fps_request *request;
    fps_submitted_job *submitted;
};

static void record_and_enqueue(void *self, void *data)
{
    fps_server *server = self;
    g_autofree struct pending_job *pending_job = data;
    g_autoptr(fps_submitted_job) submitted = pending_job->submitted;
    g_autofree char *summary = fps_json_line(fps_summary(
        submitted, NULL, &(struct fps_job_status){.state = "queued", .waiting_for = "its turn"}));
    GError *error = NULL;
    bool added = false;
    if (fps_catalog_add_job(server->catalog, &submitted->submission, summary,
                            !server->config->local, &added, &error) &&
        added) {
        fps_catalog_service_event(server->catalog_service, submitted->submission.id,
                                  "job_submitted", NULL, "%s submitted \"%s\"",
                                  submitted->submission.owner, submitted->job->name);
        fps_coordinator_enqueue(server->coordinator, submitted);
    }
    fps_request_finish(pending_job->request, NULL, error);
}

/* Over ipc the kernel says who is calling. Over tcp the caller's claim is trusted. */
static void set_owner_from_peer(struct fps_submission *submission, struct fps_peer peer)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (peer.uid < 0)
        return;
    getpwuid_r((uid_t)peer.uid, &entry, strings, sizeof strings, &found);
    g_free(submission->owner);
    submission->owner =
        found != NULL ? g_strdup(found->pw_name) : g_strdup_printf("%" G_GINT64_FORMAT, peer.uid);
}

static void submit(void *self, fps_request *request)
{
    fps_server *server = self;
    set_owner_from_peer(request->body, request->peer);
    GError *error = NULL;
    g_autoptr(fps_submitted_job) submitted =
        fps_submitted_job_new(server->store, request->body, NULL, &error);
    struct fps_mem_budget budget = fps_server_mem_budget(server->job_memory_bytes);
    if (submitted != NULL && submitted->plan.is_format_1)
        fps_set_error(&error, FPS_UNSUPPORTED,
                      "the plan was made by flexps " FPS_FIRST_VERSION "; prepare the job again");
    else if (submitted != NULL && fps_federation_is_set(&submitted->job->federation))
        fps_set_error(&error, FPS_INVALID,
                      "federation: does not apply, because this server is not a replica");
    else if (submitted != NULL && submitted->plan.is_streaming &&
             submitted->job->app->answer == NULL)
        fps_set_error(&error, FPS_INVALID, "%s cannot run as a streaming job",
                      submitted->job->app->name);
    if (submitted != NULL && error == NULL &&
        fps_job_check_memory(submitted->job, &submitted->plan, &budget, &error))
        fps_work_queue_post(
            server->catalog_queue, record_and_enqueue, server,
            g_memdup2(&(struct pending_job){request, fps_submitted_job_ref(submitted)},
                      sizeof(struct pending_job)));
    else
        fps_request_fail(request, error);
}

static void resume_job(fps_server *server, const char *id, bool has_failed)
{
    struct fps_job_record record = {0};
    bool ended = false;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) summary = NULL;
    g_autoptr(fps_submitted_job) submitted = NULL;
    if (fps_catalog_find_job(server->catalog, id, &record, &ended, &error)) {
        summary = json_loads(record.summary, 0, NULL);
        submitted = fps_submitted_job_new(server->store, &record.submission, summary, &error);
    }
    if (submitted != NULL) {
        submitted->has_failed = has_failed;
        fps_coordinator_enqueue(server->coordinator, submitted);
    } else {
        fps_catalog_service_event(server->catalog_service, id, "job_failed", NULL, "failed: %s",
                                  error->message);
        if (summary != NULL)
            fps_catalog_service_update(
                server->catalog_service, id,
                fps_summary_mark_failed(json_incref(summary), error->message),
                &(struct fps_result){0});
    }
    fps_wire_clear(&fps_job_record_schema, &record);
}

static void resume(void *self, G_GNUC_UNUSED void *data)
{
    fps_server *server = self;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) ids = fps_catalog_unfinished_jobs(server->catalog, &error);
    if (ids == NULL)
        fps_log("cannot resume unfinished jobs: %s", error->message);
    for (char **id = ids; id != NULL && *id != NULL; id++)
        resume_job(server, *id, false);
}

/* Resuming a job that has not ended does nothing, so the call may be repeated. */
static bool reopen(fps_server *server, const char *id, GError **error)
{
    g_auto(fps_catalog_job) job = {0};
    if (!fps_catalog_get_job(server->catalog, id, &job, error))
        return false;
    if (job.ended_at == NULL)
        return true;
    id = job.record.submission.id;
    if (!fps_catalog_reopen_job(server->catalog, id, error))
        return false;
    fps_catalog_service_event(server->catalog_service, id, "job_resumed", NULL,
                              "resumed on request");
    resume_job(server, id, true);
    return true;
}

static void resume_failed(void *self, fps_request *request)
{
    fps_server *server = self;
    GError *error = NULL;
    fps_store_lock *lock = fps_store_take_lock(server->store, FPS_TRY_LOCK_SHARED, &error);
    if (lock != NULL)
        reopen(server, ((const struct fps_job_query *)request->body)->id, &error);
    fps_store_unlock(lock);
    fps_request_finish(request, NULL, error);
}

void fps_admission_route(fps_server *server)
{
    fps_service_route(server->service, FPS_JOB_SUBMIT, server->disk_queue, submit, server);
    if (!server->config->local)
        fps_service_route(server->service, FPS_JOB_RESUME, server->catalog_queue, resume_failed,
                          server);
}

void fps_admission_resume(fps_server *server)
{
    fps_work_queue_post(server->catalog_queue, resume, server, NULL);
}
