#include "server/round/round.h"

#include <math.h>
#include <string.h>

void fps_round_init(struct fps_round *round, const struct fps_plan *plan, size_t totals_per_unit)
{
    *round = (struct fps_round){
        .plan = plan,
        .due = g_new0(bool, plan->units.count),
        .copies = g_new0(uint16_t, plan->units.count),
        .covered = g_new0(bool, plan->units.count),
        .totals_per_unit = totals_per_unit,
        .totals = g_new0(double, plan->units.count *totals_per_unit + 1),
    };
}

static void forget_attempts(struct fps_round *round, bool all)
{
    size_t kept = 0;
    FPS_EACH (attempt, round->attempts) {
        if (!all && attempt->task.carries_over && attempt->state <= FPS_ATTEMPT_HELD) {
            round->attempts.at[kept++] = *attempt;
            continue;
        }
        fps_wire_clear(&fps_task_schema, &attempt->task);
        fps_list_clear(attempt->totals);
    }
    round->attempts.count = kept;
    fps_list_clear(round->first_open_attempt);
}

void fps_round_clear(struct fps_round *round)
{
    forget_attempts(round, true);
    fps_list_clear(round->attempts);
    g_free(round->due);
    g_free(round->copies);
    g_free(round->covered);
    g_free(round->totals);
}

void fps_round_open(struct fps_round *round, uint64_t number, const struct fps_step *step,
                    int64_t now_us)
{
    size_t units = round->plan->units.count;
    forget_attempts(round, false);
    round->number = number;
    round->step = *step;
    round->opened_us = now_us;
    round->units = round->accepted = round->arrivals = round->faults = 0;
    round->scale = 0;
    round->has_reservations = false;
    round->rate_factor = 1;
    for (size_t u = 0; u < units; u++) {
        round->due[u] = round->plan->units.at[u].group == step->group;
        round->units += round->due[u];
    }
    round->serverside = round->units == 0;
    memset(round->copies, 0, units * sizeof *round->copies);
    memset(round->covered, 0, units * sizeof *round->covered);
    memset(round->totals, 0, units * round->totals_per_unit * sizeof *round->totals);
    FPS_EACH (attempt, round->attempts)
        if (attempt->state == FPS_ATTEMPT_HELD)
            fps_round_accept(round, attempt);
}

void fps_round_need(struct fps_round *round, uint64_t unit, bool needed)
{
    round->units += (size_t)needed - round->due[unit];
    round->due[unit] = needed;
}

struct fps_attempt *fps_round_add_attempt(struct fps_round *round, uint64_t id,
                                          fps_worker_rank rank)
{
    struct fps_attempt *attempt = fps_list_add(round->attempts);
    attempt->task = (struct fps_task){.attempt = id, .round = round->number, .step = round->step};
    attempt->rank = rank;
    return attempt;
}

void fps_round_add_unit(struct fps_round *round, struct fps_attempt *attempt, uint64_t unit)
{
    *fps_list_add(attempt->task.units) = unit;
    round->due[unit] = false;
    round->copies[unit] += !attempt->task.carries_over;
}

struct fps_attempt *fps_round_open_attempt(struct fps_round *round, fps_worker_rank rank)
{
    while (round->first_open_attempt.count <= rank)
        (void)fps_list_add(round->first_open_attempt);
    for (size_t *a = &round->first_open_attempt.at[rank]; *a < round->attempts.count; ++*a)
        if (round->attempts.at[*a].rank == rank && round->attempts.at[*a].state == FPS_ATTEMPT_OPEN)
            return &round->attempts.at[*a];
    return NULL;
}

static void release(struct fps_round *round, const struct fps_task *task, uint64_t unit)
{
    if (!task->carries_over)
        round->due[unit] = --round->copies[unit] == 0;
}

void fps_round_hold(struct fps_round *round, struct fps_attempt *attempt,
                    const struct fps_report *report)
{
    struct fps_task *task = &attempt->task;
    while (task->units.count > report->cpu_seconds.count) {
        uint64_t unit = task->units.at[--task->units.count];
        release(round, task, unit);
        if (task->exports.count > 0 && task->exports.at[task->exports.count - 1] == unit)
            task->exports.count--;
    }
    task->states.count = MIN(task->states.count, task->units.count);
    attempt->state = FPS_ATTEMPT_HELD;
    fps_list_copy(attempt->totals, report->totals);
    attempt->times.pull_seconds = report->pull_seconds;
    attempt->times.compute_seconds = report->compute_seconds;
    attempt->times.push_seconds = report->push_seconds;
    FPS_EACH (seconds, report->cpu_seconds)
        attempt->times.cpu_seconds += *seconds;
}

/* Under a code a unit comes in several copies, which are all the same. One that comes twice from
 * attempts that carry over has been run twice. */
void fps_round_accept(struct fps_round *round, struct fps_attempt *attempt)
{
    size_t per_unit = round->totals_per_unit;
    attempt->state = FPS_ATTEMPT_ACCEPTED;
    round->arrivals++;
    for (size_t u = 0; u < attempt->task.units.count; u++) {
        uint64_t unit = attempt->task.units.at[u];
        for (size_t i = 0; i < per_unit && (!round->covered[unit] || attempt->task.carries_over);
             i++)
            round->totals[unit * per_unit + i] += attempt->totals.at[u * per_unit + i];
        round->accepted += !round->covered[unit];
        round->covered[unit] = true;
    }
}

void fps_round_drop(struct fps_round *round, struct fps_attempt *attempt)
{
    attempt->state = FPS_ATTEMPT_DROPPED;
    FPS_EACH (unit, attempt->task.units)
        release(round, &attempt->task, *unit);
}

double fps_round_attempt_weight(const struct fps_round *round, const struct fps_attempt *attempt)
{
    double mass = 0;
    for (size_t u = 0; u < attempt->task.units.count; u++)
        mass += attempt->totals.at[u * round->totals_per_unit + FPS_TOTAL_WEIGHT];
    return mass;
}

void fps_round_sum_totals(const struct fps_round *round, double totals[FPS_MAX_TOTALS])
{
    memset(totals, 0, FPS_MAX_TOTALS * sizeof *totals);
    for (size_t u = 0; u < round->plan->units.count; u++)
        for (size_t i = 0; i < round->totals_per_unit; i++)
            totals[i] += round->totals[u * round->totals_per_unit + i];
}

struct fps_commit fps_round_commit(const struct fps_round *round)
{
    struct fps_commit commit = {.round = round->number, .step = round->step, .scale = round->scale};
    commit.step.optimizer.rate *= round->rate_factor;
    commit.step.optimizer.rate_drop *= round->rate_factor;
    FPS_EACH (attempt, round->attempts) {
        if (attempt->state == FPS_ATTEMPT_ACCEPTED)
            *fps_list_add(commit.accepted) = (struct fps_accepted){
                attempt->task.attempt, 0, attempt->weight,
                round->step.sampled ? fps_round_attempt_weight(round, attempt) : 0};
        else if (attempt->state == FPS_ATTEMPT_OPEN)
            *fps_list_add(commit.kept) = attempt->task.attempt;
    }
    return commit;
}

static bool is_non_negative(double number)
{
    return isfinite(number) && number >= 0;
}

bool fps_report_fits(const struct fps_round *round, const struct fps_report *report,
                     const struct fps_task *task)
{
    FPS_EACH (seconds, report->cpu_seconds)
        if (!is_non_negative(*seconds))
            return false;
    for (size_t i = 0; task->step.sampled && i < report->totals.count; i++)
        if (!is_non_negative(report->totals.at[i]))
            return false;
    size_t ran = report->cpu_seconds.count;
    return (ran == task->units.count || (ran > 0 && ran < task->units.count && !task->probe)) &&
           report->totals.count == ran * round->totals_per_unit &&
           is_non_negative(report->waited_seconds) && report->passes > 0 &&
           is_non_negative(report->load_seconds) && is_non_negative(report->fetch_cpu_seconds) &&
           is_non_negative(report->pull_seconds) && is_non_negative(report->compute_seconds) &&
           is_non_negative(report->push_seconds);
}
