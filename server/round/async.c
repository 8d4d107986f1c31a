/* Bounded staleness (SSP), and asynchronous training. No worker waits for a round: attempts carry
 * over, a commit takes those that have arrived, and an idle worker starts on the rows as they are.
 *
 * Under a bound, a worker takes step c + 1 only once every worker's first c − staleness steps are
 * committed, and each step counts for its share of all the data. Async has no bound. It commits
 * every `buffer` arrivals, and weights each by (1 + τ)^−½ for the τ commits that it missed. */
#include "server/round/run_private.h"

#include <math.h>

static bool is_bounded(const fps_run *run)
{
    return run->job->sync.mode == FPS_SYNC_STALE;
}

static bool has_work(const fps_run *run, fps_worker_rank rank)
{
    const struct worker *worker = &run->workers.at[rank];
    if (fps_plan_is_federated(run->plan))
        return worker->present && !worker->draining && worker->site != FPS_NO_UNIT;
    return worker->present && fps_scheduler_owned(run->scheduler, rank) > 0;
}

/* The others wait for a worker while it has work, or an attempt. */
static void update_clocks(fps_run *run)
{
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++)
        if (!has_work(run, rank) && fps_round_open_attempt(&run->round, rank) == NULL)
            fps_clocks_set_active(&run->clocks, rank, false);
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++)
        if (has_work(run, rank))
            fps_clocks_set_active(&run->clocks, rank, true);
}

/* Adds a unit for each of the worker's threads, cycling through the units that it owns. */
static void add_own_units(fps_run *run, struct fps_attempt *attempt)
{
    fps_worker_rank rank = attempt->rank;
    size_t count =
        MIN(fps_scheduler_threads(run->scheduler, rank), fps_scheduler_owned(run->scheduler, rank));
    for (uint64_t *unit = &run->workers.at[rank].next_unit; attempt->task.units.count < count;
         *unit = (*unit + 1) % run->plan->units.count)
        if (fps_scheduler_owner(run->scheduler, *unit) == rank)
            fps_run_add_unit(run, attempt, *unit);
}

/* Chooses sites until `select.count` are at work. */
static bool *choose_sites(fps_run *run)
{
    size_t vacancies = run->job->select.count > 0 ? run->job->select.count : SIZE_MAX;
    FPS_EACH (attempt, run->round.attempts)
        vacancies -= attempt->state == FPS_ATTEMPT_OPEN && vacancies > 0;
    bool *chosen = g_new0(bool, FPS_MAX_SITES);
    fps_run_choose_sites(run, vacancies, chosen);
    return chosen;
}

/* A buffer larger than the workers would only hold more gradients of the same model. */
static bool is_full(const fps_run *run)
{
    uint64_t workers = 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++)
        workers += has_work(run, rank);
    return run->round.arrivals >= MAX(MIN(run->job->sync.buffer, workers), 1);
}

/* Workers whose arrival fills the buffer wait for its commit, and so see their own work. */
static void dispatch(fps_run *run, struct fps_actions *actions)
{
    if (is_full(run))
        return;
    update_clocks(run);
    g_autofree bool *chosen = fps_plan_is_federated(run->plan) ? choose_sites(run) : NULL;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        const struct worker *worker = &run->workers.at[rank];
        if (!has_work(run, rank) || fps_round_open_attempt(&run->round, rank) != NULL ||
            (is_bounded(run) && !fps_clocks_allow(&run->clocks, rank, run->job->sync.staleness)) ||
            (chosen != NULL && !chosen[worker->site]))
            continue;
        struct fps_attempt *attempt = fps_run_new_attempt(run, rank);
        if (chosen != NULL)
            fps_run_add_unit(run, attempt, worker->site);
        else
            add_own_units(run, attempt);
        actions->new_tasks = true;
    }
}

static bool has_enough(fps_run *run, struct fps_actions *actions)
{
    dispatch(run, actions);
    return is_full(run);
}

/* An arrival's fraction of one step by all the workers that run at once. */
static double share_of(const fps_run *run, const struct fps_attempt *attempt)
{
    double workers = 0;
    FPS_EACH (clock, run->clocks.members)
        workers += clock->is_active;
    double records = (double)run->workers.at[attempt->rank].site_report.records;
    double share = records > 0 ? records / fmax((double)fps_run_site_records(run), records)
                               : 1 / fmax(workers, 1);
    return run->job->select.count > 0 ? share * fmax(workers / (double)run->job->select.count, 1)
                                      : share;
}

/* The optimizer is given the mean of the arrivals. Its rate is cut to their share, so that the
 * model moves as far for each record as it would under a barrier. An arrival usually misses
 * 1 / share − 1 commits, and the weights are scaled so that one of that age counts in full. */
static void set_weights(fps_run *run)
{
    struct fps_round *round = &run->round;
    double share = 0;
    FPS_EACH (attempt, round->attempts) {
        if (attempt->state != FPS_ATTEMPT_ACCEPTED)
            continue;
        if (!is_bounded(run))
            attempt->weight = 1 / sqrt(1 + (double)(round->number - attempt->task.round));
        share += share_of(run, attempt);
    }
    round->rate_factor = fmin(share, 1);
    if (!is_bounded(run))
        round->scale /= sqrt(round->rate_factor);
}

const struct fps_close_policy fps_close_async = {dispatch, has_enough, set_weights,
                                                 .carries_over = true};
