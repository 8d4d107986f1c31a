/* Who takes part in a round: every unit of its group, or in a sampled round those that are drawn.
 *
 * Sites are chosen at random or, after Oort, by score: (utility + a bonus for the time since it was
 * last chosen) × min(1, T/t)², where it takes t and a typical site T. Sites that have never been
 * chosen get a share of the places, which shrinks as the job goes on. And since no bonus would make
 * up for being very slow, a site that has been passed over for long is chosen whatever its score.
 */
#include "server/round/run_private.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define FIRST_EXPLORATION 0.9
#define EXPLORATION_DECAY 0.98
#define MIN_EXPLORATION 0.2

enum {
    DRAWN_UNITS = 4,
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

/* A sweep goes through all units in a shuffled order of runs. The units of a run are neighbours,
 * which start out on different workers. */
static void draw_units(fps_run *run)
{
    size_t units = run->plan->units.count;
    size_t count = MIN(run->job->select.count > 0 ? run->job->select.count : DRAWN_UNITS, units);
    uint64_t runs = (units + count - 1) / count;
    struct fps_random random =
        fps_random_stream(run->job->seed, run->round.number / runs, FPS_NO_UNIT);
    uint64_t stride = coprime_from(1 + fps_random_below(&random, runs), runs);
    uint64_t first = fps_random_below(&random, units) + run->round.number * stride % runs * count;
    for (size_t i = count; i < units; i++)
        fps_round_need(&run->round, (first + i) % units, false);
}

struct candidate {
    uint64_t site;
    double score;
};

struct ballot {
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

/* Chooses up to `count` of those whose score is above zero, and says how many that was. */
static size_t elect(struct ballot *ballot, size_t count, bool *chosen)
{
    size_t elected = 0;
    qsort(ballot->candidates, ballot->count, sizeof *ballot->candidates, by_score);
    for (size_t i = 0; i < ballot->count && elected < count && ballot->candidates[i].score > 0;
         i++) {
        elected += !chosen[ballot->candidates[i].site];
        chosen[ballot->candidates[i].site] = true;
    }
    return elected;
}

static void score_by_lot(const fps_run *run, struct ballot *ballot, bool only_new)
{
    for (struct candidate *one = ballot->candidates; one < ballot->candidates + ballot->count;
         one++) {
        struct fps_random random = fps_random_stream(~run->job->seed, run->round.number, one->site);
        one->score =
            only_new && run->unit_history[one->site].drawn != 0 ? 0 : 1 - fps_random_real(&random);
    }
}

/* How long it has been passed over, of the most that it may be. */
static double neglect(const fps_run *run, uint64_t site)
{
    double turn = ceil((double)g_hash_table_size(run->ranks) / (double)run->job->select.count);
    /* Async commits more often than all of its `count` places change hands. */
    turn *= run->close->carries_over
                ? ceil((double)run->job->select.count / (double)run->job->sync.buffer)
                : 1;
    return (double)(run->round.number + 1 - run->unit_history[site].drawn) /
           (MAX_TURNS_MISSED * turn);
}

/* A round that must wait for a slow site anyway costs no more with others as slow. */
static void score_by_utility(const fps_run *run, struct ballot *ballot, const bool *chosen)
{
    double best = 0, seconds = fps_run_typical_seconds(run);
    for (size_t i = 0; i < ballot->count; i++) {
        const struct unit_notes *notes = &run->unit_history[ballot->candidates[i].site];
        best = fmax(best, notes->utility);
        if (chosen[ballot->candidates[i].site] && !run->close->carries_over)
            seconds = fmax(seconds, fps_unit_history_seconds(notes));
    }
    for (struct candidate *one = ballot->candidates; one < ballot->candidates + ballot->count;
         one++) {
        const struct unit_notes *notes = &run->unit_history[one->site];
        double speed = fps_unit_history_seconds(notes) > seconds
                           ? seconds / fps_unit_history_seconds(notes)
                           : 1;
        double utility = best > 0 ? notes->utility / best : 0;
        one->score = fmax((utility + sqrt(neglect(run, one->site))) * speed * speed, DBL_MIN);
    }
}

static void choose_by_utility(const fps_run *run, struct ballot *ballot, size_t count, bool *chosen)
{
    for (struct candidate *one = ballot->candidates; one < ballot->candidates + ballot->count;
         one++)
        one->score = neglect(run, one->site) >= 1 ? neglect(run, one->site) : 0;
    count -= elect(ballot, count, chosen);
    double exploration = fmax(FIRST_EXPLORATION * pow(EXPLORATION_DECAY, (double)run->round.number),
                              MIN_EXPLORATION);
    score_by_lot(run, ballot, true);
    count -= elect(ballot, (size_t)ceil(exploration * (double)count), chosen);
    score_by_utility(run, ballot, chosen);
    elect(ballot, count, chosen);
}

/* False if the script says nothing of this round, or only names sites that are not there. */
static bool follow_script(fps_run *run, const struct ballot *ballot, bool *chosen)
{
    bool any = false;
    for (; run->replay_log != NULL && run->replay_at < run->replay_log->entries.count;
         run->replay_at++) {
        const struct fps_replay_entry *choice = &run->replay_log->entries.at[run->replay_at];
        if (choice->round > run->round.number)
            break;
        for (size_t i = 0; choice->round == run->round.number && i < ballot->count; i++) {
            struct unit_notes *notes = &run->unit_history[ballot->candidates[i].site];
            if (strcmp(notes->site, choice->site) == 0) {
                any = chosen[ballot->candidates[i].site] = true;
                notes->work_fraction = choice->work_fraction;
            }
        }
    }
    return any;
}

void fps_run_choose_sites(fps_run *run, size_t count, bool *chosen)
{
    g_autofree struct ballot *ballot = g_new(struct ballot, 1);
    ballot->count = 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        const struct member *member = &run->workers.at[rank];
        if (member->present && !member->draining && member->site != FPS_NO_UNIT &&
            fps_round_open_attempt(&run->round, rank) == NULL)
            ballot->candidates[ballot->count++].site = member->site;
    }
    if (follow_script(run, ballot, chosen))
        return;
    double typical_seconds =
        run->round.step.min_work_fraction > 0 ? fps_run_typical_seconds(run) : 0;
    for (size_t i = 0; i < ballot->count; i++) {
        struct unit_notes *notes = &run->unit_history[ballot->candidates[i].site];
        notes->work_fraction = fps_run_work_fraction(run, notes, typical_seconds);
    }
    score_by_lot(run, ballot, false);
    if (run->job->select.policy == FPS_SELECT_UTILITY && run->round.step.sampled)
        choose_by_utility(run, ballot, count, chosen);
    else
        elect(ballot, count, chosen);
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
