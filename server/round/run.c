#include "common/clock.h"
#include "common/text.h"
#include "server/round/run_private.h"

#include <math.h>
#include <string.h>

enum {
    MOST_NAMED = 3
};

void fps_actions_clear(struct fps_actions *actions)
{
    fps_list_clear(actions->commit.accepted);
    fps_list_clear(actions->record.attempts);
    fps_list_clear(actions->notices.list);
    *actions = (struct fps_actions){0};
}

fps_run *fps_run_new(const fps_job *job, const struct fps_plan *plan)
{
    fps_run *run = g_new0(fps_run, 1);
    run->job = job;
    run->plan = plan;
    run->scheduler = fps_scheduler_new(job->balance, plan);
    run->has_enough = fps_close_on_all_units;
    run->progress.metric_names = g_strdupv((char **)job->app->metrics);
    run->seats = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    fps_round_init(&run->round, plan, job->app->totals);
    for (size_t i = 0; i < FPS_MOST_METRICS; i++)
        run->progress.driver.metrics[i] = NAN;
    for (size_t t = 0; t < plan->tables.count; t++)
        run->versions[t] = 1;
    if (job->app->has_state) {
        run->states = g_new0(uint64_t, plan->units.count);
        run->anchored = g_new0(bool, plan->units.count);
    }
    return run;
}

void fps_run_free(fps_run *run)
{
    FPS_EACH (member, run->members)
        fps_wire_clear(&fps_task_schema, &member->probe.task);
    fps_list_clear(run->members);
    g_hash_table_unref(run->seats);
    fps_round_clear(&run->round);
    fps_scheduler_free(run->scheduler);
    g_free(run->states);
    g_free(run->anchored);
    g_free(run->progress.error);
    g_strfreev(run->progress.metric_names);
    g_free(run);
}

fps_seat fps_run_seat(const fps_run *run, uint64_t worker)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(run->seats, &worker)) - 1;
}

/* Asks the app what comes next. It ends the run by giving a stop reason. */
static bool drive(fps_run *run, const double *totals, GError **error)
{
    struct fps_driver *driver = &run->progress.driver;
    if (!run->job->app->next_round(run->job, run->plan, totals, driver, error))
        return false;
    if (driver->stop_reason != NULL)
        run->progress.phase = FPS_FINISHED;
    g_assert(driver->step.kind < FPS_MOST_KINDS);
    return true;
}

static void open_round(fps_run *run, int64_t now_us, struct fps_actions *actions)
{
    run->progress.phase = FPS_RUNNING;
    fps_scheduler_hand_over(run->scheduler, run->anchored, &actions->notices);
    fps_round_open(&run->round, run->progress.driver.rounds, &run->progress.driver.step, now_us);
    fps_run_dispatch(run, actions);
    fps_run_probe(run, now_us, actions);
}

static void add_to_record(struct fps_attempt_record *record, const struct fps_attempt *attempt)
{
    struct fps_attempt_times *sum = &record->times;
    record->units += attempt->task.units.count;
    sum->measured_seconds += attempt->times.measured_seconds;
    sum->pull_seconds += attempt->times.pull_seconds;
    sum->compute_seconds += attempt->times.compute_seconds;
    sum->push_seconds += attempt->times.push_seconds;
    sum->cpu_seconds += attempt->times.cpu_seconds;
}

/* For what each worker did run, from the model as it was before the round. */
static void add_predictions(fps_run *run)
{
    const fps_capacity *model = fps_scheduler_model(run->scheduler, run->round.step.kind);
    g_autofree double *costs = g_new0(double, run->members.count + 1);
    FPS_EACH (attempt, run->round.attempts)
        FPS_EACH (unit, attempt->task.units)
            if (model != NULL && attempt->state == FPS_ATTEMPT_ACCEPTED)
                costs[attempt->seat] += fps_capacity_cost(model, *unit);
    for (fps_seat seat = 0; seat < run->members.count; seat++) {
        struct fps_attempt_record *record = &run->members.at[seat].last;
        record->times.predicted_seconds =
            model == NULL ? NAN
                          : fps_pace_seconds(fps_capacity_pace(model, seat),
                                             fps_scheduler_threads(run->scheduler, seat),
                                             costs[seat], record->units);
    }
}

static void record_round(fps_run *run, int64_t now_us, struct fps_actions *actions)
{
    struct fps_round_record *record = &actions->record;
    actions->has_record = true;
    record->round = run->round.number;
    record->kind = run->round.step.kind;
    record->seconds = fps_seconds(now_us - run->round.opened_us);
    memcpy(record->metrics, run->progress.driver.metrics, sizeof record->metrics);
    for (fps_seat seat = 0; seat < run->members.count; seat++)
        run->members.at[seat].last =
            (struct fps_attempt_record){.worker = fps_scheduler_name(run->scheduler, seat)};
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state == FPS_ATTEMPT_ACCEPTED)
            add_to_record(&run->members.at[attempt->seat].last, attempt);
    add_predictions(run);
    FPS_EACH (member, run->members)
        if (member->last.units > 0)
            *fps_list_add(record->attempts) = member->last;
}

static bool on_committed(fps_run *run, const struct fps_event *event, struct fps_actions *actions,
                         GError **error)
{
    if (run->progress.phase != FPS_COMMITTING || event->round != run->round.number)
        return true;
    if (event->error != NULL)
        return fps_fail(error, FPS_FAILED, "%s", event->error);
    fps_run_settle(run);
    fps_scheduler_take_back_loans(run->scheduler);
    run->progress.last_commit_us = event->now_us;
    run->progress.driver.rounds++;
    actions->record.iteration = MIN(run->progress.driver.iterations + 1, run->job->iterations);
    double totals[FPS_MOST_TOTALS];
    fps_round_sum_totals(&run->round, totals);
    if (!drive(run, totals, error))
        return false;
    record_round(run, event->now_us, actions);
    if (run->progress.phase == FPS_FINISHED)
        return true;
    fps_scheduler_review(run->scheduler, &run->round.step, actions->record.seconds,
                         run->progress.driver.rounds_left, &actions->notices);
    actions->new_fetches = actions->notices.list.count > 0;
    open_round(run, event->now_us, actions);
    return true;
}

/* Finds owners for units that have none, and puts them to work if a round is open. */
static void place_orphans(fps_run *run, struct fps_actions *actions)
{
    if (run->progress.phase == FPS_GATHERING || !fps_scheduler_adopt(run->scheduler))
        return;
    actions->new_fetches = true;
    if (run->progress.phase == FPS_RUNNING)
        fps_run_dispatch(run, actions);
}

static void on_joined(fps_run *run, const struct fps_event *event, struct fps_actions *actions)
{
    if (fps_run_seat(run, event->worker) != FPS_NOBODY)
        return;
    fps_seat seat = fps_scheduler_join(run->scheduler, event->name, event->threads);
    *fps_list_add(run->members) = (struct member){.worker = event->worker, .present = true};
    g_hash_table_insert(run->seats, g_memdup2(&event->worker, sizeof event->worker),
                        GUINT_TO_POINTER(seat + 1));
    place_orphans(run, actions);
}

static void on_lost(fps_run *run, fps_seat seat, struct fps_actions *actions)
{
    run->members.at[seat].present = false;
    g_hash_table_remove(run->seats, &run->members.at[seat].worker);
    size_t orphans = fps_scheduler_leave(run->scheduler, seat);
    if (orphans > 0 && run->states != NULL && run->progress.phase > FPS_LOADING) {
        run->progress.phase = FPS_LOST;
        run->progress.error =
            g_strdup_printf("the state of %zu unit%s was lost with worker %s", orphans,
                            fps_plural(orphans), fps_scheduler_name(run->scheduler, seat));
        return;
    }
    fps_round_drop_seat(&run->round, seat);
    place_orphans(run, actions);
}

static bool on_fetched(fps_run *run, fps_seat seat, const struct fps_fetch_request *fetched,
                       GError **error)
{
    if (fetched->error != NULL && *fetched->error != '\0')
        return fps_fail(error, FPS_FAILED, "%s", fetched->error);
    if (run->progress.metric_names[0] == NULL && fetched->metric_names != NULL) {
        g_strfreev(run->progress.metric_names);
        run->progress.metric_names = g_strsplit(fetched->metric_names, " ", FPS_MOST_METRICS);
    }
    FPS_EACH (unit, fetched->loaded)
        if (*unit < run->plan->units.count)
            fps_scheduler_loaded(run->scheduler, seat, *unit);
    fps_scheduler_transferred(run->scheduler, seat, FPS_INPUTS, fetched->bytes, fetched->seconds);
    return true;
}

static bool on_worker_event(fps_run *run, const struct fps_event *event,
                            struct fps_actions *actions, GError **error)
{
    fps_seat seat = fps_run_seat(run, event->worker);
    if (seat == FPS_NOBODY)
        return true; /* given up for dead, so nothing that it says counts */
    bool spared =
        event->type == FPS_FETCHED && event->fetched->unfit && g_hash_table_size(run->seats) > 1;
    if (event->type == FPS_WORKER_LOST || spared) {
        on_lost(run, seat, actions);
        return true;
    }
    bool ok = event->type == FPS_REPORTED
                  ? fps_run_take_report(run, seat, event->report, event->now_us, actions, error)
                  : on_fetched(run, seat, event->fetched, error);
    return ok || fps_fail_within(error, "worker %s: ", fps_scheduler_name(run->scheduler, seat));
}

/* Moves on to whichever phases the last event has made possible. */
static bool advance(fps_run *run, int64_t now_us, struct fps_actions *actions, GError **error)
{
    struct fps_progress *progress = &run->progress;
    guint present = g_hash_table_size(run->seats);
    if (progress->phase == FPS_GATHERING && run->workers_known &&
        present >= run->job->min_workers) {
        progress->phase = FPS_LOADING;
        place_orphans(run, actions);
    }
    if (progress->phase == FPS_LOADING && present > 0 &&
        fps_scheduler_still_loading(run->scheduler) == FPS_NOBODY) {
        progress->started_us = progress->last_commit_us = now_us;
        if (!drive(run, NULL, error))
            return false;
        if (progress->phase != FPS_FINISHED)
            open_round(run, now_us, actions);
    }
    if (progress->phase == FPS_RUNNING && run->has_enough(&run->round)) {
        progress->phase = FPS_COMMITTING;
        actions->has_commit = true;
        actions->commit = fps_round_commit(&run->round);
    }
    return true;
}

void fps_run_step(fps_run *run, const struct fps_event *event, struct fps_actions *actions)
{
    if (run->progress.phase >= FPS_FINISHED)
        return;
    g_autoptr(GError) error = NULL;
    bool ok = true;
    if (event->type == FPS_WORKER_JOINED)
        on_joined(run, event, actions);
    else if (event->type == FPS_WORKERS_KNOWN)
        run->workers_known = true;
    else if (event->type == FPS_COMMITTED)
        ok = on_committed(run, event, actions, &error);
    else
        ok = on_worker_event(run, event, actions, &error);
    if (!ok || !advance(run, event->now_us, actions, &error)) {
        run->progress.phase = FPS_BROKEN;
        run->progress.error = g_strdup(error->message);
    }
}

void fps_run_wanted(fps_run *run, uint64_t worker, struct fps_units *wanted)
{
    fps_seat seat = fps_run_seat(run, worker);
    if (seat != FPS_NOBODY && run->progress.phase < FPS_FINISHED)
        fps_scheduler_wanted(run->scheduler, seat, wanted);
}

const struct fps_progress *fps_run_progress(const fps_run *run)
{
    return &run->progress;
}

struct fps_move_counts fps_run_moves(const fps_run *run)
{
    return fps_scheduler_moves(run->scheduler);
}

const fps_capacity *fps_run_model(const fps_run *run, uint64_t kind)
{
    return fps_scheduler_model(run->scheduler, kind);
}

size_t fps_run_member_count(const fps_run *run)
{
    return run->members.count;
}

struct fps_member_info fps_run_member(const fps_run *run, size_t index)
{
    const struct member *member = &run->members.at[index];
    fps_seat seat = (fps_seat)index;
    return (struct fps_member_info){
        .worker = member->worker,
        .name = fps_scheduler_name(run->scheduler, seat),
        .present = member->present,
        .units = fps_scheduler_owned(run->scheduler, seat),
        .busy_seconds = member->busy_seconds,
        .last = member->last.times,
        .speed = fps_scheduler_speed(run->scheduler, run->round.step.kind, seat),
    };
}

static char *name_laggards(const fps_run *run)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "round %" G_GUINT64_FORMAT " on", run->round.number + 1);
    size_t count = 0;
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state == FPS_ATTEMPT_OPEN && ++count <= MOST_NAMED)
            g_string_append_printf(text, "%s %s", count > 1 ? "," : "",
                                   fps_scheduler_name(run->scheduler, attempt->seat));
    if (count > MOST_NAMED)
        g_string_append_printf(text, " and %zu more", count - MOST_NAMED);
    return g_string_free(text, FALSE);
}

bool fps_run_lacks_workers(const fps_run *run)
{
    enum fps_phase phase = run->progress.phase;
    return phase == FPS_GATHERING || (phase < FPS_FINISHED && g_hash_table_size(run->seats) == 0);
}

char *fps_describe_shortage(size_t workers, uint64_t wanted)
{
    return workers == 0 ? g_strdup("a worker: none is connected")
                        : g_strdup_printf("more workers: %zu of %" G_GUINT64_FORMAT " connected",
                                          workers, wanted);
}

char *fps_run_waiting_for(const fps_run *run)
{
    enum fps_phase phase = run->progress.phase;
    guint present = g_hash_table_size(run->seats);
    if (phase >= FPS_FINISHED)
        return NULL;
    if (fps_run_lacks_workers(run))
        return fps_describe_shortage(present, run->job->min_workers);
    if (phase == FPS_LOADING)
        return g_strdup_printf(
            "%s to fetch its units",
            fps_scheduler_name(run->scheduler, fps_scheduler_still_loading(run->scheduler)));
    return phase == FPS_RUNNING ? name_laggards(run) : g_strdup("the commit of a round");
}
