/* Starting queued jobs in the order of fair_share.h, and pausing running ones for them.
 *
 * A job that only lacks a place starts as soon as another has been told to pause, since that one's
 * round may be long. A job that lacks memory becomes the *claimant*: others pause for it one at a
 * time, and no other job starts meanwhile. */
#include "common/base/clock.h"
#include "server/jobs/job_private.h"
#include "server/jobs/queue/job_queue.h"

enum {
    MAX_STREAMING_JOBS = 64 /* these never end, so they have a limit of their own */
};

/* The jobs of one kind that have a place or want one. */
struct contest {
    struct fps_job_queue *queue;
    uint64_t places, running, pausing;
    GPtrArray *jobs;
    fps_job_shares shares;
};

static void update_share(fps_live_job *job, const fps_users *users)
{
    const char *owner = fps_users_as_owner(users, job->submitted->submission.owner);
    if (job->users_revision != users->revision || job->share.owner == NULL) {
        const struct fps_user *user = fps_users_find(users, owner);
        job->share.owner = g_intern_string(owner);
        job->share.weight = user != NULL ? user->weight : 1;
        job->users_revision = users->revision;
    }
    job->share.is_running = job->tables != NULL;
    /* A job that cannot save a checkpoint would lose its work. */
    job->share.can_pause = job->stage < FPS_JOB_SAVING && !job->submitted->plan.is_streaming &&
                           job->checkpoints.failure == NULL && job->storage_retry.message == NULL;
}

static struct contest gather(struct fps_job_queue *queue, bool of_streams)
{
    const fps_server *server = queue->owner->server;
    g_autoptr(fps_users) users = fps_service_users(server->service);
    struct contest contest = {queue,
                              of_streams ? MAX_STREAMING_JOBS : server->config->max_running_jobs,
                              .jobs = g_ptr_array_new()};
    for (guint i = 0; i < queue->jobs->len; i++) {
        fps_live_job *job = queue->jobs->pdata[i];
        if (job->submitted->plan.is_streaming != of_streams || job->stage == FPS_JOB_ENDED)
            continue;
        update_share(job, users);
        if (fps_job_is_pausing(job)) {
            contest.pausing++;
            continue;
        }
        contest.running += job->share.is_running;
        g_ptr_array_add(contest.jobs, job);
        *fps_list_add(contest.shares) = &job->share;
    }
    return contest;
}

static bool start(struct fps_job_queue *queue, fps_live_job *job)
{
    fps_live_job_open(job);
    fps_cluster_memory_count(queue->owner);
    fps_job_grant_memory(job);
    fps_cluster_memory_count(queue->owner);
    if (job->tables != NULL)
        job->share.since_us = g_get_monotonic_time();
    return job->tables != NULL;
}

static bool pause_one_for(const struct contest *contest, const fps_live_job *waiting)
{
    int64_t index =
        fps_fair_share_choose_pause(&contest->shares, &waiting->share, g_get_monotonic_time());
    if (index >= 0)
        fps_live_job_pause(contest->jobs->pdata[index], waiting);
    return index >= 0;
}

/* Returns whether it has paused a job. A claim that frees too little is not made again for a turn.
 */
static bool pursue_claim(const struct contest *contest, fps_live_job *job)
{
    struct fps_job_queue *queue = contest->queue;
    int64_t now_us = g_get_monotonic_time();
    if (now_us < job->next_claim_us || (queue->claimant == job && contest->pausing > 0))
        return false;
    if (pause_one_for(contest, job)) {
        queue->claimant = job;
        return true;
    }
    if (queue->claimant != job)
        return false;
    job->next_claim_us = now_us + FPS_TURN_SECONDS * FPS_US_PER_SECOND;
    queue->claimant = NULL;
    return true;
}

/* Returns whether anything has changed. */
static bool offer_turn(const struct contest *contest, fps_live_job *job)
{
    struct fps_job_queue *queue = contest->queue;
    bool has_place = contest->running < contest->places;
    if ((queue->claimant != NULL && queue->claimant != job) ||
        (!has_place && queue->claimant == NULL &&
         fps_fair_share_choose_pause(&contest->shares, &job->share, g_get_monotonic_time()) < 0))
        return false;
    enum fps_job_readiness readiness = fps_live_job_readiness(job);
    if (readiness == FPS_JOB_LACKS_MEMORY && !job->submitted->plan.is_streaming)
        return pursue_claim(contest, job);
    bool was_claimant = queue->claimant == job;
    queue->claimant = NULL;
    if (readiness != FPS_JOB_IS_READY || (!has_place && !pause_one_for(contest, job)))
        return was_claimant;
    return start(queue, job) || was_claimant;
}

static bool take_one_turn(struct fps_job_queue *queue, bool of_streams)
{
    struct contest contest = gather(queue, of_streams);
    size_t count = 0;
    g_autofree size_t *order = fps_fair_share_order(&contest.shares, &count);
    bool has_changed = false;
    for (size_t i = 0; i < count && !has_changed; i++)
        has_changed = offer_turn(&contest, contest.jobs->pdata[order[i]]);
    if (has_changed)
        fps_cluster_memory_count(queue->owner);
    g_ptr_array_unref(contest.jobs);
    fps_list_clear(contest.shares);
    return has_changed;
}

static void start_trial(struct fps_job_queue *queue)
{
    g_autoptr(fps_users) users = fps_service_users(queue->owner->server->service);
    for (guint i = 0; i < queue->jobs->len; i++)
        if (((const fps_live_job *)queue->jobs->pdata[i])->tables != NULL)
            return;
    update_share(queue->on_trial, users);
    if (fps_live_job_readiness(queue->on_trial) == FPS_JOB_IS_READY)
        start(queue, queue->on_trial);
}

void fps_job_queue_take_turns(struct fps_job_queue *queue)
{
    if (queue->on_trial != NULL) {
        queue->claimant = NULL;
        start_trial(queue);
    }
    while (queue->on_trial == NULL && (take_one_turn(queue, false) || take_one_turn(queue, true)))
        ;
}
