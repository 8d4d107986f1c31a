/* The deadline policy: once a quorum of workers has answered, the rest have until a deadline.
 *
 * Always leaving out the same data biases the model, so each arrival is weighted by the inverse of
 * the rate at which its units have been on time.
 *
 * An adaptive deadline is a multiple of the time that the quorum takes. A site that is merely slow
 * would never meet that, which no weight can correct. So a site that has missed several deadlines
 * in a row is waited for, as long as it is seen to be at work. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>

#define SLACK 1.5
#define MIN_GRACE_SECONDS 2e-3 /* after the quorum; less would drop workers for a wake-up */
#define QUORUM_MEMORY 0.8
#define MAX_WEIGHT 10.0

enum {
    MAX_MISSED_IN_A_ROW = 8,
    RATE_WINDOW = 50, /* deadlines over which a rate of misses is taken */
};

static bool has_quorum(const fps_run *run)
{
    double arrived = (double)run->round.arrivals, asked = arrived, quorum = run->job->sync.quorum;
    FPS_EACH (attempt, run->round.attempts)
        asked += attempt->state == FPS_ATTEMPT_OPEN && !attempt->is_backup;
    return arrived > 0 && (quorum < 1 ? arrived / asked >= quorum : arrived >= fmin(quorum, asked));
}

static double adaptive_seconds(const fps_run *run)
{
    double quorum_seconds = fps_seconds(run->quorum_us - run->round.opened_us);
    double usual_seconds = run->quorum_seconds > 0 ? run->quorum_seconds : quorum_seconds;
    double seconds = fmax(SLACK * usual_seconds, quorum_seconds + MIN_GRACE_SECONDS);
    FPS_EACH (attempt, run->round.attempts) {
        const struct unit_history *history = &run->unit_history[attempt->task.units.at[0]];
        if (attempt->state == FPS_ATTEMPT_OPEN && attempt->handed_out &&
            history->missed_in_a_row >= MAX_MISSED_IN_A_ROW)
            seconds = fmax(seconds, SLACK * fps_unit_history_seconds(history));
    }
    return seconds;
}

static bool has_enough(fps_run *run, struct fps_actions *actions)
{
    if (!has_quorum(run))
        return false;
    if (run->quorum_us == 0)
        run->quorum_us = run->now_us;
    double fixed_seconds = run->job->sync.deadline_seconds;
    int64_t deadline_us =
        run->round.opened_us +
        (int64_t)(1e6 * (fixed_seconds > 0 ? fixed_seconds : adaptive_seconds(run)));
    if (run->round.accepted == run->round.units || run->now_us >= deadline_us)
        return true;
    fps_run_wake_at(run, deadline_us, actions);
    return false;
}

static void record_deadline(struct unit_history *history, bool missed)
{
    history->deadlines++;
    history->miss_rate +=
        (missed - history->miss_rate) / (double)MIN(history->deadlines, RATE_WINDOW);
    history->missed_in_a_row = missed ? history->missed_in_a_row + 1 : 0;
}

static double weight_of(const fps_run *run, const struct fps_task *task)
{
    double miss_rate = 0;
    FPS_EACH (unit, task->units)
        miss_rate += run->unit_history[*unit].miss_rate / (double)task->units.count;
    return run->job->sync.correct_bias ? 1 / fmax(1 - miss_rate, 1 / MAX_WEIGHT) : 1;
}

static void set_weights(fps_run *run)
{
    struct fps_round *round = &run->round;
    double quorum_seconds = fps_seconds(run->quorum_us - round->opened_us), mass = 0;
    /* A round in which the quorum itself stalls says little about the next. */
    run->quorum_seconds =
        run->quorum_seconds == 0
            ? quorum_seconds
            : QUORUM_MEMORY * run->quorum_seconds +
                  (1 - QUORUM_MEMORY) * fmin(quorum_seconds, 2 * run->quorum_seconds);
    for (size_t u = 0; u < run->plan->units.count; u++)
        if (round->copies[u] > 0)
            record_deadline(&run->unit_history[u], !round->covered[u]);
    FPS_EACH (attempt, round->attempts) {
        if (attempt->state == FPS_ATTEMPT_ACCEPTED) {
            attempt->weight = weight_of(run, &attempt->task);
            mass += attempt->weight * fps_round_attempt_weight(round, attempt);
        } else if (attempt->state == FPS_ATTEMPT_OPEN) {
            fps_run_record_miss(run, attempt);
        }
    }
    round->scale = mass > 0 ? 1 / mass : 0;
}

const struct fps_close_policy fps_close_deadline = {fps_run_dispatch_to_owners, has_enough,
                                                    .set_weights = set_weights};
