/* The status of a live job: its summary, its rounds, and what it is waiting for. */
#include "server/jobs/job_private.h"
#include "server/jobs/scheduler_events.h"

enum {
    RECONNECT_WAIT_US = 1000000, /* after a restart, or the first worker would get all units */
    ROUNDS_BATCH_BYTES = 256 << 10,
    STREAMING_ROUNDS_KEPT = 500, /* the catalog keeps from this many to twice as many */
};

static uint64_t workers_wanted(const fps_live_job *job)
{
    return job->announced ? 1 : job->submitted->job->min_workers;
}

static size_t workers_serving(const fps_live_job *job)
{
    return fps_membership_serving(job->owner->membership, job->submitted->job->input.dataset);
}

/* A site that the job names and is still waiting for, or NULL. */
static const char *missing_site(const fps_live_job *job)
{
    const struct fps_input *input = &job->submitted->job->input;
    for (char **name = input->sites; !job->announced && name != NULL && *name != NULL; name++) {
        const struct fps_worker_entry *site = fps_membership_named(job->owner->membership, *name);
        if (site == NULL || !fps_is_serving(site) || !fps_holds_dataset(site, input->dataset))
            return *name;
    }
    return NULL;
}

static bool lacks_workers(const fps_live_job *job)
{
    if (job->stage == FPS_JOB_ACTIVE)
        return fps_run_lacks_workers(job->run);
    return job->stage == FPS_JOB_QUEUED &&
           (workers_serving(job) < workers_wanted(job) || missing_site(job) != NULL);
}

static bool is_settling(const fps_live_job *job)
{
    return job->submitted->resumed &&
           g_get_monotonic_time() - job->owner->server->started_us <= RECONNECT_WAIT_US;
}

void fps_live_job_check_size(fps_live_job *job)
{
    if (job->stage != FPS_JOB_QUEUED || job->announced || job->has_fitted ||
        (job->submitted->resumed && !job->owner->server->config->local) || lacks_workers(job))
        return;
    g_autoptr(GError) error = NULL;
    /* A local run gets no more workers than it has. */
    uint64_t wanted = job->owner->server->config->local ? workers_wanted(job) : 1;
    job->has_fitted = fps_job_fits_workers(job, wanted, &error);
    if (!job->has_fitted)
        fps_job_fail(job, error->message);
}

enum fps_job_readiness fps_live_job_readiness(const fps_live_job *job)
{
    if (lacks_workers(job) || g_get_monotonic_time() < job->storage_retry.retry_us ||
        is_settling(job))
        return FPS_JOB_IS_HELD_UP;
    if (fps_job_has_memory(job, workers_wanted(job), false))
        return FPS_JOB_IS_READY;
    return fps_job_has_memory(job, workers_wanted(job), true) ? FPS_JOB_LACKS_MEMORY
                                                              : FPS_JOB_IS_HELD_UP;
}

static char *describe_shortage(const fps_live_job *job)
{
    g_autoptr(GList) reasons = g_hash_table_get_values(job->absent);
    if (reasons != NULL)
        return g_strconcat("a worker that can take part: ", reasons->data, NULL);
    if (job->stage == FPS_JOB_ACTIVE && workers_serving(job) >= workers_wanted(job) &&
        g_hash_table_size(job->memory.grants) < workers_wanted(job))
        return fps_job_memory_shortage(job, workers_wanted(job));
    FPS_EACH (worker, job->owner->membership->workers)
        if (worker->health != FPS_DEAD && fps_membership_serving(job->owner->membership, NULL) == 0)
            return g_strdup("a worker: all are drained");
    return job->stage == FPS_JOB_ACTIVE
               ? fps_run_wait_reason(job->run)
               : fps_describe_shortage(job->submitted->job, workers_serving(job),
                                       workers_wanted(job), missing_site(job));
}

static char *waiting_for(const fps_live_job *job)
{
    if (job->storage_retry.message != NULL)
        return g_strconcat("the disk: ", job->storage_retry.message, NULL);
    if (lacks_workers(job))
        return describe_shortage(job);
    if (job->is_paused)
        return g_strdup(job->tables != NULL ? "its turn: it pauses at its next checkpoint"
                                            : "its turn: it has paused for another job");
    if (job->stage == FPS_JOB_ACTIVE)
        return fps_run_wait_reason(job->run);
    if (job->stage != FPS_JOB_QUEUED)
        return g_strdup(job->stage == FPS_JOB_SAVING ? "its model to be stored"
                        : job->announced             ? "its tables to be restored"
                                                     : "its tables to be made");
    if (job->waits_for_trial)
        return g_strdup("its turn: a job that may be taking daemons down runs alone");
    if (is_settling(job))
        return g_strdup("the workers to dial in again");
    if (!fps_job_has_memory(job, workers_wanted(job), false))
        return fps_job_memory_shortage(job, workers_wanted(job));
    return g_strdup("its turn: other jobs are running");
}

void fps_job_flush_rounds(fps_live_job *job)
{
    if (job->rounds->len > 0)
        fps_catalog_service_add_rounds(job->owner->server->catalog_service,
                                       job->submitted->submission.id, g_strdup(job->rounds->str));
    g_string_truncate(job->rounds, 0);
}

static json_t *summarize(const fps_live_job *job, struct fps_job_status status)
{
    status.servers = job->servers;
    status.excluded = job->excluded;
    status.checkpoint_round = job->checkpoints.round;
    status.checkpoint_error = job->checkpoints.failure;
    status.failed_tries = job->storage_retry.message != NULL ? job->storage_retry.tries : 0;
    return fps_summary(job->submitted, job->run, &status);
}

json_t *fps_live_job_summary(const fps_live_job *job)
{
    g_autofree char *reason = waiting_for(job);
    json_t *summary =
        summarize(job, (struct fps_job_status){fps_live_job_is_running(job) ? "running" : "queued",
                                               reason, .lacks_workers = lacks_workers(job)});
    json_object_set_new(summary, "crashes", fps_crashes_json(&job->crashes));
    return summary;
}

static void update(fps_live_job *job, json_t *summary, const struct fps_result *result)
{
    fps_job_flush_rounds(job);
    fps_catalog_service_update(job->owner->server->catalog_service, job->submitted->submission.id,
                               summary, result);
    job->changed = false;
    job->published_us = g_get_monotonic_time();
}

void fps_job_publish(fps_live_job *job)
{
    update(job, fps_live_job_summary(job), NULL);
}

void fps_job_record_end(fps_live_job *job, struct fps_job_status status, const char *remark,
                        const struct fps_result *result)
{
    g_autofree char *type = g_strconcat("job_", status.state, NULL);
    fps_job_event(job, type, json_pack("{ss*}", "by", status.cancelled_by), "%s: %s", status.state,
                  remark);
    status.ended = true;
    update(job, summarize(job, status), result != NULL ? result : &(struct fps_result){0});
}

static void record_round(fps_live_job *job, const struct fps_actions *actions)
{
    uint64_t done = fps_run_progress(job->run)->driver.rounds;
    bool trims = job->submitted->plan.is_streaming && done > 0 && done % STREAMING_ROUNDS_KEPT == 0;
    fps_summary_append_round(job->rounds, job->run, &actions->record);
    if (trims || job->rounds->len > ROUNDS_BATCH_BYTES)
        fps_job_flush_rounds(job);
    if (trims)
        fps_catalog_service_keep_rounds(job->owner->server->catalog_service,
                                        job->submitted->submission.id, done - STREAMING_ROUNDS_KEPT,
                                        done);
}

void fps_job_record_actions(fps_live_job *job, const struct fps_actions *actions)
{
    if (actions->has_record)
        record_round(job, actions);
    if (actions->execution_plan_note != NULL)
        fps_job_event(job, "job_replanned",
                      json_pack("{so}", "after_round",
                                fps_json_count(fps_run_progress(job->run)->driver.rounds)),
                      "%s", actions->execution_plan_note);
    FPS_EACH (notice, actions->notices.list) {
        g_autofree char *sentence = fps_notice_sentence(notice);
        fps_job_event(job, fps_notice_type(notice),
                      fps_notice_details(notice, fps_run_progress(job->run)->driver.rounds), "%s",
                      sentence);
    }
    job->changed = true;
}

void fps_job_record_models(const fps_live_job *job)
{
    for (uint64_t kind = 0; kind < FPS_MAX_KINDS; kind++) {
        json_t *details = fps_capacity_details(job->run, &job->submitted->plan, kind);
        if (details != NULL)
            fps_job_event(job, "capacity", details,
                          "recorded the capacity model for rounds of kind %" G_GUINT64_FORMAT,
                          kind);
    }
}
