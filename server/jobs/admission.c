#include <config.h>

#include "server/jobs/admission.h"

#include "common/base/log.h"
#include "server/catalog/catalog_service.h"
#include "server/catalog/job_blobs.h"
#include "server/coordinator.h"
#include "server/jobs/summary.h"
#include "server/users/blob_owners.h"
#include "server/users/job_access.h"
#include "server/users/quota.h"

struct pending_job {
    fps_request *request;
    fps_submitted_job *submitted;
};

/* A submission may be sent twice, and then counts once. */
static bool check_new_or_repeated(fps_server *server, const struct fps_principal *caller,
                                  const struct fps_submission *submission, GError **error)
{
    g_auto(fps_catalog_job) earlier = {0};
    if (!fps_catalog_get_job(server->catalog, submission->id, &earlier, NULL))
        return fps_quota_check_jobs(server->catalog, caller->users, submission->owner, error);
    return fps_is_job_of(caller->users, fps_user_as_owner(caller->user),
                         &earlier.record.submission) ||
           fps_fail(error, FPS_CONFLICT, "another user's job has the id %s", submission->id);
}

static void record_and_enqueue(void *self, void *data)
{
    fps_server *server = self;
    g_autofree struct pending_job *pending_job = data;
    g_autoptr(fps_submitted_job) submitted = pending_job->submitted;
    g_autofree char *summary = fps_json_line(fps_summary(
        submitted, NULL, &(struct fps_job_status){.state = "queued", .waiting_for = "its turn"}));
    GError *error = NULL;
    bool added = false;
    if (check_new_or_repeated(server, &pending_job->request->caller, &submitted->submission,
                              &error) &&
        fps_catalog_add_job(server->catalog, &submitted->submission, summary,
                            !server->config->local, &added, &error) &&
        added) {
        fps_catalog_service_event(server->catalog_service, submitted->submission.id,
                                  "job_submitted", NULL, "%s submitted \"%s\"",
                                  submitted->submission.owner, submitted->job->name);
        fps_coordinator_enqueue(server->coordinator, submitted);
    }
    fps_request_finish(pending_job->request, NULL, error);
}

static bool fail_foreign(const struct fps_digest *digest, GError **error)
{
    struct fps_digest_text name = fps_digest_text(digest);
    return fps_fail(error, FPS_DENIED,
                    "the job names blob %.12s, which you have not stored; run the job again",
                    name.hex);
}

/* The job would give its owner whatever it names. No blob is read before it is known to be the
 * owner's, since an error could tell of its contents. */
static bool check_blobs(fps_server *server, const struct fps_user *owner,
                        const struct fps_submission *submission, GError **error)
{
    if (owner->role == FPS_ROLE_ADMIN)
        return true;
    if (!fps_blob_owners_has(server->blob_owners, owner, &submission->plan))
        return fail_foreign(&submission->plan, error);
    FPS_EACH (input, submission->inputs)
        if (fps_digest_is_set(&input->listing) &&
            !fps_blob_owners_has(server->blob_owners, owner, &input->listing))
            return fail_foreign(&input->listing, error);
    struct fps_blob_query blobs = {0};
    bool ok = fps_job_blobs(server->store, &(fps_catalog_job){.record.submission = *submission},
                            &blobs, error);
    FPS_EACH (digest, blobs.digests)
        ok = ok && (fps_blob_owners_has(server->blob_owners, owner, digest) ||
                    fail_foreign(digest, error));
    fps_list_clear(blobs.digests);
    return ok;
}

static fps_submitted_job *read_submission(fps_server *server, fps_request *request, GError **error)
{
    const struct fps_user *owner = request->caller.user;
    struct fps_submission *submission = request->body;
    g_free(submission->owner);
    submission->owner = g_strdup(owner->name);
    submission->is_owner_proved = true;
    return check_blobs(server, owner, submission, error) &&
                   fps_quota_check_bytes(server, owner->name, 1, error)
               ? fps_submitted_job_new(server->store, submission, NULL, error)
               : NULL;
}

static void submit(void *self, fps_request *request)
{
    fps_server *server = self;
    GError *error = NULL;
    g_autoptr(fps_submitted_job) submitted = read_submission(server, request, &error);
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
    g_auto(fps_catalog_job) job = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) summary = NULL;
    g_autoptr(fps_submitted_job) submitted = NULL;
    if (fps_catalog_get_job(server->catalog, id, &job, &error)) {
        summary = json_loads(job.record.summary, 0, NULL);
        submitted = fps_submitted_job_new(server->store, &job.record.submission, summary, &error);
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
static bool reopen(fps_server *server, const fps_request *request, GError **error)
{
    const struct fps_principal *caller = &request->caller;
    struct fps_job_reference reference = {((const struct fps_job_query *)request->body)->id,
                                          .prefers_id = true};
    g_auto(fps_catalog_job) job = {0};
    if (!fps_resolve_job(server->catalog, reference, caller, FPS_MAY_WRITE, &job, error))
        return false;
    if (job.ended_at == NULL)
        return true;
    const char *id = job.record.submission.id;
    if (!fps_quota_check_jobs(server->catalog, caller->users, job.record.submission.owner, error) ||
        !fps_catalog_reopen_job(server->catalog, id, error))
        return false;
    fps_catalog_service_event(server->catalog_service, id, "job_resumed",
                              json_pack("{ss}", "by", caller->user->name), "resumed by %s",
                              caller->user->name);
    resume_job(server, id, true);
    return true;
}

static void resume_failed(void *self, fps_request *request)
{
    fps_server *server = self;
    GError *error = NULL;
    fps_store_lock *lock = fps_store_take_lock(server->store, FPS_TRY_LOCK_SHARED, &error);
    if (lock != NULL)
        reopen(server, request, &error);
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
