/* Rounds with Byzantine or faulty sites: how many sites a round needs, how many faults it
 * tolerates, and clamping of the totals that sites report. */
#include "server/round/run_private.h"

enum {
    MAX_FAULT_CHARS = 300
};

static size_t sites_needed(const fps_run *run)
{
    const struct fps_aggregate *aggregate = &run->job->aggregate;
    return fps_aggregate_is_robust(aggregate) && run->round.step.sampled
               ? fps_aggregate_min_sites(aggregate)
               : 0;
}

bool fps_run_lacks_updates(const fps_run *run)
{
    return run->round.arrivals < sites_needed(run);
}

bool fps_run_lacks_sites(const fps_run *run)
{
    return run->progress.phase == FPS_RUN_RUNNING && run->round.units < sites_needed(run);
}

void fps_run_add_reserve_sites(fps_run *run, struct fps_actions *actions)
{
    struct fps_round *round = &run->round;
    size_t before = round->units;
    FPS_EACH (worker, run->workers)
        if (fps_run_lacks_sites(run) && worker->present && !worker->draining &&
            worker->site != FPS_NO_UNIT && round->copies[worker->site] == 0)
            fps_round_need(round, worker->site, true);
    if (round->units > before)
        run->close->dispatch(run, actions);
}

/* Faults in one round say nothing of the next, so they are counted for each round. */
bool fps_run_tolerate_fault(fps_run *run, struct fps_attempt *attempt, const char *fault,
                            struct fps_actions *actions)
{
    struct fps_round *round = &run->round;
    struct worker *worker = &run->workers.at[attempt->rank];
    if (round->faults++ >= run->job->aggregate.faulty.value)
        return false;
    worker->faults++;
    g_free(worker->fault);
    worker->fault = g_utf8_substring(fault, 0, MIN(g_utf8_strlen(fault, -1), MAX_FAULT_CHARS));
    run->progress.timing_matters = true;
    if (attempt->task.probe || attempt->task.units.at[0] != worker->site) {
        fps_run_lose_worker(run, attempt->rank, actions); /* others can run the submitter's test */
        return true;
    }
    /* Accepted as an empty update, which the robust rule counts as faulty. */
    double nothing[FPS_MAX_TOTALS] = {0};
    fps_round_hold(round, attempt,
                   &(struct fps_report){.cpu_seconds = {nothing, 1},
                                        .totals = {nothing, round->totals_per_unit}});
    fps_round_accept(round, attempt);
    return true;
}

void fps_run_clamp_totals(fps_run *run)
{
    struct fps_round *round = &run->round;
    double claims[FPS_MAX_SITES];
    for (size_t i = 0; i < round->totals_per_unit; i++) {
        size_t count = 0;
        for (size_t u = 0; u < FPS_MAX_SITES; u++)
            if (round->covered[u])
                claims[count++] = round->totals[u * round->totals_per_unit + i];
        fps_robust_clamp(claims, count, run->job->aggregate.faulty.value);
        for (size_t u = FPS_MAX_SITES; u-- > 0;)
            if (round->covered[u])
                round->totals[u * round->totals_per_unit + i] = claims[--count];
    }
}

void fps_run_make_commit_robust(const fps_run *run, struct fps_commit *commit)
{
    commit->robust = run->round.step.sampled;
    commit->rule = run->job->aggregate.rule;
    commit->faulty = run->job->aggregate.faulty.value;
    if (!commit->robust)
        commit->accepted.count = 0; /* a round that only scores takes no pushes */
}
