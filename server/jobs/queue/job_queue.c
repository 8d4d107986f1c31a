#include "server/jobs/queue/job_queue.h"

#include "common/base/clock.h"
#include "server/jobs/job_private.h"

static fps_live_job *job_at(const struct fps_job_queue *queue, guint index)
{
    return queue->jobs->pdata[index];
}

/* Returns how many of the remaining jobs have a run. */
static size_t drop_ended_jobs(struct fps_job_queue *queue)
{
    size_t running = 0;
    for (guint i = queue->jobs->len; i-- > 0;) {
        fps_live_job *job = job_at(queue, i);
        if (job->stage != FPS_JOB_ENDED && queue->is_closed && queue->owner->server->config->local)
            fps_live_job_cancel(job, "the local run was stopped", NULL);
        running += job->tables != NULL;
        if (job->stage == FPS_JOB_ENDED && job == queue->claimant)
            queue->claimant = NULL;
        if (job->stage == FPS_JOB_ENDED && job == queue->on_trial)
            queue->on_trial = NULL;
        if (job->stage == FPS_JOB_ENDED)
            g_ptr_array_remove_index(queue->jobs, i);
    }
    return running;
}

/* A trial is over once the job has got further, or has done no harm for a while. */
static void end_trial_if_passed(struct fps_job_queue *queue, int64_t now_us)
{
    struct fps_crashes *crashes = &queue->on_trial->crashes;
    if (now_us >
        MAX(queue->trial_ends_us, crashes->counted_us + FPS_TRIAL_SECONDS * FPS_US_PER_SECOND))
        crashes->in_company = 0;
    if (!fps_crashes_need_trial(crashes))
        queue->on_trial = NULL;
}

static void begin_trial(struct fps_job_queue *queue, fps_live_job *job, int64_t now_us)
{
    queue->on_trial = job;
    queue->trial_ends_us = now_us + FPS_TRIAL_SECONDS * FPS_US_PER_SECOND;
    fps_job_event(job, "job_isolated", NULL,
                  "will run alone for a while, because daemons have died %u times while it made "
                  "no progress beside other jobs",
                  job->crashes.in_company);
    if (job->tables != NULL)
        fps_live_job_suspend(job, "it is to run alone");
}

/* The other jobs take a checkpoint and wait, so they lose nothing. */
static void advance_trial(struct fps_job_queue *queue)
{
    int64_t now_us = g_get_monotonic_time();
    if (queue->on_trial != NULL)
        end_trial_if_passed(queue, now_us);
    for (guint i = queue->jobs->len; queue->on_trial == NULL && i-- > 0;)
        if (job_at(queue, i)->stage < FPS_JOB_SAVING &&
            fps_crashes_need_trial(&job_at(queue, i)->crashes))
            begin_trial(queue, job_at(queue, i), now_us);
    for (guint i = 0; i < queue->jobs->len; i++) {
        fps_live_job *job = job_at(queue, i);
        bool waits = queue->on_trial != NULL && job != queue->on_trial;
        job->changed |= waits != job->waits_for_trial;
        job->waits_for_trial = waits;
        if (waits && job->tables != NULL)
            fps_live_job_checkpoint_and_suspend(job, "another job had to run alone");
    }
}

size_t fps_job_queue_update(struct fps_job_queue *queue)
{
    fps_cluster_memory_count(queue->owner);
    size_t mark = fps_ledger_mark(queue->owner->memory->reserved);
    for (guint i = 0; i < queue->jobs->len; i++) {
        if (job_at(queue, i)->stage == FPS_JOB_QUEUED)
            fps_job_update_demand(job_at(queue, i));
        fps_live_job_check_size(job_at(queue, i));
        if (job_at(queue, i)->tables != NULL)
            fps_job_grant_memory(job_at(queue, i));
    }
    if (fps_ledger_mark(queue->owner->memory->reserved) != mark)
        fps_cluster_memory_count(queue->owner);
    for (guint i = 0; i < queue->jobs->len; i++)
        fps_long_polls_wake(&job_at(queue, i)->grant_polls);
    if (!queue->is_closed)
        advance_trial(queue);
    drop_ended_jobs(queue);
    if (!queue->is_closed)
        fps_job_queue_take_turns(queue);
    size_t count = drop_ended_jobs(queue);
    for (guint i = 0; i < queue->jobs->len; i++) {
        fps_live_job *job = job_at(queue, i);
        bool is_news = count > 1 && job->tables != NULL && !job->crashes.has_company;
        job->crashes.has_company |= is_news;
        /* At once, since the job may be about to take the coordinator down. */
        if (job->changed && (is_news || job->stage == FPS_JOB_OPENING) && job->submitted->resumed)
            fps_job_publish(job);
        job->changed |= is_news;
    }
    return count;
}
