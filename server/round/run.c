#include "apps/api/site_data.h"
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>
#include <string.h>

void fps_actions_clear(struct fps_actions *actions)
{
    fps_wire_clear(&fps_commit_schema, &actions->commit);
    fps_list_clear(actions->record.attempts);
    fps_list_clear(actions->notices.list);
    *actions = (struct fps_actions){0};
}

enum {
    RESTORED = 1 /* the name of every state that came from a checkpoint */
};

static void resume_from(fps_run *run, const struct fps_checkpoint_meta *meta)
{
    run->min_workers = 1;
    run->progress.stragglers = meta->stragglers;
    run->progress.timing_matters = meta->timing_matters;
    run->progress.provenance = meta->provenance;
    run->earlier_moves = meta->moves;
    run->progress.started_us = run->progress.last_commit_us = meta->started_us;
    run->progress.pulled_bytes = meta->pulled_bytes;
    run->progress.pushed_bytes = meta->pushed_bytes;
    run->progress.cpu_seconds = meta->cpu_seconds;
    if (meta->driver.rounds == 0)
        return;
    run->progress.driver = fps_driver_copy(&meta->driver);
    run->last_attempt = RESTORED;
    for (size_t u = 0; run->states != NULL && u < run->plan->units.count; u++)
        run->states[u] = RESTORED;
}

fps_run *fps_run_new(const fps_job *job, const struct fps_plan *plan,
                     const struct fps_checkpoint_meta *from)
{
    fps_run *run = g_new0(fps_run, 1);
    run->job = job;
    run->plan = plan;
    run->scheduler = fps_scheduler_new(job->balance, plan);
    run->close = &fps_close_barrier;
    run->unit_history =
        job->app->sends_gradients ? g_new0(struct unit_history, plan->units.count) : NULL;
    run->min_workers = job->min_workers;
    run->progress.metric_names = g_strdupv((char **)job->app->metrics);
    run->ranks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    fps_round_init(&run->round, plan, job->app->totals);
    for (size_t i = 0; i < FPS_MAX_METRICS; i++)
        run->progress.driver.metrics[i] = NAN;
    for (size_t t = 0; t < plan->tables.count; t++)
        run->versions[t] = 1;
    if (job->app->has_state) {
        run->states = g_new0(uint64_t, plan->units.count);
        run->owner_only = g_new0(bool, plan->units.count);
    }
    if (from != NULL)
        resume_from(run, from);
    return run;
}

void fps_run_free(fps_run *run)
{
    FPS_EACH (worker, run->workers) {
        fps_wire_clear(&fps_task_schema, &worker->probe.task);
        g_bytes_unref(worker->site_report.profile);
        g_free(worker->fault);
    }
    for (size_t u = 0; run->unit_history != NULL && u < run->plan->units.count; u++)
        g_free(run->unit_history[u].site);
    g_free(run->unit_history);
    fps_gradient_code_clear(&run->code);
    fps_list_clear(run->workers);
    fps_list_clear(run->clocks.members);
    g_hash_table_unref(run->ranks);
    fps_round_clear(&run->round);
    fps_scheduler_free(run->scheduler);
    g_bytes_unref(run->batch);
    g_free(run->states);
    g_free(run->owner_only);
    fps_driver_clear(&run->progress.driver);
    g_free(run->progress.error);
    g_free(run->progress.plugin_digest);
    g_strfreev(run->progress.metric_names);
    g_free(run);
}

void fps_run_replay(fps_run *run, const struct fps_replay_log *replay_log)
{
    run->replay_log = replay_log;
}

void fps_run_add_version(fps_run *run, const char *version)
{
    fps_provenance_add_version(&run->progress.provenance, version);
}

static double largest_share(const fps_run *run)
{
    size_t max = 0, present = MAX(g_hash_table_size(run->ranks), 1);
    for (fps_worker_rank rank = 0; run->job->pipeline != NULL && rank < run->workers.count; rank++)
        max = MAX(max, fps_scheduler_owned(run->scheduler, rank));
    return fmax((double)max / (double)run->plan->units.count, 1 / (double)present);
}

/* Asks the app what comes next. It ends the run by giving a stop reason. */
static bool drive(fps_run *run, const double *totals, GError **error)
{
    struct fps_driver *driver = &run->progress.driver;
    driver->site_records = fps_run_site_records(run);
    driver->largest_share = largest_share(run);
    if (!run->job->app->next_round(run->job, run->plan, totals, driver, error))
        return false;
    if (driver->stop_reason != NULL)
        run->progress.phase = FPS_RUN_FINISHED;
    g_assert(driver->step.kind < FPS_MAX_KINDS);
    return true;
}

static bool on_committed(fps_run *run, const struct fps_event *event, struct fps_actions *actions,
                         GError **error)
{
    if (run->progress.phase != FPS_RUN_COMMITTING || event->round != run->round.number)
        return true;
    fps_run_finish_commit(run);
    fps_scheduler_undo_temporary_moves(run->scheduler);
    run->progress.last_commit_us = event->now_us;
    run->progress.driver.rounds++;
    actions->record.iteration = MIN(run->progress.driver.iterations + 1, run->job->iterations);
    double totals[FPS_MAX_TOTALS];
    fps_round_sum_totals(&run->round, totals);
    if (event->optimizer_stats != NULL)
        run->progress.driver.optimizer_stats = *event->optimizer_stats;
    if (!drive(run, totals, error))
        return false;
    fps_run_record_round(run, event->now_us, actions);
    actions->execution_plan_note = g_steal_pointer(&run->progress.driver.execution_plan_note);
    if (run->progress.phase == FPS_RUN_FINISHED)
        return true;
    fps_scheduler_end_round(run->scheduler, &run->round.step, actions->record.seconds,
                            run->progress.driver.rounds_left, &actions->notices);
    actions->new_prefetches |= actions->notices.list.count > 0;
    fps_run_open_round(run, actions);
    return true;
}

static void record_plugin_digest(fps_run *run, const struct fps_digest *digest)
{
    if (run->progress.plugin_digest != NULL || !fps_digest_is_set(digest))
        return;
    struct fps_digest_text text = fps_digest_text(digest);
    run->progress.plugin_digest = g_strdup(text.hex);
}

static bool on_fetched(fps_run *run, fps_worker_rank rank,
                       const struct fps_prefetch_request *fetched, struct fps_actions *actions,
                       GError **error)
{
    if (fetched->error != NULL && *fetched->error != '\0')
        return fps_fail(error, FPS_FAILED, "%s", fetched->error);
    if (run->progress.metric_names[0] == NULL && fetched->metric_names != NULL) {
        g_strfreev(run->progress.metric_names);
        run->progress.metric_names = g_strsplit(fetched->metric_names, " ", FPS_MAX_METRICS);
    }
    record_plugin_digest(run, &fetched->plugin);
    if (fps_plan_is_federated(run->plan))
        fps_run_on_site_report(run, rank, &fetched->site, actions);
    FPS_EACH (unit, fetched->loaded)
        if (*unit < run->plan->units.count)
            fps_scheduler_loaded(run->scheduler, rank, *unit);
    fps_scheduler_transferred(run->scheduler, rank, FPS_TRANSFER_INPUTS, fetched->bytes,
                              fetched->seconds);
    return true;
}

bool fps_run_survives_worker_error(const fps_run *run, const struct fps_prefetch_request *request)
{
    if (request->error == NULL || *request->error == '\0')
        return false;
    if (run->progress.driver.rounds > 0)
        return request->too_large || request->setup_failed || run->job->aggregate.faulty.value > 0;
    fps_worker_rank rank = fps_run_rank(run, request->worker);
    if (fps_plan_is_federated(run->plan) && rank != FPS_NO_RANK)
        return !fps_job_needs_site(run->job, fps_scheduler_name(run->scheduler, rank));
    return request->too_large && g_hash_table_size(run->ranks) > 1;
}

static bool on_worker_event(fps_run *run, const struct fps_event *event,
                            struct fps_actions *actions, GError **error)
{
    fps_worker_rank rank = fps_run_rank(run, event->worker);
    if (rank == FPS_NO_RANK)
        return true; /* the worker was declared dead, so nothing from it counts */
    if (event->type == FPS_PUSH_WANTED) {
        fps_run_want_push(run, rank, event);
        return true;
    }
    if (event->type == FPS_WORKER_DRAINING) {
        fps_run_drain(run, rank, actions);
        return true;
    }
    if (event->type == FPS_WORKER_LOST ||
        (event->type == FPS_FETCHED && fps_run_survives_worker_error(run, event->fetched))) {
        fps_run_lose_worker(run, rank, actions);
        return true;
    }
    bool ok = event->type == FPS_REPORTED
                  ? fps_run_take_report(run, rank, event->report, actions, error)
                  : on_fetched(run, rank, event->fetched, actions, error);
    return ok ||
           fps_fail_within(error, "%s %s: ", fps_plan_is_federated(run->plan) ? "site" : "worker",
                           fps_scheduler_name(run->scheduler, rank));
}

/* A checkpoint holds the next step. A run without one asks the app for it. */
static bool begin(fps_run *run, int64_t now_us, struct fps_actions *actions, GError **error)
{
    struct fps_progress *progress = &run->progress;
    if (fps_plan_awaits_sites(run->plan)) {
        progress->phase = FPS_RUN_PROFILED;
        return true;
    }
    if (fps_plan_is_federated(run->plan))
        fps_run_assign_site_units(run);
    progress->last_commit_us = now_us;
    if (progress->started_us == 0)
        progress->started_us = now_us;
    if (progress->driver.rounds == 0 && !drive(run, NULL, error))
        return false;
    if (progress->phase != FPS_RUN_FINISHED)
        fps_run_open_round(run, actions);
    return true;
}

static bool can_snapshot(const fps_run *run)
{
    return run->wants_checkpoint && !run->taking_snapshot && run->owner_only_count == 0 &&
           run->round.number > run->checkpoint_after;
}

/* Moves on to whichever phases the last event has made possible. */
static bool advance(fps_run *run, int64_t now_us, struct fps_actions *actions, GError **error)
{
    struct fps_progress *progress = &run->progress;
    if (progress->phase < FPS_RUN_FINISHED)
        fps_run_release_drained(run, actions);
    guint present = g_hash_table_size(run->ranks);
    if (progress->phase == FPS_RUN_WAITING && run->workers_known && present >= run->min_workers &&
        fps_run_missing_site(run) == NULL) {
        progress->phase = FPS_RUN_LOADING;
        fps_run_place_unassigned(run, actions);
    }
    if (progress->phase == FPS_RUN_LOADING && present > 0 && fps_run_missing_site(run) == NULL &&
        fps_run_reading_site(run) == FPS_NO_RANK &&
        fps_scheduler_still_loading(run->scheduler) == FPS_NO_RANK &&
        !begin(run, now_us, actions, error))
        return false;
    if (progress->phase == FPS_RUN_RUNNING && can_snapshot(run)) {
        run->wants_checkpoint = false;
        run->taking_snapshot = actions->snapshot = true;
    }
    if (progress->phase == FPS_RUN_RUNNING)
        fps_run_advance_round(run, actions);
    return true;
}

static bool handle_event(fps_run *run, const struct fps_event *event, struct fps_actions *actions,
                         GError **error)
{
    switch (event->type) {
    case FPS_WORKER_JOINED:
        fps_run_add_worker(run, event, actions);
        return true;
    case FPS_WORKERS_KNOWN:
        run->workers_known = true;
        return true;
    case FPS_CHECKPOINT_WANTED:
        run->wants_checkpoint = true;
        run->checkpoint_after = event->round;
        return true;
    case FPS_SNAPSHOT_TAKEN:
        run->taking_snapshot &= event->round != run->round.number;
        return true;
    case FPS_BATCH_ARRIVED:
        fps_run_on_batch(run, event->batch, actions);
        return true;
    case FPS_TIMER_FIRED:
        run->timer_us = 0;
        return true;
    case FPS_PUSHES_FOLDED:
        fps_run_on_folded(run);
        return true;
    case FPS_COMMITTED:
        return on_committed(run, event, actions, error);
    default:
        return on_worker_event(run, event, actions, error);
    }
}

void fps_run_step(fps_run *run, const struct fps_event *event, struct fps_actions *actions)
{
    if (run->progress.phase >= FPS_RUN_FINISHED)
        return;
    g_autoptr(GError) error = NULL;
    run->now_us = event->now_us;
    if (!handle_event(run, event, actions, &error) ||
        !advance(run, event->now_us, actions, &error)) {
        run->progress.phase = FPS_RUN_FAILED;
        run->progress.error = g_strdup(error->message);
    }
}

void fps_run_prefetch(fps_run *run, uint64_t worker, struct fps_prefetch_reply *wanted)
{
    fps_worker_rank rank = fps_run_rank(run, worker);
    if (rank == FPS_NO_RANK || run->progress.phase >= FPS_RUN_FINISHED)
        return;
    fps_scheduler_prefetch(run->scheduler, rank, wanted);
    wanted->cancelled = run->workers.at[rank].cancelled;
}

const struct fps_progress *fps_run_progress(const fps_run *run)
{
    return &run->progress;
}

struct fps_move_counts fps_run_moves(const fps_run *run)
{
    struct fps_move_counts ours = fps_scheduler_moves(run->scheduler), earlier = run->earlier_moves;
    return (struct fps_move_counts){ours.units + earlier.units, ours.bytes + earlier.bytes,
                                    ours.refused + earlier.refused,
                                    ours.temporary + earlier.temporary};
}

struct fps_checkpoint_meta fps_run_checkpoint_meta(const fps_run *run)
{
    const struct fps_progress *progress = &run->progress;
    return (struct fps_checkpoint_meta){
        progress->driver,       progress->started_us,     progress->pulled_bytes,
        progress->pushed_bytes, fps_run_moves(run),       progress->cpu_seconds,
        progress->stragglers,   progress->timing_matters, progress->provenance};
}

const fps_capacity *fps_run_model(const fps_run *run, uint64_t kind)
{
    return fps_scheduler_model(run->scheduler, kind);
}
