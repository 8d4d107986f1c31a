/* The budget for pushes that are staged on the servers, so that their memory does not grow with the
 * workers. An attempt with large sums waits for its turn to push. Once it is accepted, the servers
 * fold it into the round's sum, which makes room for the next.
 *
 * Only a barrier knows before its close that an attempt counts, and in full. A worker that is slow
 * to push, or has stalled, holds no other up. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#define BUDGET_BYTES (UINT64_C(16) << 20) /* on each server */
#define SLOW_BYTES_PER_SECOND 50e6
#define GRACE_SECONDS 1.0

enum {
    MIN_PUSHERS = 3 /* for each server, whatever their size, so that its link stays busy */
};

uint64_t fps_run_free_push_bytes(const fps_run *run)
{
    size_t pushers = run->round.attempts.count;
    bool folds = run->close == &fps_close_barrier && !fps_plan_is_federated(run->plan);
    return folds && pushers > MIN_PUSHERS ? BUDGET_BYTES / pushers : 0;
}

static double allowed_seconds(const struct fps_attempt *attempt)
{
    return GRACE_SECONDS + (double)attempt->push_bytes / SLOW_BYTES_PER_SECOND;
}

void fps_run_want_push(fps_run *run, fps_worker_rank rank, const struct fps_event *event)
{
    struct fps_attempt *attempt = fps_round_open_attempt(&run->round, rank);
    if (attempt == NULL || attempt->task.attempt != event->reservation->attempt ||
        attempt->task.free_push_bytes == 0 || attempt->push != FPS_PUSH_FREE)
        return;
    attempt->push = FPS_PUSH_WAITING;
    attempt->push_bytes = MIN(event->reservation->bytes, UINT64_C(1) << 48);
    run->servers = event->servers;
    run->round.has_reservations = true;
}

bool fps_run_may_push(fps_run *run, uint64_t worker, uint64_t attempt)
{
    fps_worker_rank rank = fps_run_rank(run, worker);
    const struct fps_attempt *open =
        rank != FPS_NO_RANK ? fps_round_open_attempt(&run->round, rank) : NULL;
    return open == NULL || open->task.attempt != attempt || open->push != FPS_PUSH_WAITING;
}

void fps_run_on_folded(fps_run *run)
{
    run->is_folding = false;
    FPS_EACH (attempt, run->round.attempts)
        attempt->push = attempt->push == FPS_PUSH_FOLDING ? FPS_PUSH_FOLDED : attempt->push;
}

static void fold(fps_run *run, struct fps_actions *actions)
{
    FPS_EACH (attempt, run->round.attempts) {
        if (attempt->state == FPS_ATTEMPT_ACCEPTED && attempt->push == FPS_PUSH_GRANTED) {
            attempt->push = FPS_PUSH_FOLDING;
            run->is_folding = true;
        }
    }
    if (!run->is_folding)
        return;
    actions->has_commit = true;
    actions->commit = fps_round_commit(&run->round);
    actions->commit.folds = true;
}

static bool takes_room(const fps_run *run, const struct fps_attempt *attempt)
{
    if (attempt->push != FPS_PUSH_GRANTED)
        return attempt->push == FPS_PUSH_FOLDING;
    return attempt->state == FPS_ATTEMPT_ACCEPTED ||
           (attempt->state == FPS_ATTEMPT_OPEN && run->now_us < attempt->overdue_us);
}

void fps_run_grant_pushes(fps_run *run, struct fps_actions *actions)
{
    uint64_t pushers = 0, size_bytes = 0;
    int64_t next_us = INT64_MAX;
    if (!run->is_folding)
        fold(run, actions);
    FPS_EACH (attempt, run->round.attempts) {
        pushers += takes_room(run, attempt);
        size_bytes += takes_room(run, attempt) ? attempt->push_bytes : 0;
    }
    bool has_waiters = false;
    FPS_EACH (attempt, run->round.attempts) {
        bool is_slow =
            run->workers.at[attempt->rank].last.times.push_seconds > allowed_seconds(attempt);
        if (attempt->state == FPS_ATTEMPT_OPEN && attempt->push == FPS_PUSH_WAITING &&
            (is_slow || pushers < MIN_PUSHERS * run->servers ||
             size_bytes + attempt->push_bytes <= BUDGET_BYTES * run->servers)) {
            attempt->push = FPS_PUSH_GRANTED;
            attempt->overdue_us =
                run->now_us + (is_slow ? 0 : (int64_t)(allowed_seconds(attempt) * 1e6));
            pushers += !is_slow;
            size_bytes += is_slow ? 0 : attempt->push_bytes;
            actions->new_grants = true;
        }
        has_waiters |= attempt->state == FPS_ATTEMPT_OPEN && attempt->push == FPS_PUSH_WAITING;
        if (attempt->state == FPS_ATTEMPT_OPEN && takes_room(run, attempt))
            next_us = MIN(next_us, attempt->overdue_us);
    }
    if (has_waiters && next_us != INT64_MAX)
        fps_run_wake_at(run, next_us, actions);
}
