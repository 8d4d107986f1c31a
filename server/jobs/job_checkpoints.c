/* When a live job takes checkpoints. It asks its run, which has the servers take a snapshot as soon
 * as they hold all unit state. The snapshot is then written while rounds go on. */
#include "common/base/clock.h"
#include "server/jobs/job_private.h"

#include <inttypes.h>

enum {
    TRIAL_CHECKPOINT_SECONDS = 5 /* a checkpoint ends a trial, for which other jobs wait */
};

static double interval_seconds(const fps_live_job *job)
{
    double seconds = job->submitted->job->checkpoint_seconds;
    if (fps_job_tables_run(job->tables)->needs_base)
        return 0;
    return fps_crashes_need_trial(&job->crashes) ? MIN(seconds, TRIAL_CHECKPOINT_SECONDS) : seconds;
}

void fps_job_advance_checkpoints(fps_live_job *job)
{
    struct fps_checkpointing *checkpoints = &job->checkpoints;
    if (job->stage != FPS_JOB_ACTIVE)
        return;
    bool due = checkpoints->suspend_reason != NULL ||
               fps_seconds(g_get_monotonic_time() - checkpoints->since_us) >=
                   MAX(interval_seconds(job), checkpoints->failure != NULL ? 1 : 0);
    if (checkpoints->suspend_reason != NULL &&
        fps_run_progress(job->run)->driver.rounds == checkpoints->round) {
        fps_live_job_suspend(job, job->checkpoints.suspend_reason);
    } else if (due && !checkpoints->under_way) {
        checkpoints->under_way = true;
        fps_job_step(job, (struct fps_event){FPS_CHECKPOINT_WANTED, .round = checkpoints->round});
    }
}

void fps_live_job_checkpoint_and_suspend(fps_live_job *job, const char *why)
{
    if (job->stage == FPS_JOB_OPENING || job->storage_retry.message != NULL)
        fps_live_job_suspend(job, why);
    if (job->stage == FPS_JOB_ACTIVE && job->checkpoints.suspend_reason == NULL)
        job->checkpoints.suspend_reason = g_strdup(why);
    fps_job_advance_checkpoints(job);
}

void fps_live_job_pause(fps_live_job *job, const fps_live_job *for_job)
{
    const struct fps_submission *other = &for_job->submitted->submission;
    fps_job_event(job, "job_paused", json_pack("{ss}", "for", other->id),
                  "pauses at a checkpoint, for job %s of %s", other->id, other->owner);
    job->is_paused = job->share.has_paused = job->changed = true;
    job->share.since_us = g_get_monotonic_time();
    fps_live_job_checkpoint_and_suspend(job, "it had paused for another job");
    if (job->stage != FPS_JOB_ENDED)
        fps_job_publish(job);
}

static void give_up_pause(fps_live_job *job)
{
    g_clear_pointer(&job->checkpoints.suspend_reason, g_free);
    job->checkpoints.is_last = job->is_paused = false;
}

void fps_job_on_snapshot(fps_live_job *job, uint64_t round)
{
    job->checkpoints.is_last = job->checkpoints.suspend_reason != NULL;
    fps_job_flush_rounds(job); /* so that a rollback can cut the history here */
    fps_job_tables_checkpoint(job->tables, fps_run_checkpoint_meta(job->run));
    fps_job_step(job, (struct fps_event){FPS_SNAPSHOT_TAKEN, .round = round});
}

static void record_checkpoint(fps_live_job *job, const struct fps_table_op_result *result)
{
    job->checkpoints.round = result->round;
    job->checkpoints.saved_us = g_get_monotonic_time();
    fps_crashes_count_checkpoint(&job->crashes, result->round);
    if (job->submitted->plan.is_streaming)
        return; /* its events would pile up for ever */
    g_autofree char *size = g_format_size(result->size_bytes);
    fps_job_event(job, "checkpoint",
                  json_pack("{so so so}", "round", fps_json_count(result->round), "bytes",
                            fps_json_count(result->size_bytes), "seconds",
                            fps_json_seconds(result->seconds)),
                  "wrote a checkpoint of %s after round %" PRIu64, size, result->round);
}

/* Training goes on after a failure, and the existing checkpoints are kept. */
void fps_job_on_checkpoint(fps_live_job *job, const struct fps_table_op_result *result)
{
    if (result->error == NULL)
        record_checkpoint(job, result);
    else if (job->stage == FPS_JOB_ACTIVE)
        fps_job_event(
            job, "checkpoint_failed", json_pack("{so}", "round", fps_json_count(result->round)),
            "no checkpoint after round %" PRIu64 ": %s", result->round, result->error->message);
    g_free(job->checkpoints.failure);
    job->checkpoints.failure = result->error != NULL ? g_strdup(result->error->message) : NULL;
    job->checkpoints.under_way = false;
    job->checkpoints.since_us = g_get_monotonic_time();
    job->changed = true;
    if (result->error != NULL && fps_job_is_pausing(job))
        give_up_pause(job);
    if (job->checkpoints.is_last && job->stage == FPS_JOB_ACTIVE)
        fps_live_job_suspend(job, job->checkpoints.suspend_reason);
}

void fps_job_on_restored(fps_live_job *job, const struct fps_table_op_result *result)
{
    uint64_t round = result->meta.driver.rounds;
    job->checkpoints = (struct fps_checkpointing){round, round, g_get_monotonic_time(),
                                                  .saved_us = g_get_monotonic_time()};
    if (result->damaged_round != 0)
        fps_job_event(job, "checkpoint_damaged",
                      json_pack("{so}", "round", fps_json_count(result->damaged_round)),
                      "the checkpoint after round %" PRIu64 " is damaged; falling back to %s",
                      result->damaged_round, round > 0 ? "an earlier one" : "the job's beginning");
    g_autofree char *why = g_steal_pointer(&job->restart_reason);
    if (!job->announced)
        return;
    fps_catalog_service_keep_rounds(job->owner->server->catalog_service,
                                    job->submitted->submission.id, 0, round);
    json_t *details = json_pack("{so}", "round", fps_json_count(round));
    if (round > 0)
        fps_job_event(job, "job_restarted", details,
                      "going on from the checkpoint after round %" PRIu64 ", because %s", round,
                      why);
    else
        fps_job_event(job, "job_restarted", details, "starting over, because %s", why);
}
