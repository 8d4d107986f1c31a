/* The stages of a live job. */
#include "common/base/text.h"
#include "server/jobs/job_private.h"

enum {
    MAX_SETBACKS = 10,
    RETRY_US = 1000000,
};

static void close_run(fps_live_job *job, enum fps_job_stage stage)
{
    job->stage = stage;
    job->run_id = 0;
    job->changed = true;
    fps_long_polls_refuse_all(&job->task_polls, FPS_STALE, "the run is over");
    fps_long_polls_refuse_all(&job->fetch_polls, FPS_STALE, "the run is over");
    g_clear_pointer(&job->team, fps_shard_group_close);
    g_clear_pointer(&job->checkpoints.vacating, g_free);
    g_clear_pointer(&job->checkpoints.failure, g_free);
    g_hash_table_remove_all(job->absent);
}

static void end(fps_live_job *job, struct fps_job_status standing, const char *remark,
                const struct fps_result *result)
{
    close_run(job, FPS_JOB_ENDED);
    g_clear_pointer(&job->obstacle.message, g_free);
    fps_job_record_end(job, standing, remark, result);
    fps_erase_checkpoints(job->owner->server, job->order);
}

static void fail(fps_live_job *job, const char *why)
{
    end(job, (struct fps_job_status){.state = "failed", .error = why}, why, NULL);
}

static void succeed(fps_live_job *job, const struct fps_shard_op_result *saved)
{
    fps_job_record_models(job);
    uint64_t iterations = fps_run_progress(job->run)->driver.iterations;
    g_autofree char *remark =
        g_strdup_printf("%" G_GUINT64_FORMAT " iteration%s", iterations, fps_plural(iterations));
    end(job, (struct fps_job_status){.state = "succeeded", .model_digest = &saved->model_digest},
        remark, &saved->result);
}

void fps_live_job_cancel(fps_live_job *job, const char *why)
{
    end(job, (struct fps_job_status){.state = "cancelled"}, why, NULL);
}

void fps_live_job_suspend(fps_live_job *job, const char *why)
{
    g_free(job->setback);
    job->setback = g_strdup(why);
    fps_job_flush_rounds(job);
    close_run(job, FPS_JOB_QUEUED);
}

void fps_live_job_roll_back(fps_live_job *job, const char *why)
{
    if (++job->setbacks <= MAX_SETBACKS) {
        fps_live_job_suspend(job, why);
        return;
    }
    g_autofree char *verdict =
        g_strdup_printf("%s, and the job has gone back %d times without reaching a new checkpoint",
                        why, MAX_SETBACKS);
    fail(job, verdict);
}

void fps_live_job_open(fps_live_job *job)
{
    GPtrArray *members = fps_server_registry_choose(job->owner->fleet, &job->order->plan);
    if (members == NULL)
        return; /* one has only just gone */
    if (fps_aggregate_is_robust(&job->order->job->aggregate))
        g_ptr_array_set_size(members, 1); /* the largest, since a rule needs whole updates */
    if (job->order->plan.stands)
        fps_server_registry_keep_coordinator(job->owner->fleet,
                                             members); /* where its client is answered */
    job->stage = FPS_JOB_OPENING;
    job->obstacle.retry_us = 0;
    job->run_id = fps_unique_number();
    job->servers = members->len;
    job->changed = true;
    job->team = fps_shard_group_open(job->owner->server, job->order, job->run_id, members,
                                     job->owner->on_outcome, job->owner->self);
}

static void follow_phase(fps_live_job *job)
{
    const struct fps_progress *progress = fps_run_progress(job->run);
    const struct fps_plan *plan = &job->order->plan;
    if (progress->phase > FPS_RUN_WAITING && !job->announced && !fps_plan_awaits_sites(plan)) {
        job->announced = true;
        size_t count = fps_plan_is_federated(plan) ? plan->founders : plan->units.count;
        fps_job_event(job, "job_started", NULL, "started, with %zu %s%s", count,
                      fps_plan_is_federated(plan) ? "site" : "unit", fps_plural(count));
        fps_job_publish(job);
    }
    if (progress->phase == FPS_RUN_FAILED) {
        fail(job, progress->error);
    } else if (progress->phase == FPS_RUN_LOST) {
        fps_live_job_roll_back(job, progress->error);
    } else if (progress->phase == FPS_RUN_PROFILED) {
        job->stage = FPS_JOB_OPENING;
        fps_shard_group_merge_schemas(job->team, fps_site_profiles_of(job->run));
    } else if (progress->phase == FPS_RUN_FINISHED) {
        job->stage = FPS_JOB_SAVING;
        fps_shard_group_save(job->team, progress->driver.rounds);
    }
}

/* Workers are woken first, since they are waiting and the records are not. */
void fps_job_step(fps_live_job *job, struct fps_event event)
{
    if (job->stage != FPS_JOB_ACTIVE)
        return;
    struct fps_actions actions = {0};
    event.now_us = g_get_monotonic_time();
    fps_run_step(job->run, &event, &actions);
    if (actions.commits.count > 0)
        fps_shard_group_commit(job->team, &actions);
    if (actions.new_tasks)
        fps_long_polls_wake(&job->task_polls);
    if (actions.new_fetches)
        fps_long_polls_wake(&job->fetch_polls);
    fps_long_polls_wake(&job->trough.polls);
    if (actions.alarm_us != 0)
        fps_timer_set(job->owner->alarm, job->alarm_us = actions.alarm_us);
    if (actions.freeze)
        fps_shard_group_snapshot(job->team, fps_run_progress(job->run)->driver.rounds);
    fps_job_record_actions(job, &actions);
    fps_actions_clear(&actions);
    follow_phase(job);
}

static void activate(fps_live_job *job, const struct fps_shard_op_result *opened)
{
    g_clear_pointer(&job->obstacle.message, g_free);
    fps_job_on_restored(job, opened);
    /* Time and traffic that were spent in vain still count. */
    struct fps_checkpoint_meta from =
        job->run != NULL ? fps_run_checkpoint_meta(job->run) : opened->mark;
    from.driver = opened->mark.driver;
    g_clear_pointer(&job->run, fps_run_free);
    job->run = fps_run_new(job->order->job, &job->order->plan, job->servers,
                           job->announced || from.driver.rounds > 0 ? &from : NULL);
    fps_run_replay(job->run, &job->order->script);
    job->stage = FPS_JOB_ACTIVE;
    FPS_EACH (worker, job->owner->roster->workers)
        fps_live_job_on_worker(job, worker);
    fps_job_step(job, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}

static void adopt(fps_live_job *job, fps_submitted_job *settled)
{
    close_run(job, FPS_JOB_QUEUED);
    g_clear_pointer(&job->run, fps_run_free);
    fps_submitted_job_unref(job->order);
    job->order = fps_submitted_job_ref(settled);
}

static void wait_for_disk(fps_live_job *job, const struct fps_shard_op_result *outcome)
{
    struct fps_storage_retry *obstacle = &job->obstacle;
    if (g_strcmp0(obstacle->message, outcome->error->message) != 0)
        fps_job_event(job, "job_held_up", NULL, "%s; trying until that is mended",
                      outcome->error->message);
    g_free(obstacle->message);
    *obstacle = (struct fps_storage_retry){g_strdup(outcome->error->message), obstacle->tries + 1,
                                           g_get_monotonic_time() + RETRY_US +
                                               (int64_t)(outcome->seconds * 1e6)};
    job->changed = true;
    if (job->stage == FPS_JOB_OPENING)
        close_run(job, FPS_JOB_QUEUED);
}

void fps_live_job_on_result(fps_live_job *job, const struct fps_shard_op_result *outcome)
{
    if (outcome->errand == FPS_OP_CHECKPOINT)
        fps_job_on_checkpoint(job, outcome);
    else if (fps_error_status(outcome->error) == FPS_UNREACHABLE)
        fps_live_job_roll_back(job, outcome->error->message);
    else if (outcome->mendable)
        wait_for_disk(job, outcome);
    else if (outcome->error != NULL)
        fail(job, outcome->error->message);
    else if (outcome->errand == FPS_OP_OPEN)
        activate(job, outcome);
    else if (outcome->errand == FPS_OP_COMMIT)
        fps_job_step(job, (struct fps_event){FPS_COMMITTED, .round = outcome->round,
                                             .measures = &outcome->measures});
    else if (outcome->errand == FPS_OP_MERGE_SCHEMAS)
        adopt(job, outcome->settled);
    else if (outcome->errand == FPS_OP_SNAPSHOT)
        fps_job_on_snapshot(job, outcome->round);
    else
        succeed(job, outcome);
    fps_job_advance_checkpoints(job);
}

void fps_live_job_tick(fps_live_job *job, int64_t now_us)
{
    fps_long_polls_expire(&job->task_polls, now_us);
    fps_long_polls_expire(&job->fetch_polls, now_us);
    fps_job_expire_stream(job, now_us);
    fps_job_advance_checkpoints(job);
    if (job->stage == FPS_JOB_SAVING && job->obstacle.retry_us != 0 &&
        now_us >= job->obstacle.retry_us) {
        job->obstacle.retry_us = 0;
        fps_shard_group_save(job->team, fps_run_progress(job->run)->driver.rounds);
    }
    if (job->stage != FPS_JOB_ENDED && job->changed)
        fps_job_publish(job);
}

void fps_live_job_on_timer(fps_live_job *job, int64_t now_us)
{
    if (job->alarm_us > now_us) {
        fps_timer_set(job->owner->alarm, job->alarm_us);
    } else if (job->alarm_us != 0) {
        job->alarm_us = 0;
        fps_job_step(job, (struct fps_event){.type = FPS_TIMER_FIRED});
    }
}

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_submitted_job *order)
{
    fps_live_job *job = g_new(fps_live_job, 1);
    *job = (fps_live_job){
        .owner = owner,
        .order = fps_submitted_job_ref(order),
        .setback = order->started ? g_strdup("the coordinator was restarted") : NULL,
        .announced = order->started,
        .absent = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .excluded = json_object(),
        .task_polls = {.answer = fps_job_try_task, .self = job},
        .fetch_polls = {.answer = fps_job_try_prefetch, .self = job},
        .trough = {{fps_job_try_batch, .self = job}, .called_us = g_get_monotonic_time()},
        .rounds = g_string_new(NULL),
        .changed = true,
    };
    return job;
}

void fps_live_job_free(fps_live_job *job)
{
    g_assert(job->team == NULL);
    g_clear_pointer(&job->run, fps_run_free);
    fps_stream_state_clear(&job->trough);
    g_free(job->setback);
    g_free(job->obstacle.message);
    g_hash_table_unref(job->absent);
    json_decref(job->excluded);
    g_string_free(job->rounds, TRUE);
    fps_submitted_job_unref(job->order);
    g_free(job);
}
