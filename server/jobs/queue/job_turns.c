/* Starting queued jobs in the order of fair_share.h, and pausing running ones for them.
 *
 * A job that only lacks a place starts as soon as another has been told to pause, since that one's
 * round may be long. A job that lacks memory becomes the *claimant*: others pause for it one at a
 * time, and no other job starts meanwhile. */
#include "common/base/clock.h"
#include "server/jobs/job_private.h"
#include "server/jobs/queue/job_queue.h"

enum {
    MAX_STREAMING_JOBS = 64, /* these never end, so they have a limit of their own */
    MAX_CLAIM_DOUBLINGS = 6,
};

/* Jobs, and their shares in the same order. */
struct job_list {
    FPS_LIST(fps_live_job *) jobs;
    fps_job_shares shares;
};

/* The jobs of one kind that have a place or want one. */
struct contest {
    struct fps_job_queue *queue;
    uint64_t places, pausing;
    struct job_list all, running;
};

static void add_job(struct job_list *list, fps_live_job *job)
{
    *fps_list_add(list->jobs) = job;
    *fps_list_add(list->shares) = &job->share;
}

static fps_live_job *job_at(const struct job_list *list, size_t index)
{
    g_assert(index < list->jobs.count && list->jobs.at[index] != NULL);
    return list->jobs.at[index];
}

static void clear_list(struct job_list *list)
{
    fps_list_clear(list->jobs);
    fps_list_clear(list->shares);
}

/* A job that cannot save a checkpoint would lose its work. A pause drops the open round, so a job
 * that has paused must finish a round before it pauses again, or it might never end. */
static bool can_pause(const fps_live_job *job)
{
    bool has_advanced = job->stage == FPS_JOB_ACTIVE &&
                        fps_run_progress(job->run)->driver.rounds > job->checkpoints.restored_round;
    return job->stage < FPS_JOB_SAVING && !job->submitted->plan.is_streaming &&
           job->checkpoints.failure == NULL && job->storage_retry.message == NULL &&
           (!job->share.has_paused || has_advanced);
}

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
    job->share.can_pause = can_pause(job);
}

static struct contest gather(struct fps_job_queue *queue, bool of_streams)
{
    const fps_server *server = queue->owner->server;
    g_autoptr(fps_users) users = fps_service_users(server->service);
    struct contest contest = {queue, .places = of_streams ? MAX_STREAMING_JOBS
                                                          : server->config->max_running_jobs};
    for (guint i = 0; i < queue->jobs->len; i++) {
        fps_live_job *job = queue->jobs->pdata[i];
        if (job->submitted->plan.is_streaming != of_streams || job->stage == FPS_JOB_ENDED)
            continue;
        update_share(job, users);
        if (fps_job_is_pausing(job)) {
            contest.pausing++;
            continue;
        }
        add_job(&contest.all, job);
        if (job->share.is_running)
            add_job(&contest.running, job);
    }
    return contest;
}

static bool start(struct fps_job_queue *queue, fps_live_job *job)
{
    fps_live_job_open(job);
    fps_cluster_memory_count(queue->owner);
    fps_job_grant_memory(job);
    fps_cluster_memory_count(queue->owner);
    if (job->tables == NULL)
        return false;
    job->share.since_us = g_get_monotonic_time();
    job->share.lacks_memory = false;
    job->failed_claims = 0;
    job->next_claim_us = 0;
    return true;
}

/* NULL for none. */
static fps_live_job *choose_pause(const struct contest *contest, const fps_live_job *waiting)
{
    int64_t index = fps_fair_share_choose_pause(&contest->running.shares, &waiting->share,
                                                g_get_monotonic_time());
    return index >= 0 ? job_at(&contest->running, (size_t)index) : NULL;
}

static bool pause_one_for(const struct contest *contest, const fps_live_job *waiting)
{
    fps_live_job *chosen = choose_pause(contest, waiting);
    if (chosen != NULL)
        fps_live_job_pause(chosen, waiting);
    return chosen != NULL;
}

/* Named tables may be what holds the memory, so the job waits ever longer before its next claim. */
static void give_up_claim(struct fps_job_queue *queue, int64_t now_us)
{
    fps_live_job *job = g_steal_pointer(&queue->claimant);
    job->next_claim_us = now_us + (FPS_TURN_SECONDS * FPS_US_PER_SECOND << job->failed_claims);
    job->failed_claims = MIN(job->failed_claims + 1, MAX_CLAIM_DOUBLINGS);
}

/* Returns whether anything has changed. A job that is pausing gets a turn's time for that. */
static bool pursue_claim(const struct contest *contest, fps_live_job *job)
{
    struct fps_job_queue *queue = contest->queue;
    int64_t now_us = g_get_monotonic_time();
    bool is_claimant = queue->claimant == job, awaits_pause = is_claimant && contest->pausing > 0;
    if (now_us < job->next_claim_us || (awaits_pause && now_us < queue->claim_ends_us))
        return false;
    if (!awaits_pause && pause_one_for(contest, job)) {
        queue->claimant = job;
        queue->claim_ends_us = now_us + FPS_TURN_SECONDS * FPS_US_PER_SECOND;
        return true;
    }
    if (is_claimant)
        give_up_claim(queue, now_us);
    return is_claimant;
}

/* Returns whether anything has changed. */
static bool offer_turn(const struct contest *contest, fps_live_job *job)
{
    struct fps_job_queue *queue = contest->queue;
    bool has_place = contest->running.jobs.count < contest->places;
    bool was_claimant = queue->claimant == job;
    if (!was_claimant &&
        (queue->claimant != NULL || (!has_place && choose_pause(contest, job) == NULL)))
        return false;
    enum fps_job_readiness readiness = fps_live_job_readiness(job);
    job->share.lacks_memory =
        readiness == FPS_JOB_LACKS_MEMORY && !job->submitted->plan.is_streaming;
    if (job->share.lacks_memory)
        return pursue_claim(contest, job);
    queue->claimant = NULL;
    if (readiness != FPS_JOB_IS_READY || (!has_place && !pause_one_for(contest, job)))
        return was_claimant;
    return start(queue, job) || was_claimant;
}

static bool take_one_turn(struct fps_job_queue *queue, bool of_streams)
{
    struct contest contest = gather(queue, of_streams);
    size_t count = 0;
    g_autofree size_t *order = fps_fair_share_order(&contest.all.shares, &count);
    bool has_changed = false;
    for (size_t i = 0; i < count && !has_changed; i++)
        has_changed = offer_turn(&contest, job_at(&contest.all, order[i]));
    if (has_changed)
        fps_cluster_memory_count(queue->owner);
    clear_list(&contest.all);
    clear_list(&contest.running);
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
