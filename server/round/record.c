/* The record of a finished round, with each worker's measured and predicted times, for users. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>

static void add_to_record(fps_run *run, const struct fps_attempt *attempt)
{
    struct worker *worker = &run->workers.at[attempt->rank];
    struct fps_attempt_record *record = &worker->last;
    record->work_fraction = attempt->task.work_fraction;
    record->weight = attempt->weight;
    record->staleness = MAX(record->staleness, run->round.number - attempt->task.round);
    record->step = run->close->carries_over && run->job->sync.mode == FPS_SYNC_STALE
                       ? fps_clocks_steps(&run->clocks, attempt->rank)
                       : 0;
    record->backed_up += attempt->is_backup ? attempt->task.units.count : 0;
    struct fps_attempt_times *sum = &record->times;
    record->units += attempt->task.units.count;
    sum->measured_seconds += attempt->times.measured_seconds;
    sum->pull_seconds += attempt->times.pull_seconds;
    sum->compute_seconds += attempt->times.compute_seconds;
    sum->push_seconds += attempt->times.push_seconds;
    sum->cpu_seconds += attempt->times.cpu_seconds;
}

/* Predicts each worker's time for the units that it ran, from the model before the round. */
static void add_predictions(fps_run *run)
{
    const fps_capacity *model = fps_scheduler_model(run->scheduler, run->round.step.kind);
    g_autofree double *costs = g_new0(double, run->workers.count + 1);
    FPS_EACH (attempt, run->round.attempts)
        FPS_EACH (unit, attempt->task.units)
            if (model != NULL && attempt->state == FPS_ATTEMPT_ACCEPTED)
                costs[attempt->rank] += fps_capacity_cost(model, *unit);
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        struct fps_attempt_record *record = &run->workers.at[rank].last;
        record->times.predicted_seconds =
            model == NULL ? NAN
                          : fps_speed_model_seconds(fps_capacity_speed(model, rank),
                                                    fps_scheduler_threads(run->scheduler, rank),
                                                    costs[rank], record->units);
    }
}

static void split_time_by_stage(fps_run *run, double seconds)
{
    for (size_t stage = 0; run->round_cpu_seconds > 0 && stage < FPS_MAX_STAGES; stage++)
        run->progress.stage_seconds[stage] +=
            seconds * fmin(run->stage_cpu_seconds[stage] / run->round_cpu_seconds, 1);
    memset(run->stage_cpu_seconds, 0, sizeof run->stage_cpu_seconds);
    run->round_cpu_seconds = 0;
}

void fps_run_record_round(fps_run *run, int64_t now_us, struct fps_actions *actions)
{
    struct fps_round_record *record = &actions->record;
    actions->has_record = true;
    record->round = run->round.number;
    record->kind = run->round.step.kind;
    record->seconds = fps_seconds(now_us - run->round.opened_us);
    memcpy(record->metrics, run->progress.driver.metrics, sizeof record->metrics);
    split_time_by_stage(run, record->seconds);
    if (run->round.serverside)
        return;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++)
        run->workers.at[rank].last =
            (struct fps_attempt_record){.worker = fps_scheduler_name(run->scheduler, rank)};
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state == FPS_ATTEMPT_ACCEPTED)
            add_to_record(run, attempt);
    add_predictions(run);
    FPS_EACH (worker, run->workers)
        if (worker->last.units > 0)
            *fps_list_add(record->attempts) = worker->last;
}
