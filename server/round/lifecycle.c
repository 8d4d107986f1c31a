/* The life cycle of a round: opening it under the job's policies, and closing it when they say
 * so. */
#include "server/round/run_private.h"

/* Only a sampled step can do without some of its units. A code works for any gradient. */
static const struct fps_close_policy *policy_for(const fps_job *job, const struct fps_step *step)
{
    if (job->sync.mode == FPS_SYNC_CODED && fps_step_gradient_table(step) < FPS_MAX_TABLES)
        return &fps_close_coded;
    if (!step->sampled || job->sync.mode == FPS_SYNC_BARRIER)
        return &fps_close_barrier;
    return job->sync.mode == FPS_SYNC_DEADLINE ? &fps_close_deadline : &fps_close_async;
}

void fps_run_open_round(fps_run *run, struct fps_actions *actions)
{
    const struct fps_driver *driver = &run->progress.driver;
    run->progress.phase = FPS_RUN_RUNNING;
    run->progress.timing_matters |= driver->step.min_work_fraction > 0;
    run->close = policy_for(run->job, &driver->step);
    run->quorum_us = 0;
    g_clear_pointer(&run->batch, g_bytes_unref);
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state <= FPS_ATTEMPT_HELD && !run->close->carries_over)
            fps_run_cancel(run, attempt, actions);
    fps_scheduler_hand_over(run->scheduler, run->owner_only, &actions->notices);
    fps_round_open(&run->round, driver->rounds, &driver->step, run->now_us);
    fps_run_sample_units(run);
    fps_run_release_drained(run, actions);
    if (run->round.serverside)
        return;
    run->close->dispatch(run, actions);
    fps_run_probe(run, run->now_us, actions);
}

void fps_run_on_batch(fps_run *run, GBytes *batch, struct fps_actions *actions)
{
    if (!fps_run_awaits_input(run))
        return;
    run->batch = g_bytes_ref(batch);
    run->round.opened_us = run->progress.last_commit_us = run->now_us;
    run->close->dispatch(run, actions);
}

static void cancel_the_rest(fps_run *run, struct fps_actions *actions)
{
    FPS_EACH (attempt, run->round.attempts) {
        if (attempt->state != FPS_ATTEMPT_OPEN)
            continue;
        run->workers.at[attempt->rank].missed++;
        run->progress.stragglers.missed++;
        fps_run_cancel(run, attempt, actions);
    }
}

static void close_round(fps_run *run, struct fps_actions *actions)
{
    struct fps_round *round = &run->round;
    double totals[FPS_MAX_TOTALS];
    fps_round_sum_totals(round, totals);
    if (round->step.sampled && totals[FPS_TOTAL_WEIGHT] > 0)
        round->scale = 1 / totals[FPS_TOTAL_WEIGHT];
    if (run->close->set_weights != NULL && !round->serverside)
        run->close->set_weights(run);
    if (!run->close->carries_over)
        cancel_the_rest(run, actions);
    run->progress.phase = FPS_RUN_COMMITTING;
    actions->has_commit = true;
    actions->commit = fps_round_commit(round);
    if (fps_aggregate_is_robust(&run->job->aggregate)) {
        fps_run_clamp_totals(run);
        fps_run_make_commit_robust(run, &actions->commit);
    }
}

void fps_run_advance_round(fps_run *run, struct fps_actions *actions)
{
    if (fps_run_lacks_sites(run))
        fps_run_add_reserve_sites(run, actions);
    if (run->round.serverside ||
        (run->close->has_enough(run, actions) && !fps_run_lacks_updates(run))) {
        if (!run->taking_snapshot)
            close_round(run, actions);
    } else if (run->job->sync.backups > 0) {
        fps_run_back_up(run, actions);
    }
    if (run->progress.phase == FPS_RUN_RUNNING && run->round.has_reservations)
        fps_run_grant_pushes(run, actions);
}
