/* Backup tasks (speculative execution) against stragglers. The units of an attempt that is late, or
 * is predicted to be, are shared among idle workers too. Whichever copy of a unit is reported first
 * counts, and the attempts that hold the others are cancelled. An update gives the same result
 * anywhere, so the model does not show who won. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>

#define LATE 1.5 /* times its expected time */
#define MIN_LATE_SECONDS 2e-3

static double records_of(const fps_run *run, const struct fps_task *task)
{
    double records = 0;
    FPS_EACH (unit, task->units)
        records += fps_unit_records(&run->plan->units.at[*unit]);
    return records;
}

/* How long a worker should take over a task. Before there is a model, the round's slowest finisher
 * stands in for it. */
static double expected_seconds(const fps_run *run, fps_worker_rank rank,
                               const struct fps_task *task)
{
    const fps_capacity *model = fps_scheduler_model(run->scheduler, task->step.kind);
    double cost = 0, seconds = 0;
    if (model != NULL) {
        FPS_EACH (unit, task->units)
            cost += fps_capacity_cost(model, *unit);
        return fps_speed_model_seconds(fps_capacity_speed(model, rank),
                                       fps_scheduler_threads(run->scheduler, rank), cost,
                                       task->units.count);
    }
    FPS_EACH (done, run->round.attempts)
        if (done->state == FPS_ATTEMPT_ACCEPTED)
            seconds = fmax(seconds, done->times.measured_seconds / records_of(run, &done->task));
    return seconds > 0 ? seconds * records_of(run, task) : INFINITY;
}

/* How long until an attempt is late. It is so at once if its worker is still stuck on an earlier
 * one, or if `backup_rank` would be done well before it. */
static double seconds_to_go(const fps_run *run, const struct fps_attempt *attempt,
                            fps_worker_rank backup_rank)
{
    double own_seconds = expected_seconds(run, attempt->rank, &attempt->task);
    double spent_seconds = fps_seconds(run->now_us - attempt->handed_out_us);
    if (!attempt->handed_out && run->workers.at[attempt->rank].away)
        return MIN_LATE_SECONDS - spent_seconds;
    if (LATE * expected_seconds(run, backup_rank, &attempt->task) + MIN_LATE_SECONDS <
        own_seconds - spent_seconds)
        return 0;
    return LATE * own_seconds + MIN_LATE_SECONDS - spent_seconds;
}

struct spare {
    FPS_LIST(fps_worker_rank) idle;
    size_t backups_left; /* how many more may start */
};

/* A backup that has a backup itself is stuck, and does not count against the limit. */
static struct spare find_spare_workers(fps_run *run)
{
    struct spare spare = {.backups_left = run->job->sync.backups};
    FPS_EACH (attempt, run->round.attempts)
        spare.backups_left -= attempt->state == FPS_ATTEMPT_OPEN && attempt->is_backup &&
                              !attempt->has_backup && spare.backups_left > 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        const struct worker *worker = &run->workers.at[rank];
        if (worker->present && !worker->draining && !worker->away &&
            worker->probe.task.attempt == 0 && fps_round_open_attempt(&run->round, rank) == NULL)
            *fps_list_add(spare.idle) = rank;
    }
    return spare;
}

/* The same workers tend to get the same units, whose input they then have. */
static void start_backups(fps_run *run, size_t late, struct spare *spare)
{
    const struct fps_attempt *original = &run->round.attempts.at[late];
    const uint64_t *units = original->task.units.at;
    size_t count = original->task.units.count;
    spare->backups_left += original->is_backup;
    size_t copies = MIN(MIN(spare->backups_left, spare->idle.count), count);
    run->round.attempts.at[late].has_backup = true;
    for (size_t c = 0; c < copies; c++) {
        struct fps_attempt *backup = fps_run_new_attempt(run, spare->idle.at[--spare->idle.count]);
        backup->is_backup = true;
        for (size_t i = c * count / copies; i < (c + 1) * count / copies; i++)
            fps_run_add_unit(run, backup, units[i]);
    }
    spare->backups_left -= copies;
    run->progress.stragglers.backups += copies;
}

void fps_run_back_up(fps_run *run, struct fps_actions *actions)
{
    struct spare spare = find_spare_workers(run);
    for (size_t a = 0; a < run->round.attempts.count && spare.idle.count > 0; a++) {
        const struct fps_attempt *attempt = &run->round.attempts.at[a];
        if (attempt->state != FPS_ATTEMPT_OPEN || attempt->has_backup ||
            (spare.backups_left == 0 && !attempt->is_backup))
            continue;
        double seconds = seconds_to_go(run, attempt, spare.idle.at[spare.idle.count - 1]);
        if (seconds <= 0) {
            start_backups(run, a, &spare);
            actions->new_tasks = true;
        } else if (isfinite(seconds)) {
            fps_run_wake_at(run, run->now_us + (int64_t)ceil(1e6 * seconds), actions);
        }
    }
    fps_list_clear(spare.idle);
}
