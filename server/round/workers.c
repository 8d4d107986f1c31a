/* The workers of a run: joining, draining and being lost. */
#include "server/round/run_private.h"

fps_worker_rank fps_run_rank(const fps_run *run, uint64_t worker)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(run->ranks, &worker)) - 1;
}

bool fps_run_has_worker(const fps_run *run, uint64_t worker)
{
    return fps_run_rank(run, worker) != FPS_NO_RANK;
}

void fps_run_place_unassigned(fps_run *run, struct fps_actions *actions)
{
    if (run->progress.phase == FPS_RUN_WAITING || fps_plan_awaits_sites(run->plan) ||
        !fps_scheduler_assign_unowned(run->scheduler))
        return;
    actions->new_prefetches = true;
    if (run->progress.phase != FPS_RUN_RUNNING || run->round.serverside)
        return;
    if (run->round.units == 0)
        fps_run_sample_units(run); /* every site of the round has left */
    run->close->dispatch(run, actions);
}

static void set_draining(fps_run *run, fps_worker_rank rank, bool draining)
{
    run->draining += (size_t)draining - run->workers.at[rank].draining;
    run->workers.at[rank].draining = draining;
    fps_scheduler_set_draining(run->scheduler, rank, draining);
}

void fps_run_add_worker(fps_run *run, const struct fps_event *event, struct fps_actions *actions)
{
    fps_worker_rank rank = fps_run_rank(run, event->worker);
    if (rank == FPS_NO_RANK) {
        rank = fps_scheduler_join(run->scheduler, event->name, event->threads);
        *fps_list_add(run->workers) = (struct worker){
            .id = event->worker, .present = true, .probe.rank = rank, .site = FPS_NO_UNIT};
        if (event->platform != NULL)
            run->workers.at[rank].platform = *event->platform;
        g_hash_table_insert(run->ranks, g_memdup2(&event->worker, sizeof event->worker),
                            GUINT_TO_POINTER(rank + 1));
    }
    set_draining(run, rank, false);
    fps_run_place_unassigned(run, actions);
}

void fps_run_drain(fps_run *run, fps_worker_rank rank, struct fps_actions *actions)
{
    set_draining(run, rank, true);
    fps_run_place_unassigned(run, actions);
}

/* Whether the run would lose state with this worker, now or once the open round is committed. */
static bool has_sole_state(const fps_run *run, fps_worker_rank rank)
{
    if (run->states == NULL)
        return false;
    for (size_t u = 0; u < run->plan->units.count; u++)
        if (run->owner_only[u] && fps_scheduler_owner(run->scheduler, u) == rank)
            return true;
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->rank == rank && attempt->state == FPS_ATTEMPT_ACCEPTED &&
            attempt->task.exports.count < attempt->task.units.count)
            return true;
    return false;
}

void fps_run_lose_worker(fps_run *run, fps_worker_rank rank, struct fps_actions *actions)
{
    if (has_sole_state(run, rank)) {
        run->progress.phase = FPS_RUN_LOST;
        run->progress.error = g_strdup_printf("the state of its units was lost with worker %s",
                                              fps_scheduler_name(run->scheduler, rank));
    }
    set_draining(run, rank, false);
    run->workers.at[rank].present = false;
    g_hash_table_remove(run->ranks, &run->workers.at[rank].id);
    fps_scheduler_leave(run->scheduler, rank);
    for (struct fps_attempt *attempt;
         (attempt = fps_round_open_attempt(&run->round, rank)) != NULL;)
        fps_round_drop(&run->round, attempt);
    if (run->workers.at[rank].site != FPS_NO_UNIT) {
        fps_round_need(&run->round, run->workers.at[rank].site, false);
        run->progress.timing_matters = true;
    }
    if (run->progress.phase != FPS_RUN_LOST)
        fps_run_place_unassigned(run, actions);
}

/* A draining worker goes on running its units while their next owners, if any, fetch them. */
static bool is_needed(fps_run *run, fps_worker_rank rank)
{
    bool has_successors =
        g_hash_table_size(run->ranks) > run->draining && run->progress.phase > FPS_RUN_LOADING &&
        !fps_scheduler_is_on_demand(run->scheduler) && !fps_plan_is_federated(run->plan);
    return (has_successors && fps_scheduler_owned(run->scheduler, rank) > 0) ||
           fps_round_open_attempt(&run->round, rank) != NULL || has_sole_state(run, rank);
}

void fps_run_release_drained(fps_run *run, struct fps_actions *actions)
{
    for (fps_worker_rank rank = 0; run->draining > 0 && rank < run->workers.count; rank++)
        if (run->workers.at[rank].draining && !is_needed(run, rank))
            fps_run_lose_worker(run, rank, actions);
}

size_t fps_run_worker_count(const fps_run *run)
{
    return run->workers.count;
}

struct fps_run_worker_info fps_run_worker(const fps_run *run, size_t index)
{
    const struct worker *worker = &run->workers.at[index];
    fps_worker_rank rank = (fps_worker_rank)index;
    return (struct fps_run_worker_info){
        .worker = worker->id,
        .name = fps_scheduler_name(run->scheduler, rank),
        .present = worker->present,
        .units = worker->has_reported ? worker->present : fps_scheduler_owned(run->scheduler, rank),
        .threads = fps_scheduler_threads(run->scheduler, rank),
        .platform = &worker->platform,
        .blas = worker->blas,
        .busy_seconds = worker->busy_seconds,
        .cpu_seconds = worker->cpu_seconds,
        .last = worker->last.times,
        .speed = fps_scheduler_speed(run->scheduler, run->round.step.kind, rank),
        .site = worker->has_reported ? &worker->site_report : NULL,
        .counted = worker->counted,
        .missed = worker->missed,
        .faults = worker->faults,
        .fault = worker->fault,
        .cached_bytes = worker->cached_bytes,
    };
}
