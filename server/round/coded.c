/* Rounds under a gradient code. Each unit goes to several workers, and the round has enough once
 * their answers can be decoded. The code is assigned anew, to the workers present, whenever a round
 * opens or has lost too many of them. */
#include "server/round/run_private.h"

#include <string.h>

/* A worker that holds none of the round's units has nothing to answer. */
static bool decode(const fps_run *run, bool with_open, double *weights)
{
    bool answered[FPS_MAX_CODED_WORKERS];
    memset(answered, true, sizeof answered);
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->code_index < run->code.workers)
            answered[attempt->code_index] = attempt->state == FPS_ATTEMPT_ACCEPTED ||
                                            (with_open && attempt->state == FPS_ATTEMPT_OPEN);
    return run->round.attempts.count > 0 && run->code.workers > 0 &&
           fps_gradient_code_decode(&run->code, answered, weights);
}

static void give_parts(fps_run *run, fps_worker_rank rank, size_t code_index, const bool *needed)
{
    const double *weights = run->code.weights + code_index * run->code.parts;
    struct fps_attempt *attempt = NULL;
    for (size_t u = 0; u < run->plan->units.count; u++) {
        if (!needed[u] || weights[u % run->code.parts] == 0)
            continue;
        if (attempt == NULL)
            attempt = fps_run_new_attempt(run, rank);
        attempt->code_index = code_index;
        fps_run_add_unit(run, attempt, u);
        if (run->code.cyclic)
            *fps_list_add(attempt->task.weights) = weights[u % run->code.parts];
    }
}

static void assign_code(fps_run *run)
{
    fps_worker_rank ranks[FPS_MAX_CODED_WORKERS];
    size_t count = 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count && count < FPS_MAX_CODED_WORKERS;
         rank++)
        if (run->workers.at[rank].present && !run->workers.at[rank].draining)
            ranks[count++] = rank;
    if (count == 0) {
        fps_gradient_code_clear(&run->code);
        return;
    }
    const struct fps_sync *sync = &run->job->sync;
    size_t stragglers = MIN(sync->stragglers, count - 1);
    fps_gradient_code_make(&run->code, count, stragglers,
                           sync->code == FPS_CODE_AUTO
                               ? fps_gradient_code_suits_cyclic(count, stragglers)
                               : sync->code == FPS_CODE_CYCLIC);
    run->progress.timing_matters |= run->code.cyclic; /* in the last bits */
    g_autofree bool *needed = g_memdup2(run->round.due, run->plan->units.count * sizeof *needed);
    for (size_t code_index = 0; code_index < count; code_index++)
        give_parts(run, ranks[code_index], code_index, needed);
}

static void dispatch(fps_run *run, struct fps_actions *actions)
{
    double weights[FPS_MAX_CODED_WORKERS];
    if (decode(run, true, weights))
        return;
    FPS_EACH (attempt, run->round.attempts) {
        attempt->code_index = FPS_MAX_CODED_WORKERS;
        if (attempt->state != FPS_ATTEMPT_DROPPED)
            fps_run_cancel(run, attempt, actions);
    }
    assign_code(run);
    actions->new_tasks = true;
}

static bool has_enough(fps_run *run, G_GNUC_UNUSED struct fps_actions *actions)
{
    double weights[FPS_MAX_CODED_WORKERS];
    return run->round.accepted == run->round.units && decode(run, false, weights);
}

static void set_weights(fps_run *run)
{
    double weights[FPS_MAX_CODED_WORKERS] = {0};
    decode(run, false, weights);
    FPS_EACH (attempt, run->round.attempts) {
        if (attempt->state == FPS_ATTEMPT_ACCEPTED && weights[attempt->code_index] == 0)
            fps_round_drop(&run->round, attempt);
        else if (attempt->state == FPS_ATTEMPT_ACCEPTED && run->code.cyclic)
            attempt->weight = weights[attempt->code_index];
    }
}

const struct fps_close_policy fps_close_coded = {dispatch, has_enough, .set_weights = set_weights};
