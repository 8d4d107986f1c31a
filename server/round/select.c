/* Client selection and sampling. A round runs every unit of its group, or in a sampled round those
 * that are drawn.
 *
 * Sites are chosen at random or, after Oort, by score: (utility + a bonus for the time since it
 * was last chosen) × min(1, T/t)², where it takes t and a typical site T. Sites that have never
 * been chosen get a share of the picks, which shrinks as the job goes on. And since no bonus would
 * make up for being very slow, a site that has been passed over for long is chosen whatever its
 * score. */
#include "server/round/run_private.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define FIRST_EXPLORATION 0.9
#define EXPLORATION_DECAY 0.98
#define MIN_EXPLORATION 0.2

enum {
    MAX_TURNS_MISSED = 6, /* where a turn comes as often as it would if all took turns */
};

static uint64_t coprime_from(uint64_t number, uint64_t other)
{
    uint64_t a = number, b = other;
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a == 1 ? number : coprime_from(number + 1, other);
}

/* An epoch goes through all units, in ranges whose order is shuffled. The units of a range are
 * neighbours, which start out on different workers. */
static void draw_units(fps_run *run)
{
    size_t units = run->plan->units.count;
    size_t count =
        fps_draw_count(run->job, units, (enum fps_optimizer_kind)run->round.step.optimizer.kind);
    g_assert(count > 0);
    uint64_t ranges = (units + count - 1) / count;
    uint64_t round = run->round.number + run->round.step.skipped_rounds;
    struct fps_random random = fps_random_stream(run->job->seed, round / ranges, FPS_NO_UNIT);
    uint64_t stride = coprime_from(1 + fps_random_below(&random, ranges), ranges);
    uint64_t first = fps_random_below(&random, units) + round * stride % ranges * count;
    for (size_t i = count; i < units; i++)
        fps_round_need(&run->round, (first + i) % units, false);
}

struct candidate {
    uint64_t site;
    double score;
};

struct eligible {
    struct candidate candidates[FPS_MAX_SITES];
    size_t count;
};

static int by_score(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->score != second->score)
        return first->score > second->score ? -1 : 1;
    return first->site < second->site ? -1 : 1;
}

/* Chooses up to `count` of the best candidates with a score above zero, and returns how many. */
static size_t choose_best(struct eligible *eligible, size_t count, bool *chosen)
{
    size_t taken = 0;
    qsort(eligible->candidates, eligible->count, sizeof *eligible->candidates, by_score);
    for (size_t i = 0; i < eligible->count && taken < count && eligible->candidates[i].score > 0;
         i++) {
        taken += !chosen[eligible->candidates[i].site];
        chosen[eligible->candidates[i].site] = true;
    }
    return taken;
}

static void score_at_random(const fps_run *run, struct eligible *eligible, bool only_new)
{
    for (struct candidate *one = eligible->candidates; one < eligible->candidates + eligible->count;
         one++) {
        struct fps_random random = fps_random_stream(~run->job->seed, run->round.number, one->site);
        one->score =
            only_new && run->unit_history[one->site].drawn != 0 ? 0 : 1 - fps_random_real(&random);
    }
}

/* How long a site has been passed over, as a fraction of the most that is allowed. */
static double starvation(const fps_run *run, uint64_t site)
{
    double turn = ceil((double)g_hash_table_size(run->ranks) / (double)run->job->select.count);
    /* Async commits more often than it replaces all `select.count` sites. */
    turn *= run->close->carries_over
                ? ceil((double)run->job->select.count / (double)run->job->sync.buffer)
                : 1;
    return (double)(run->round.number + 1 - run->unit_history[site].drawn) /
           (MAX_TURNS_MISSED * turn);
}

/* A round that must wait for a slow site anyway costs no more with others as slow. */
static void score_by_utility(const fps_run *run, struct eligible *eligible, const bool *chosen)
{
    double best = 0, seconds = fps_run_typical_seconds(run);
    for (size_t i = 0; i < eligible->count; i++) {
        const struct unit_history *history = &run->unit_history[eligible->candidates[i].site];
        best = fmax(best, history->utility);
        if (chosen[eligible->candidates[i].site] && !run->close->carries_over)
            seconds = fmax(seconds, fps_unit_history_seconds(history));
    }
    for (struct candidate *one = eligible->candidates; one < eligible->candidates + eligible->count;
         one++) {
        const struct unit_history *history = &run->unit_history[one->site];
        double speed = fps_unit_history_seconds(history) > seconds
                           ? seconds / fps_unit_history_seconds(history)
                           : 1;
        double utility = best > 0 ? history->utility / best : 0;
        one->score = fmax((utility + sqrt(starvation(run, one->site))) * speed * speed, DBL_MIN);
    }
}

static void choose_by_utility(const fps_run *run, struct eligible *eligible, size_t count,
                              bool *chosen)
{
    for (struct candidate *one = eligible->candidates; one < eligible->candidates + eligible->count;
         one++)
        one->score = starvation(run, one->site) >= 1 ? starvation(run, one->site) : 0;
    count -= choose_best(eligible, count, chosen);
    double exploration = fmax(FIRST_EXPLORATION * pow(EXPLORATION_DECAY, (double)run->round.number),
                              MIN_EXPLORATION);
    score_at_random(run, eligible, true);
    count -= choose_best(eligible, (size_t)ceil(exploration * (double)count), chosen);
    score_by_utility(run, eligible, chosen);
    choose_best(eligible, count, chosen);
}

/* False if the replay log says nothing of this round, or only names sites that are not there. */
static bool choose_from_replay_log(fps_run *run, const struct eligible *eligible, bool *chosen)
{
    bool any = false;
    for (; run->replay_log != NULL && run->replay_at < run->replay_log->entries.count;
         run->replay_at++) {
        const struct fps_replay_entry *entry = &run->replay_log->entries.at[run->replay_at];
        if (entry->round > run->round.number)
            break;
        for (size_t i = 0; entry->round == run->round.number && i < eligible->count; i++) {
            struct unit_history *history = &run->unit_history[eligible->candidates[i].site];
            if (strcmp(history->site, entry->site) == 0) {
                any = chosen[eligible->candidates[i].site] = true;
                history->work_fraction = entry->work_fraction;
            }
        }
    }
    return any;
}

void fps_run_choose_sites(fps_run *run, size_t count, bool *chosen)
{
    g_autofree struct eligible *eligible = g_new(struct eligible, 1);
    eligible->count = 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        const struct worker *worker = &run->workers.at[rank];
        if (worker->present && !worker->draining && worker->site != FPS_NO_UNIT &&
            fps_round_open_attempt(&run->round, rank) == NULL)
            eligible->candidates[eligible->count++].site = worker->site;
    }
    if (choose_from_replay_log(run, eligible, chosen))
        return;
    double typical_seconds =
        run->round.step.min_work_fraction > 0 ? fps_run_typical_seconds(run) : 0;
    for (size_t i = 0; i < eligible->count; i++) {
        struct unit_history *history = &run->unit_history[eligible->candidates[i].site];
        history->work_fraction = fps_run_work_fraction(run, history, typical_seconds);
    }
    score_at_random(run, eligible, false);
    if (run->job->select.policy == FPS_SELECT_UTILITY && run->round.step.sampled)
        choose_by_utility(run, eligible, count, chosen);
    else
        choose_best(eligible, count, chosen);
}

void fps_run_sample_units(fps_run *run)
{
    struct fps_round *round = &run->round;
    const struct fps_select *select = &run->job->select;
    if (run->close->carries_over || round->serverside)
        return;
    if (round->step.single_unit) {
        for (size_t u = 1; u < run->plan->units.count; u++)
            fps_round_need(round, u, false);
    } else if (fps_plan_is_federated(run->plan) && round->step.group == 0) {
        bool chosen[FPS_MAX_SITES] = {0};
        fps_run_choose_sites(
            run, round->step.sampled && select->count > 0 ? select->count : SIZE_MAX, chosen);
        for (size_t u = 0; u < FPS_MAX_SITES; u++)
            fps_round_need(round, u, chosen[u]);
    } else if (round->step.sampled && select->policy != FPS_SELECT_ALL) {
        draw_units(run);
    }
}
