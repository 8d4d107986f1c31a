/* The stages of a live job. */
#include <config.h>

#include "apps/api/outcome.h"
#include "common/base/text.h"
#include "server/jobs/job_private.h"
#include "server/users/worker_access.h"

enum {
    RETRY_US = 1000000,
    MEMORY_RETRY_US = 3000000,
};

static void close_run(fps_live_job *job, enum fps_job_stage stage)
{
    fps_worker_access_close_run(job->owner->server->worker_access, job->run_id);
    job->stage = stage;
    job->run_id = 0;
    job->changed = true;
    job->crashes.has_run = false;
    g_hash_table_remove_all(job->memory.grants);
    fps_long_polls_refuse_all(&job->grant_polls, FPS_STALE, "the run is over");
    fps_long_polls_refuse_all(&job->task_polls, FPS_STALE, "the run is over");
    fps_long_polls_refuse_all(&job->prefetch_polls, FPS_STALE, "the run is over");
    fps_long_polls_refuse_all(&job->push_polls, FPS_STALE, "the run is over");
    g_clear_pointer(&job->tables, fps_job_tables_close);
    g_clear_pointer(&job->checkpoints.suspend_reason, g_free);
    g_clear_pointer(&job->checkpoints.failure, g_free);
    g_hash_table_remove_all(job->absent);
}

static void end(fps_live_job *job, struct fps_job_status status, const char *remark,
                const struct fps_result *result)
{
    close_run(job, FPS_JOB_ENDED);
    g_clear_pointer(&job->storage_retry.message, g_free);
    fps_job_record_end(job, status, remark, result);
    if (status.error == NULL || job->owner->server->config->local) /* or it may be resumed */
        fps_erase_checkpoints(job->owner->server, job->submitted);
}

void fps_job_fail(fps_live_job *job, const char *why)
{
    end(job, (struct fps_job_status){.state = "failed", .error = why}, why, NULL);
}

static void succeed(fps_live_job *job, const struct fps_table_op_result *saved)
{
    fps_job_record_models(job);
    const struct fps_driver *driver = &fps_run_progress(job->run)->driver;
    g_autoptr(json_t) converged = fps_converged_json(job->submitted->job, driver->stop_reason);
    g_autofree char *remark = g_strdup_printf("%" G_GUINT64_FORMAT " iteration%s%s",
                                              driver->iterations, fps_plural(driver->iterations),
                                              json_is_false(converged) ? ", not converged" : "");
    end(job,
        (struct fps_job_status){.state = "succeeded",
                                .model_digest = &saved->model_digest,
                                .has_foreign_tables = saved->has_foreign_tables},
        remark, &saved->result);
}

void fps_live_job_cancel(fps_live_job *job, const char *why, const char *by)
{
    g_autofree char *remark = g_strconcat(why, by != NULL ? " of " : NULL, by, NULL);
    end(job, (struct fps_job_status){.state = "cancelled", .cancelled_by = by}, remark, NULL);
}

void fps_live_job_suspend(fps_live_job *job, const char *why)
{
    g_free(job->restart_reason);
    job->restart_reason = g_strdup(why);
    fps_job_flush_rounds(job);
    close_run(job, FPS_JOB_QUEUED);
}

static void fail_for_rollbacks(fps_live_job *job, const char *why)
{
    g_autofree char *message =
        g_strdup_printf("%s, and the job has gone back %d times without reaching a new checkpoint",
                        why, FPS_MAX_ROLLBACKS);
    fps_job_fail(job, message);
}

void fps_live_job_roll_back(fps_live_job *job, const char *why)
{
    fps_crashes_count_rollback(&job->crashes, g_get_monotonic_time());
    if (job->crashes.rollbacks <= FPS_MAX_ROLLBACKS)
        fps_live_job_suspend(job, why);
    else
        fail_for_rollbacks(job, why);
}

void fps_live_job_open(fps_live_job *job)
{
    if (job->crashes.rollbacks > FPS_MAX_ROLLBACKS) {
        fail_for_rollbacks(job, "the coordinator has died while it ran alone");
        return;
    }
    job->tables = fps_job_tables_open(job->owner->server, job->submitted, job->memory.demand,
                                      job->owner->on_result, job->owner->self);
    if (job->tables == NULL)
        return; /* a server has only just left */
    job->stage = FPS_JOB_OPENING;
    job->is_paused = false;
    job->storage_retry.retry_us = 0;
    job->run_id = fps_job_tables_run(job->tables)->id;
    job->servers = fps_table_run_server_count(fps_job_tables_run(job->tables));
    job->crashes.has_run = true;
    job->crashes.has_company = false;
    job->changed = true;
}

/* The client has prepared the input, and the servers apply the updates. */
static void add_versions(const fps_live_job *job)
{
    const fps_submitted_job *submitted = job->submitted;
    fps_run_add_version(job->run, submitted->plan.is_format_1 ? FPS_FIRST_VERSION
                                                              : submitted->submission.version);
    fps_run_add_version(job->run, PACKAGE_VERSION);
    FPS_EACH (server, job->owner->servers->heartbeats.membership.workers)
        if (fps_table_run_shards_on(fps_job_tables_run(job->tables), server->id) > 0)
            fps_run_add_version(job->run, server->platform.version);
}

void fps_live_job_check_servers(fps_live_job *job)
{
    if (job->tables == NULL)
        return;
    fps_table_run *run = fps_job_tables_run(job->tables);
    g_autofree char *breakage = fps_table_run_breakage(run);
    size_t servers = fps_table_run_server_count(run);
    job->changed |= servers != job->servers;
    job->servers = servers;
    if (job->stage == FPS_JOB_ACTIVE)
        add_versions(job);
    if (breakage != NULL)
        fps_live_job_roll_back(job, breakage);
    else if (run->is_stranded)
        fps_live_job_checkpoint_and_suspend(job, "one of its servers is stopping");
}

static void handle_run_phase(fps_live_job *job)
{
    const struct fps_progress *progress = fps_run_progress(job->run);
    const struct fps_plan *plan = &job->submitted->plan;
    if (progress->phase > FPS_RUN_WAITING && !job->announced && !fps_plan_awaits_sites(plan)) {
        job->announced = true;
        size_t count = fps_plan_is_federated(plan) ? plan->initial_sites : plan->units.count;
        fps_job_event(job, "job_started", NULL, "started, with %zu %s%s", count,
                      fps_plan_is_federated(plan) ? "site" : "unit", fps_plural(count));
        fps_job_publish(job);
    }
    if (progress->phase == FPS_RUN_FAILED) {
        fps_job_fail(job, progress->error);
    } else if (progress->phase == FPS_RUN_LOST) {
        fps_live_job_roll_back(job, progress->error);
    } else if (progress->phase == FPS_RUN_PROFILED) {
        job->stage = FPS_JOB_OPENING;
        fps_job_tables_merge_schemas(job->tables, fps_site_profiles_of(job->run));
    } else if (progress->phase == FPS_RUN_FINISHED) {
        job->stage = FPS_JOB_SAVING;
        job->is_paused = false;
        fps_job_tables_save(job->tables, progress);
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
    if (actions.has_commit)
        fps_job_tables_commit(job->tables, &actions);
    if (actions.new_tasks)
        fps_long_polls_wake(&job->task_polls);
    if (actions.new_prefetches)
        fps_long_polls_wake(&job->prefetch_polls);
    if (actions.new_grants || actions.new_tasks || actions.new_prefetches)
        fps_long_polls_wake(&job->push_polls);
    fps_long_polls_wake(&job->stream.polls);
    if (actions.timer_us != 0)
        fps_timer_set(job->owner->timer, job->timer_us = actions.timer_us);
    if (actions.snapshot)
        fps_job_tables_snapshot(job->tables, fps_run_progress(job->run)->driver.rounds);
    if (actions.has_record)
        fps_crashes_count_round(&job->crashes, fps_run_progress(job->run)->driver.rounds);
    fps_job_record_actions(job, &actions);
    fps_actions_clear(&actions);
    handle_run_phase(job);
}

static void activate(fps_live_job *job, const struct fps_table_op_result *opened)
{
    g_clear_pointer(&job->storage_retry.message, g_free);
    fps_job_on_restored(job, opened);
    /* Time and traffic that were lost in a rollback still count. */
    struct fps_checkpoint_meta from =
        job->run != NULL ? fps_run_checkpoint_meta(job->run) : opened->meta;
    from.driver = opened->meta.driver;
    from.provenance = opened->meta.provenance;
    g_clear_pointer(&job->run, fps_run_free);
    job->run = fps_run_new(job->submitted->job, &job->submitted->plan,
                           job->announced || from.driver.rounds > 0 ? &from : NULL);
    fps_run_replay(job->run, &job->submitted->replay_log);
    add_versions(job);
    job->stage = FPS_JOB_ACTIVE;
    FPS_EACH (worker, job->owner->membership->workers)
        fps_live_job_on_worker(job, worker);
    fps_job_step(job, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}

static void requeue_with_plan(fps_live_job *job, fps_submitted_job *with_plan)
{
    close_run(job, FPS_JOB_QUEUED);
    g_clear_pointer(&job->run, fps_run_free);
    fps_submitted_job_unref(job->submitted);
    job->submitted = fps_submitted_job_ref(with_plan);
    fps_job_memory_clear(job);
    fps_job_memory_init(job);
}

static void wait_for_disk(fps_live_job *job, const struct fps_table_op_result *result)
{
    struct fps_storage_retry *retry = &job->storage_retry;
    if (g_strcmp0(retry->message, result->error->message) != 0)
        fps_job_event(job, "job_held_up", NULL, "%s; retrying until that is fixed",
                      result->error->message);
    g_free(retry->message);
    *retry = (struct fps_storage_retry){g_strdup(result->error->message), retry->tries + 1,
                                        g_get_monotonic_time() + RETRY_US +
                                            (int64_t)(result->seconds * 1e6)};
    job->changed = true;
    if (job->stage == FPS_JOB_OPENING)
        close_run(job, FPS_JOB_QUEUED);
}

/* The servers' next heartbeats tell the coordinator what has taken their memory. */
static void wait_for_memory(fps_live_job *job, const GError *error)
{
    fps_job_event(job, "job_held_up", NULL, "%s; waiting for room", error->message);
    job->storage_retry.retry_us = g_get_monotonic_time() + MEMORY_RETRY_US;
    close_run(job, FPS_JOB_QUEUED);
}

void fps_live_job_on_result(fps_live_job *job, const struct fps_table_op_result *result)
{
    g_autofree char *breakage = fps_table_run_breakage(fps_job_tables_run(job->tables));
    if (result->op == FPS_OP_CHECKPOINT)
        fps_job_on_checkpoint(job, result);
    else if (fps_error_status(result->error) == FPS_UNREACHABLE)
        fps_live_job_roll_back(job, breakage != NULL ? breakage : result->error->message);
    else if (result->op == FPS_OP_OPEN && fps_error_status(result->error) == FPS_FULL)
        wait_for_memory(job, result->error);
    else if (result->retryable)
        wait_for_disk(job, result);
    else if (result->error != NULL)
        fps_job_fail(job, result->error->message);
    else if (result->op == FPS_OP_OPEN)
        activate(job, result);
    else if (result->op == FPS_OP_COMMIT)
        fps_job_step(job, (struct fps_event){FPS_COMMITTED, .round = result->round,
                                             .optimizer_stats = &result->optimizer_stats});
    else if (result->op == FPS_OP_FOLD)
        fps_job_step(job, (struct fps_event){FPS_PUSHES_FOLDED, .round = result->round});
    else if (result->op == FPS_OP_MERGE_SCHEMAS)
        requeue_with_plan(job, result->with_plan);
    else if (result->op == FPS_OP_SNAPSHOT)
        fps_job_on_snapshot(job, result->round);
    else
        succeed(job, result);
    fps_job_advance_checkpoints(job);
}

void fps_live_job_tick(fps_live_job *job, int64_t now_us)
{
    fps_long_polls_expire(&job->grant_polls, now_us);
    fps_long_polls_expire(&job->task_polls, now_us);
    fps_long_polls_expire(&job->prefetch_polls, now_us);
    fps_long_polls_expire(&job->push_polls, now_us);
    fps_job_expire_stream(job, now_us);
    fps_job_advance_checkpoints(job);
    if (job->stage == FPS_JOB_SAVING && job->storage_retry.retry_us != 0 &&
        now_us >= job->storage_retry.retry_us) {
        job->storage_retry.retry_us = 0;
        fps_job_tables_save(job->tables, fps_run_progress(job->run));
    }
    /* What a queued job waits for changes with the other jobs, and with the tables. */
    job->changed |= job->stage == FPS_JOB_QUEUED && now_us - job->published_us >= RETRY_US;
    if (job->stage != FPS_JOB_ENDED && job->changed)
        fps_job_publish(job);
}

void fps_live_job_on_timer(fps_live_job *job, int64_t now_us)
{
    if (job->timer_us > now_us) {
        fps_timer_set(job->owner->timer, job->timer_us);
    } else if (job->timer_us != 0) {
        job->timer_us = 0;
        fps_job_step(job, (struct fps_event){.type = FPS_TIMER_FIRED});
    }
}

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_submitted_job *submitted)
{
    fps_live_job *job = g_new(fps_live_job, 1);
    *job = (fps_live_job){
        .owner = owner,
        .submitted = fps_submitted_job_ref(submitted),
        .restart_reason = !submitted->started
                              ? NULL
                              : g_strdup(submitted->has_failed ? "it was resumed"
                                                               : "the coordinator was restarted"),
        .crashes = submitted->crashes,
        .share = {.priority = submitted->job->priority, .since_us = submitted->received_us},
        .grant_polls = {.answer = fps_job_try_describe, .self = job},
        .announced = submitted->started,
        .absent = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .excluded = json_object(),
        .task_polls = {.answer = fps_job_try_task, .self = job},
        .prefetch_polls = {.answer = fps_job_try_prefetch, .self = job},
        .push_polls = {.answer = fps_job_try_push, .self = job},
        .stream = {{fps_job_try_batch, .self = job}, .called_us = g_get_monotonic_time()},
        .rounds = g_string_new(NULL),
        .changed = true,
    };
    fps_job_memory_init(job);
    return job;
}

void fps_live_job_free(fps_live_job *job)
{
    g_assert(job->tables == NULL);
    g_clear_pointer(&job->run, fps_run_free);
    fps_stream_state_clear(&job->stream);
    fps_job_memory_clear(job);
    g_free(job->restart_reason);
    g_free(job->storage_retry.message);
    g_hash_table_unref(job->absent);
    json_decref(job->excluded);
    g_string_free(job->rounds, TRUE);
    fps_submitted_job_unref(job->submitted);
    g_free(job);
}
