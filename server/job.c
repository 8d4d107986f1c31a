#include "server/job.h"

#include "common/text.h"
#include "server/desk.h"
#include "server/reasons.h"
#include "server/summary.h"

enum {
    MOST_RESTARTS = 10,
    REGATHER_US = 1000000, /* for workers to dial a restarted server, or the first would get all */
    ROUNDS_BATCH_BYTES = 256 << 10,
};

static const char *id_of(const fps_live_job *job)
{
    return job->order->submission.id;
}

static fps_desk *desk_of(const fps_live_job *job)
{
    return job->owner->server->desk;
}

static void flush_rounds(fps_live_job *job)
{
    if (job->rounds->len > 0)
        fps_desk_add_rounds(desk_of(job), id_of(job), g_strdup(job->rounds->str));
    g_string_truncate(job->rounds, 0);
}

static bool lacks_workers(const fps_live_job *job)
{
    if (job->stage == FPS_JOB_ACTIVE)
        return fps_run_lacks_workers(job->run);
    return job->stage == FPS_JOB_QUEUED &&
           fps_roster_living(job->owner->roster) < job->order->job->min_workers;
}

bool fps_live_job_is_ready(const fps_live_job *job)
{
    return !lacks_workers(job) &&
           (!job->order->resumed || g_get_monotonic_time() - job->order->received_us > REGATHER_US);
}

static char *waiting_for(const fps_live_job *job)
{
    if (job->stage == FPS_JOB_ACTIVE)
        return fps_run_waiting_for(job->run);
    if (lacks_workers(job))
        return fps_describe_shortage(fps_roster_living(job->owner->roster),
                                     job->order->job->min_workers);
    if (job->stage != FPS_JOB_QUEUED)
        return g_strdup(job->stage == FPS_JOB_OPENING ? "its tables to be made"
                                                      : "its model to be stored");
    return g_strdup(fps_live_job_is_ready(job) ? "its turn: other jobs are running"
                                               : "the workers to dial in again");
}

static void publish_progress(fps_live_job *job)
{
    g_autofree char *reason = waiting_for(job);
    struct fps_standing standing = {.state = job->announced ? "running" : "queued",
                                    .waiting_for = reason,
                                    .lacks_workers = lacks_workers(job)};
    flush_rounds(job);
    fps_desk_update(desk_of(job), id_of(job), fps_summary(job->order, job->run, &standing), NULL);
    job->changed = false;
}

static void close_run(fps_live_job *job)
{
    fps_polls_dismiss(&job->task_polls, FPS_STALE, "the run is over");
    fps_polls_dismiss(&job->fetch_polls, FPS_STALE, "the run is over");
    fps_tables_close(job->owner->server->tables, job->run_id);
}

static void end(fps_live_job *job, struct fps_standing standing, const char *remark,
                const struct fps_result *result)
{
    job->stage = FPS_JOB_ENDED;
    close_run(job);
    flush_rounds(job);
    g_autofree char *type = g_strconcat("job_", standing.state, NULL);
    fps_desk_event(desk_of(job), id_of(job), type, NULL, "%s: %s", standing.state, remark);
    fps_desk_update(desk_of(job), id_of(job), fps_summary(job->order, job->run, &standing),
                    result != NULL ? result : &(struct fps_result){0});
}

static void fail(fps_live_job *job, const char *why)
{
    end(job, (struct fps_standing){.state = "failed", .error = why}, why, NULL);
}

static void record_models(const fps_live_job *job)
{
    for (uint64_t kind = 0; kind < FPS_MOST_KINDS; kind++) {
        json_t *details = fps_capacity_details(job->run, &job->order->plan, kind);
        if (details != NULL)
            fps_desk_event(desk_of(job), id_of(job), "capacity", details,
                           "recorded the capacity model for rounds of kind %" G_GUINT64_FORMAT,
                           kind);
    }
}

static void succeed(fps_live_job *job, const struct fps_outcome *saved)
{
    record_models(job);
    uint64_t iterations = fps_run_progress(job->run)->driver.iterations;
    g_autofree char *remark =
        g_strdup_printf("%" G_GUINT64_FORMAT " iteration%s", iterations, fps_plural(iterations));
    end(job, (struct fps_standing){.state = "succeeded", .model_digest = &saved->model_digest},
        remark, &saved->result);
}

void fps_live_job_cancel(fps_live_job *job, const char *why)
{
    end(job, (struct fps_standing){.state = "cancelled"}, why, NULL);
}

void fps_live_job_open(fps_live_job *job)
{
    job->stage = FPS_JOB_OPENING;
    job->run_id = fps_unique_number();
    job->changed = true;
    fps_tables_open(job->owner->server->tables, job->run_id, job->order, job->owner->on_outcome,
                    job->owner->self);
}

static void start_over(fps_live_job *job, const char *why)
{
    if (++job->restarts > MOST_RESTARTS) {
        g_autofree char *verdict =
            g_strdup_printf("%s, and the job has started over %d times", why, MOST_RESTARTS);
        fail(job, verdict);
        return;
    }
    fps_desk_event(desk_of(job), id_of(job), "job_restarted", NULL, "starting over, because %s",
                   why);
    g_string_truncate(job->rounds, 0);
    fps_desk_add_rounds(desk_of(job), id_of(job), NULL);
    close_run(job);
    g_clear_pointer(&job->run, fps_run_free);
    fps_live_job_open(job);
}

static void follow_phase(fps_live_job *job)
{
    const struct fps_progress *progress = fps_run_progress(job->run);
    if (progress->phase > FPS_GATHERING && !job->announced) {
        job->announced = true;
        fps_desk_event(desk_of(job), id_of(job), "job_started", NULL, "started, with %zu unit%s",
                       job->order->plan.units.count, fps_plural(job->order->plan.units.count));
        publish_progress(job);
    }
    if (progress->phase == FPS_BROKEN) {
        fail(job, progress->error);
    } else if (progress->phase == FPS_LOST) {
        start_over(job, progress->error);
    } else if (progress->phase == FPS_FINISHED) {
        job->stage = FPS_JOB_SAVING;
        fps_tables_save(job->owner->server->tables, job->run_id, job->owner->on_outcome,
                        job->owner->self);
    }
}

/* Workers are woken first, since they are waiting and the records are not. */
static void step(fps_live_job *job, struct fps_event event)
{
    if (job->stage != FPS_JOB_ACTIVE)
        return;
    struct fps_actions actions = {0};
    event.now_us = g_get_monotonic_time();
    fps_run_step(job->run, &event, &actions);
    if (actions.has_commit)
        fps_tables_commit(job->owner->server->tables, job->run_id, &actions.commit,
                          job->owner->on_outcome, job->owner->self);
    if (actions.new_tasks)
        fps_polls_wake(&job->task_polls);
    if (actions.new_fetches)
        fps_polls_wake(&job->fetch_polls);
    if (actions.has_record)
        fps_summary_append_round(job->rounds, job->run, &actions.record);
    if (job->rounds->len > ROUNDS_BATCH_BYTES)
        flush_rounds(job);
    FPS_EACH (notice, actions.notices.list) {
        g_autofree char *sentence = fps_notice_sentence(notice);
        fps_desk_event(desk_of(job), id_of(job), fps_notice_type(notice),
                       fps_notice_details(notice, fps_run_progress(job->run)->driver.rounds), "%s",
                       sentence);
    }
    fps_actions_clear(&actions);
    job->changed = true;
    follow_phase(job);
}

void fps_live_job_worker_joined(fps_live_job *job, const struct fps_worker_entry *worker)
{
    step(job, (struct fps_event){.type = FPS_WORKER_JOINED,
                                 .worker = worker->id,
                                 .name = worker->name,
                                 .threads = worker->threads});
}

void fps_live_job_worker_lost(fps_live_job *job, const struct fps_worker_entry *worker)
{
    if (job->announced)
        fps_desk_event(desk_of(job), id_of(job), "job_lost_worker",
                       json_pack("{ss}", "worker", worker->name), "going on without worker %s",
                       worker->name);
    step(job, (struct fps_event){.type = FPS_WORKER_LOST, .worker = worker->id});
}

static void activate(fps_live_job *job)
{
    job->stage = FPS_JOB_ACTIVE;
    job->run = fps_run_new(job->order->job, &job->order->plan);
    FPS_EACH (worker, job->owner->roster->workers)
        if (worker->health != FPS_DEAD)
            fps_live_job_worker_joined(job, worker);
    step(job, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}

void fps_live_job_take_outcome(fps_live_job *job, const struct fps_outcome *outcome)
{
    const char *error = outcome->error != NULL ? outcome->error->message : NULL;
    if (job->stage == FPS_JOB_ACTIVE)
        step(job,
             (struct fps_event){.type = FPS_COMMITTED, .round = outcome->round, .error = error});
    else if (error != NULL)
        fail(job, error);
    else if (job->stage == FPS_JOB_OPENING)
        activate(job);
    else
        succeed(job, outcome);
}

static bool try_task(void *self, fps_request *request, bool last_chance)
{
    fps_live_job *job = self;
    const struct fps_task_request *asked = request->body;
    const struct fps_task *task = fps_run_task(job->run, asked->worker, g_get_monotonic_time());
    if (task != NULL || last_chance)
        fps_request_reply(request, task);
    return task != NULL || last_chance;
}

static bool try_fetch(void *self, fps_request *request, bool last_chance)
{
    const fps_live_job *job = self;
    struct fps_units wanted = {0};
    fps_run_wanted(job->run, ((const struct fps_fetch_request *)request->body)->worker, &wanted);
    bool answer = wanted.units.count > 0 || last_chance;
    if (answer)
        fps_request_reply(request, &wanted);
    fps_list_clear(wanted.units);
    return answer;
}

static void hold(const fps_live_job *job, struct fps_polls *polls, fps_request *request,
                 uint64_t wait_ms)
{
    if (job->stage == FPS_JOB_ACTIVE)
        fps_polls_serve(polls, request, wait_ms);
    else
        fps_request_refuse(request, FPS_STALE, "the run is over");
}

void fps_live_job_serve_task(fps_live_job *job, fps_request *request)
{
    const struct fps_task_request *asked = request->body;
    if (asked->report.attempt != 0)
        step(job, (struct fps_event){
                      .type = FPS_REPORTED, .worker = asked->worker, .report = &asked->report});
    hold(job, &job->task_polls, request, asked->wait_ms);
}

void fps_live_job_serve_fetch(fps_live_job *job, fps_request *request)
{
    const struct fps_fetch_request *asked = request->body;
    FPS_EACH (worker, job->owner->roster->workers)
        if (asked->unfit && worker->id == asked->worker)
            fps_desk_event(desk_of(job), id_of(job), "job_lost_worker",
                           json_pack("{ss}", "worker", worker->name), "worker %s takes no part: %s",
                           worker->name, asked->error);
    if (asked->loaded.count > 0 || *asked->error != '\0')
        step(job,
             (struct fps_event){.type = FPS_FETCHED, .worker = asked->worker, .fetched = asked});
    hold(job, &job->fetch_polls, request, asked->wait_ms);
}

void fps_live_job_tick(fps_live_job *job, int64_t now_us)
{
    fps_polls_expire(&job->task_polls, now_us);
    fps_polls_expire(&job->fetch_polls, now_us);
    if (job->changed)
        publish_progress(job);
}

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_order *order)
{
    fps_live_job *job = g_new(fps_live_job, 1);
    *job = (fps_live_job){
        .owner = owner,
        .order = fps_order_ref(order),
        .task_polls = {.answer = try_task, .self = job},
        .fetch_polls = {.answer = try_fetch, .self = job},
        .rounds = g_string_new(NULL),
        .changed = true,
    };
    return job;
}

void fps_live_job_free(fps_live_job *job)
{
    fps_polls_dismiss(&job->task_polls, FPS_UNREACHABLE, "it is stopping");
    fps_polls_dismiss(&job->fetch_polls, FPS_UNREACHABLE, "it is stopping");
    g_clear_pointer(&job->run, fps_run_free);
    g_string_free(job->rounds, TRUE);
    fps_order_unref(job->order);
    g_free(job);
}
