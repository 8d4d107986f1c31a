#include "server/round/round.h"

#include <math.h>
#include <string.h>

void fps_round_init(struct fps_round *round, const struct fps_plan *plan, size_t totals_per_unit,
                    size_t servers)
{
    *round = (struct fps_round){
        .plan = plan,
        .servers = servers,
        .due = g_new0(bool, plan->units.count),
        .totals_per_unit = totals_per_unit,
        .totals = g_new0(double, plan->units.count *totals_per_unit + 1),
    };
}

static void forget_attempts(struct fps_round *round)
{
    FPS_EACH (attempt, round->attempts) {
        fps_wire_clear(&fps_task_schema, &attempt->task);
        fps_list_clear(attempt->pushes);
    }
    fps_list_clear(round->attempts);
    fps_list_clear(round->first_open);
}

void fps_round_clear(struct fps_round *round)
{
    forget_attempts(round);
    g_free(round->due);
    g_free(round->totals);
}

void fps_round_open(struct fps_round *round, uint64_t number, const struct fps_step *step,
                    int64_t now_us)
{
    forget_attempts(round);
    round->number = number;
    round->step = *step;
    round->opened_us = now_us;
    round->units = round->accepted = 0;
    for (size_t u = 0; u < round->plan->units.count; u++) {
        round->due[u] = round->plan->units.at[u].group == step->group;
        round->units += round->due[u];
    }
    memset(round->totals, 0,
           round->plan->units.count * round->totals_per_unit * sizeof *round->totals);
}

struct fps_attempt *fps_round_add_attempt(struct fps_round *round, uint64_t id, fps_seat seat)
{
    struct fps_attempt *attempt = fps_list_add(round->attempts);
    attempt->task = (struct fps_task){.attempt = id, .round = round->number, .step = round->step};
    attempt->seat = seat;
    return attempt;
}

void fps_round_add_unit(struct fps_round *round, struct fps_attempt *attempt, uint64_t unit)
{
    *fps_list_add(attempt->task.units) = unit;
    round->due[unit] = false;
}

struct fps_attempt *fps_round_open_attempt(struct fps_round *round, fps_seat seat)
{
    while (round->first_open.count <= seat)
        (void)fps_list_add(round->first_open);
    for (size_t *a = &round->first_open.at[seat]; *a < round->attempts.count; ++*a)
        if (round->attempts.at[*a].seat == seat && round->attempts.at[*a].state == FPS_ATTEMPT_OPEN)
            return &round->attempts.at[*a];
    return NULL;
}

void fps_round_accept(struct fps_round *round, struct fps_attempt *attempt,
                      const struct fps_report *report)
{
    struct fps_task *task = &attempt->task;
    while (task->units.count > report->cpu_seconds.count)
        round->due[task->units.at[--task->units.count]] = true;
    task->states.count = MIN(task->states.count, task->units.count);
    while (task->exports.count > 0 && round->due[task->exports.at[task->exports.count - 1]])
        task->exports.count--;
    attempt->state = FPS_ATTEMPT_ACCEPTED;
    fps_list_copy(attempt->pushes, report->pushes);
    attempt->times.pull_seconds = report->pull_seconds;
    attempt->times.compute_seconds = report->compute_seconds;
    attempt->times.push_seconds = report->push_seconds;
    FPS_EACH (seconds, report->cpu_seconds)
        attempt->times.cpu_seconds += *seconds;
    round->accepted += attempt->task.units.count;
    const double *total = report->totals.at;
    FPS_EACH (unit, attempt->task.units)
        for (size_t i = 0; i < round->totals_per_unit; i++)
            round->totals[*unit * round->totals_per_unit + i] = *total++;
}

void fps_round_drop_seat(struct fps_round *round, fps_seat seat)
{
    for (struct fps_attempt *attempt; (attempt = fps_round_open_attempt(round, seat)) != NULL;) {
        attempt->state = FPS_ATTEMPT_DROPPED;
        FPS_EACH (unit, attempt->task.units)
            round->due[*unit] = true;
    }
}

void fps_round_sum_totals(const struct fps_round *round, double totals[FPS_MOST_TOTALS])
{
    memset(totals, 0, FPS_MOST_TOTALS * sizeof *totals);
    for (size_t u = 0; u < round->plan->units.count; u++)
        for (size_t i = 0; i < round->totals_per_unit; i++)
            totals[i] += round->totals[u * round->totals_per_unit + i];
}

struct fps_commit fps_round_commit(const struct fps_round *round, size_t server)
{
    struct fps_commit commit = {.round = round->number, .step = round->step};
    FPS_EACH (attempt, round->attempts)
        if (attempt->state == FPS_ATTEMPT_ACCEPTED)
            *fps_list_add(commit.accepted) =
                (struct fps_accepted){attempt->task.attempt, attempt->pushes.at[server]};
    return commit;
}

static bool is_duration(double seconds)
{
    return isfinite(seconds) && seconds >= 0;
}

bool fps_report_fits(const struct fps_round *round, const struct fps_report *report,
                     const struct fps_task *task)
{
    FPS_EACH (seconds, report->cpu_seconds)
        if (!is_duration(*seconds))
            return false;
    size_t ran = report->cpu_seconds.count;
    return (ran == task->units.count || (ran > 0 && ran < task->units.count && !task->probe)) &&
           report->totals.count == ran * round->totals_per_unit &&
           report->pushes.count == round->servers && report->passes > 0 &&
           is_duration(report->load_seconds) && is_duration(report->fetch_cpu_seconds) &&
           is_duration(report->pull_seconds) && is_duration(report->compute_seconds) &&
           is_duration(report->push_seconds);
}
