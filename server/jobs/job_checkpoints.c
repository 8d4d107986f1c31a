/* When a live job takes checkpoints. It asks its run, which has the servers freeze as soon as they
 * hold all unit state. The frozen view is then written while rounds go on. */
#include "common/base/clock.h"
#include "server/jobs/job_private.h"

#include <inttypes.h>

void fps_job_advance_checkpoints(fps_live_job *job)
{
    struct fps_checkpointing *checkpoints = &job->checkpoints;
    if (job->stage != FPS_JOB_ACTIVE)
        return;
    bool due = checkpoints->vacating != NULL ||
               fps_seconds(g_get_monotonic_time() - checkpoints->since_us) >=
                   MAX(job->order->job->checkpoint_seconds, checkpoints->failure != NULL ? 1 : 0);
    if (checkpoints->vacating != NULL &&
        fps_run_progress(job->run)->driver.rounds == checkpoints->round) {
        fps_live_job_suspend(job, job->checkpoints.vacating);
    } else if (due && !checkpoints->under_way) {
        checkpoints->under_way = true;
        fps_job_step(job, (struct fps_event){FPS_CHECKPOINT_WANTED, .round = checkpoints->round});
    }
}

void fps_live_job_checkpoint_and_suspend(fps_live_job *job, const char *why)
{
    if (job->stage == FPS_JOB_OPENING || job->obstacle.message != NULL)
        fps_live_job_suspend(job, why);
    if (job->stage == FPS_JOB_ACTIVE && job->checkpoints.vacating == NULL)
        job->checkpoints.vacating = g_strdup(why);
    fps_job_advance_checkpoints(job);
}

void fps_job_on_snapshot(fps_live_job *job, uint64_t round)
{
    job->checkpoints.is_last = job->checkpoints.vacating != NULL;
    fps_job_flush_rounds(job); /* so that going back can cut the history here */
    fps_shard_group_checkpoint(job->team, fps_run_checkpoint_meta(job->run));
    fps_job_step(job, (struct fps_event){FPS_SNAPSHOT_TAKEN, .round = round});
}

static void record_checkpoint(fps_live_job *job, const struct fps_shard_op_result *outcome)
{
    job->checkpoints.round = outcome->round;
    job->setbacks = 0;
    if (job->order->plan.stands)
        return; /* its events would pile up for ever */
    g_autofree char *size = g_format_size(outcome->size_bytes);
    fps_job_event(job, "checkpoint",
                  json_pack("{so so so}", "round", fps_json_count(outcome->round), "bytes",
                            fps_json_count(outcome->size_bytes), "seconds",
                            fps_json_seconds(outcome->seconds)),
                  "wrote a checkpoint of %s after round %" PRIu64, size, outcome->round);
}

/* Training goes on after a failure, and the checkpoints that there are stay. */
void fps_job_on_checkpoint(fps_live_job *job, const struct fps_shard_op_result *outcome)
{
    if (outcome->error == NULL)
        record_checkpoint(job, outcome);
    else if (job->stage == FPS_JOB_ACTIVE)
        fps_job_event(
            job, "checkpoint_failed", json_pack("{so}", "round", fps_json_count(outcome->round)),
            "no checkpoint after round %" PRIu64 ": %s", outcome->round, outcome->error->message);
    g_free(job->checkpoints.failure);
    job->checkpoints.failure = outcome->error != NULL ? g_strdup(outcome->error->message) : NULL;
    job->checkpoints.under_way = false;
    job->checkpoints.since_us = g_get_monotonic_time();
    job->changed = true;
    if (job->checkpoints.is_last && job->stage == FPS_JOB_ACTIVE)
        fps_live_job_suspend(job, job->checkpoints.vacating);
}

void fps_job_on_restored(fps_live_job *job, const struct fps_shard_op_result *outcome)
{
    uint64_t round = outcome->mark.driver.rounds;
    job->checkpoints = (struct fps_checkpointing){round, .since_us = g_get_monotonic_time()};
    if (outcome->damaged_round != 0)
        fps_job_event(job, "checkpoint_damaged",
                      json_pack("{so}", "round", fps_json_count(outcome->damaged_round)),
                      "the checkpoint after round %" PRIu64 " is damaged; falling back to %s",
                      outcome->damaged_round, round > 0 ? "an earlier one" : "the job's beginning");
    g_autofree char *why = g_steal_pointer(&job->setback);
    if (!job->announced)
        return;
    fps_catalog_service_keep_rounds(job->owner->server->desk, job->order->submission.id, 0, round);
    json_t *details = json_pack("{so}", "round", fps_json_count(round));
    if (round > 0)
        fps_job_event(job, "job_restarted", details,
                      "going on from the checkpoint after round %" PRIu64 ", because %s", round,
                      why);
    else
        fps_job_event(job, "job_restarted", details, "starting over, because %s", why);
}
