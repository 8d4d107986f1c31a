/* A run's attempts: handing tasks to workers, probing idle ones, and taking their reports. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>
#include <string.h>

enum {
    PROBE_PAUSE_MS = 100,
    WORKERS_PER_PROBE = 16, /* probes pull rows too, so only a few are out at once */
};

bool fps_run_awaits_input(const fps_run *run)
{
    return run->progress.phase == FPS_RUN_RUNNING && run->round.step.takes_batch &&
           run->batch == NULL;
}

void fps_run_add_unit(fps_run *run, struct fps_attempt *attempt, uint64_t unit)
{
    fps_round_add_unit(&run->round, attempt, unit);
    if (attempt->task.step.sampled) {
        run->unit_history[unit].drawn = run->round.number + 1;
        attempt->task.work_fraction = run->unit_history[unit].work_fraction;
    }
    if (run->states == NULL)
        return;
    *fps_list_add(attempt->task.states) = run->states[unit];
    if (fps_scheduler_may_move(run->scheduler, run->round.step.kind, unit) ||
        run->wants_checkpoint || run->workers.at[attempt->rank].draining ||
        run->job->sync.backups > 0)
        *fps_list_add(attempt->task.exports) = unit;
}

struct fps_attempt *fps_run_new_attempt(fps_run *run, fps_worker_rank rank)
{
    struct fps_attempt *attempt = fps_round_add_attempt(&run->round, ++run->last_attempt, rank);
    memcpy(attempt->task.versions, run->versions, sizeof run->versions);
    attempt->task.carries_over = run->close->carries_over;
    attempt->task.batch = run->batch != NULL ? g_bytes_ref(run->batch) : NULL;
    attempt->handed_out_us = run->now_us;
    return attempt;
}

/* Assigns a unit for each of the worker's threads. NULL if none is left. */
static struct fps_attempt *assign_on_demand(fps_run *run, fps_worker_rank rank)
{
    struct fps_attempt *attempt = NULL;
    for (unsigned left = fps_scheduler_threads(run->scheduler, rank); left > 0; left--) {
        uint64_t unit = fps_scheduler_next_unit(run->scheduler, rank, run->round.due);
        if (unit == FPS_NO_UNIT)
            break;
        if (attempt == NULL)
            attempt = fps_run_new_attempt(run, rank);
        fps_run_add_unit(run, attempt, unit);
    }
    return attempt;
}

void fps_run_dispatch_to_owners(fps_run *run, struct fps_actions *actions)
{
    actions->new_tasks = true;
    if (fps_scheduler_is_on_demand(run->scheduler) || fps_run_awaits_input(run))
        return;
    struct fps_round *round = &run->round;
    g_autofree size_t *attempt_of = g_new0(size_t, run->workers.count + 1); /* by rank, plus one */
    for (size_t u = 0; u < run->plan->units.count; u++) {
        fps_worker_rank rank = fps_scheduler_owner(run->scheduler, u);
        if (rank == FPS_NO_RANK || !round->due[u])
            continue;
        if (attempt_of[rank] == 0) {
            fps_run_new_attempt(run, rank);
            attempt_of[rank] = round->attempts.count;
        }
        fps_run_add_unit(run, &round->attempts.at[attempt_of[rank] - 1], u);
    }
}

void fps_run_cancel(fps_run *run, struct fps_attempt *attempt, struct fps_actions *actions)
{
    struct worker *worker = &run->workers.at[attempt->rank];
    if (attempt->state == FPS_ATTEMPT_OPEN && attempt->handed_out) {
        worker->cancelled = attempt->task.attempt;
        worker->away = actions->new_prefetches = actions->new_grants = true;
    }
    fps_round_drop(&run->round, attempt);
}

void fps_run_probe(fps_run *run, int64_t now_us, struct fps_actions *actions)
{
    size_t out = 0;
    FPS_EACH (worker, run->workers)
        out += worker->present && worker->probe.task.attempt != 0;
    for (size_t turn = 0;
         turn < run->workers.count && out <= run->workers.count / WORKERS_PER_PROBE; turn++) {
        fps_worker_rank rank = run->last_probed =
            (fps_worker_rank)((run->last_probed + 1) % run->workers.count);
        struct worker *worker = &run->workers.at[rank];
        if (!fps_scheduler_wants_probe(run->scheduler, rank) ||
            worker->probe.task.units.count == 0 ||
            now_us - worker->reported_us < PROBE_PAUSE_MS * FPS_US_PER_MS)
            continue;
        worker->probe.task.attempt = ++run->last_attempt;
        worker->probe.handed_out = false;
        fps_scheduler_set_probing(run->scheduler, rank, true);
        actions->new_tasks = true;
        out++;
    }
}

/* The attempt that a worker is running, or will get when it asks. A pending probe comes first. */
static struct fps_attempt *current_attempt(fps_run *run, fps_worker_rank rank)
{
    struct fps_attempt *probe = &run->workers.at[rank].probe;
    return probe->task.attempt != 0 ? probe : fps_round_open_attempt(&run->round, rank);
}

/* A unit with state never moves temporarily, and cannot move while only its owner has the state. */
static bool can_be_cut_short(const fps_run *run, const struct fps_task *task)
{
    if (task->probe || run->close != &fps_close_barrier)
        return false;
    if (run->states == NULL)
        return true;
    FPS_EACH (unit, task->units)
        if (run->owner_only[*unit])
            return false;
    return fps_scheduler_model(run->scheduler, task->step.kind) == NULL;
}

const struct fps_task *fps_run_task(fps_run *run, uint64_t worker, int64_t now_us)
{
    fps_worker_rank rank = fps_run_rank(run, worker);
    if (rank == FPS_NO_RANK || run->progress.phase >= FPS_RUN_FINISHED)
        return NULL;
    run->workers.at[rank].away = false;
    struct fps_attempt *attempt = current_attempt(run, rank);
    if (attempt == NULL && run->progress.phase == FPS_RUN_RUNNING &&
        fps_scheduler_is_on_demand(run->scheduler) && !run->workers.at[rank].draining &&
        !fps_run_awaits_input(run))
        attempt = assign_on_demand(run, rank);
    if (attempt == NULL)
        return NULL;
    if (!attempt->handed_out) {
        attempt->handed_out_us = now_us;
        attempt->task.free_push_bytes = attempt->task.probe ? 0 : fps_run_free_push_bytes(run);
        attempt->task.accepted = run->workers.at[rank].accepted;
        if (!attempt->is_backup && can_be_cut_short(run, &attempt->task))
            attempt->task.budget_seconds = fps_scheduler_budget(
                run->scheduler, &attempt->task, rank, fps_seconds(now_us - run->round.opened_us));
    }
    attempt->handed_out = true;
    return &attempt->task;
}

static void remember_for_probes(struct worker *worker, const struct fps_task *task)
{
    struct fps_task *probe = &worker->probe.task;
    fps_wire_clear(&fps_task_schema, probe);
    *probe = (struct fps_task){.round = task->round, .probe = true, .step = task->step};
    fps_list_copy(probe->units, task->units);
    fps_list_copy(probe->states, task->states);
}

/* Offers the units that a late attempt has handed back to other workers. */
static void steal_unstarted(fps_run *run, const struct fps_attempt *late, size_t count,
                            int64_t now_us, struct fps_actions *actions)
{
    /* The `count` units are still in the task's array, past its end. */
    struct fps_steal_request request = {
        run->round.step.kind, fps_seconds(now_us - run->round.opened_us),
        late->rank,           late->task.units.at + late->task.units.count,
        .count = count,       .can_move_temporarily = run->states == NULL};
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state == FPS_ATTEMPT_OPEN)
            *fps_list_add(request.open) = (struct fps_open_work){
                attempt->rank, &attempt->task,
                attempt->handed_out ? fps_seconds(now_us - attempt->handed_out_us) : 0};
    fps_scheduler_steal(run->scheduler, &request, &actions->notices);
    fps_list_clear(request.open);
    run->close->dispatch(run, actions);
}

static void record_timings(fps_run *run, const struct fps_attempt *attempt,
                           const struct fps_report *report)
{
    struct fps_timing timing = {
        .count = report->cpu_seconds.count,
        .units = attempt->task.units.at,
        .cpu_seconds = report->cpu_seconds.at,
        .compute_seconds = report->compute_seconds,
        .elapsed_seconds =
            attempt->times.measured_seconds - report->load_seconds - report->waited_seconds,
        .fetch_cpu_seconds = report->fetch_cpu_seconds,
        .passes = (double)report->passes,
    };
    fps_worker_rank rank = attempt->rank;
    fps_scheduler_observe(run->scheduler, attempt->task.step.kind, rank, timing,
                          attempt->task.probe);
    fps_scheduler_transferred(run->scheduler, rank, FPS_TRANSFER_ROWS, report->pulled_bytes,
                              report->pull_seconds);
    fps_scheduler_transferred(run->scheduler, rank, FPS_TRANSFER_INPUTS, report->loaded_bytes,
                              report->load_seconds);
    run->progress.pulled_bytes += report->pulled_bytes;
    run->progress.pushed_bytes += report->pushed_bytes;
    FPS_EACH (seconds, report->cpu_seconds) {
        run->progress.cpu_seconds += *seconds;
        run->workers.at[rank].cpu_seconds += *seconds;
        run->round_cpu_seconds += *seconds;
    }
    for (size_t stage = 0; stage < MIN(report->stage_seconds.count, FPS_MAX_STAGES); stage++)
        run->stage_cpu_seconds[stage] += fmax(report->stage_seconds.at[stage], 0);
    run->workers.at[rank].cached_bytes =
        MAX(run->workers.at[rank].cached_bytes, report->cached_bytes);
}

/* Cancels the backups of an attempt that has been reported, or the attempt that it backs up. */
static void cancel_copies(fps_run *run, const struct fps_attempt *first,
                          struct fps_actions *actions)
{
    g_autofree bool *taken = g_new0(bool, run->plan->units.count);
    FPS_EACH (unit, first->task.units)
        taken[*unit] = true;
    FPS_EACH (other, run->round.attempts) {
        bool overlaps = false;
        FPS_EACH (unit, other->task.units)
            overlaps |= taken[*unit];
        if (!overlaps || other == first || other->state != FPS_ATTEMPT_OPEN)
            continue;
        fps_run_cancel(run, other, actions);
        run->workers.at[other->rank].missed += !other->is_backup;
        run->progress.stragglers.missed += !other->is_backup;
    }
    run->progress.stragglers.backups_won += first->is_backup;
}

static void accept_report(fps_run *run, struct fps_attempt *attempt,
                          const struct fps_report *report, struct fps_actions *actions)
{
    struct worker *worker = &run->workers.at[attempt->rank];
    worker->busy_seconds += report->pull_seconds + report->compute_seconds + report->push_seconds;
    worker->accepted = attempt->task.attempt;
    g_strlcpy(worker->blas, report->blas != NULL ? report->blas : "", sizeof worker->blas);
    size_t left = attempt->task.units.count - report->cpu_seconds.count;
    bool contested = attempt->is_backup || attempt->has_backup;
    if (contested)
        cancel_copies(run, attempt, actions);
    fps_round_hold(&run->round, attempt, report);
    if (run->progress.phase == FPS_RUN_RUNNING)
        fps_round_accept(&run->round, attempt);
    if (attempt->task.step.sampled)
        fps_run_record_report(run, attempt);
    if (!attempt->is_backup && !attempt->task.step.takes_batch)
        remember_for_probes(worker, &attempt->task);
    if (left > 0 && attempt->task.budget_seconds > 0)
        steal_unstarted(run, attempt, left, run->now_us, actions);
    else if ((left > 0 || contested) && !attempt->task.carries_over)
        run->close->dispatch(run, actions); /* say, of units that did not fit in memory */
}

bool fps_run_take_report(fps_run *run, fps_worker_rank rank, const struct fps_report *report,
                         struct fps_actions *actions, GError **error)
{
    struct fps_attempt *attempt = current_attempt(run, rank);
    if (attempt == NULL || attempt->task.attempt != report->attempt)
        return true;
    const char *fault = report->error != NULL && *report->error != '\0' ? report->error
                        : !fps_report_fits(&run->round, report, &attempt->task)
                            ? "its report does not fit its task"
                            : NULL;
    if (fault != NULL)
        return fps_run_tolerate_fault(run, attempt, fault, actions) ||
               fps_fail(error, FPS_FAILED, "%s", fault);
    if (run->close == &fps_close_coded && report->cpu_seconds.count < attempt->task.units.count)
        return fps_fail(error, FPS_FAILED,
                        "its share of the gradient code does not fit in its memory");
    run->workers.at[rank].reported_us = run->now_us;
    attempt->times.measured_seconds = fps_seconds(run->now_us - attempt->handed_out_us);
    record_timings(run, attempt, report);
    if (attempt->task.probe) {
        attempt->task.attempt = 0;
        fps_scheduler_set_probing(run->scheduler, rank, false);
    } else {
        accept_report(run, attempt, report, actions);
    }
    return true;
}

static void set_owner_only(fps_run *run, uint64_t unit, bool owner_only)
{
    run->owner_only_count += (size_t)owner_only - run->owner_only[unit];
    run->owner_only[unit] = owner_only;
}

static void count_attempt(fps_run *run, struct worker *worker)
{
    worker->counted++;
    size_t rank = (size_t)(worker - run->workers.at);
    if (run->close->carries_over)
        fps_clocks_set(&run->clocks, rank,
                       (struct fps_clock){fps_clocks_steps(&run->clocks, rank) + 1, true});
    fps_provenance_add_version(&run->progress.provenance, worker->platform.version);
    fps_provenance_add_blas(&run->progress.provenance, worker->blas);
}

void fps_run_finish_commit(fps_run *run)
{
    for (size_t t = 0; t < run->plan->tables.count; t++)
        run->versions[t] += run->round.step.tables[t].combine != FPS_UNTOUCHED;
    FPS_EACH (attempt, run->round.attempts) {
        if (attempt->state != FPS_ATTEMPT_ACCEPTED)
            continue;
        count_attempt(run, &run->workers.at[attempt->rank]);
        if (run->states == NULL)
            continue;
        FPS_EACH (unit, attempt->task.units) {
            run->states[*unit] = attempt->task.attempt;
            set_owner_only(run, *unit, true);
        }
        FPS_EACH (unit, attempt->task.exports)
            set_owner_only(run, *unit, false);
    }
}
