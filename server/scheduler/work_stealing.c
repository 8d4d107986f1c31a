/* Work stealing: the adaptive policy's answer to stragglers within a round. No prediction helps in
 * a job's first round, in the round in which a worker suddenly slows, or against noise. So each
 * attempt has a time budget, after which its worker hands back the units that it has not begun.
 * Those go to the workers that would finish them sooner, transfer included, by this round's own
 * timings.
 *
 * The moves last only for the round, so that noise leaves the placement as it is and a real change
 * is left to adaptive.c. Before there is a model, a worker that is clearly slower loses the units
 * for good. */
#include "server/scheduler/placement.h"

#include <math.h>

#define MIN_BUDGET_SECONDS 0.02 /* below this, timings are mostly noise */
/* A steal looks at every unit, and every worker may need one. */
#define BUDGET_PER_UNIT_AND_WORKER 2e-8
#define SLICE_OF_ROUND 0.125 /* the budget without a prediction, of the round so far */
#define FIRST_PART 0.75      /* of its predicted time, after which a long attempt reports */
#define LONG_ATTEMPT_SECONDS 0.05
#define SHORT_ATTEMPT_SLACK 1.5
/* A receiver must finish this much sooner, counted from the round's start. */
#define MIN_LEAD 1.02
#define CLEARLY_SLOWER 1.8

/* Wall seconds per second of cost, with all threads at work; infinite if nothing is known. */
static double rate_of(const fps_scheduler *scheduler, const fps_capacity *model,
                      fps_worker_rank rank)
{
    const struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    if (info->round_cost > 0)
        return info->round_seconds / info->round_cost;
    return model != NULL ? fps_capacity_speed(model, rank).rate / info->threads : INFINITY;
}

double fps_scheduler_budget(const fps_scheduler *scheduler, const struct fps_task *task,
                            fps_worker_rank rank, double round_seconds)
{
    const struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    const fps_capacity *model = fps_scheduler_model(scheduler, task->step.kind);
    if (!scheduler->policy->steals || task->units.count <= info->threads ||
        scheduler->workers.count == 1)
        return 0;
    double min_seconds = fmax(
        MIN_BUDGET_SECONDS, BUDGET_PER_UNIT_AND_WORKER *
                                (double)(scheduler->plan->units.count * scheduler->workers.count));
    if (model == NULL || info->round_cost > 0)
        return fmax(SLICE_OF_ROUND * round_seconds, min_seconds);
    double seconds = rate_of(scheduler, model, rank) *
                     fps_scheduler_total_cost(scheduler, model, task->units.at, task->units.count);
    return fmax(seconds * (seconds >= LONG_ATTEMPT_SECONDS ? FIRST_PART : SHORT_ATTEMPT_SLACK),
                min_seconds);
}

struct estimate {
    double rate;
    double free_seconds; /* when it will have run what it has, from the round's start */
    uint64_t fetch_bytes;
};

static struct estimate *estimate_workers(const fps_scheduler *scheduler, const fps_capacity *model,
                                         const struct fps_steal_request *request)
{
    struct estimate *estimates = g_new0(struct estimate, scheduler->workers.count);
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        const struct fps_scheduler_worker *info = &scheduler->workers.at[s];
        estimates[s].rate = (info->present || s == request->rank) && !info->probing
                                ? rate_of(scheduler, model, s)
                                : INFINITY;
        /* A worker that has had no part in the round must pull first. */
        bool fresh = model != NULL && info->round_cost == 0;
        estimates[s].free_seconds =
            request->round_seconds + (fresh ? fps_capacity_speed(model, s).fixed_seconds : 0);
    }
    FPS_EACH (work, request->open) {
        struct estimate *estimate = &estimates[work->rank];
        double seconds =
            estimate->rate * fps_scheduler_total_cost(scheduler, model, work->task->units.at,
                                                      work->task->units.count);
        /* An overdue worker is expected to take as long again as it is late. */
        estimate->free_seconds += fabs(seconds - work->running_seconds);
    }
    return estimates;
}

/* A receiver fetches while it still works, but the two share its CPU. */
static double finish_seconds(const fps_scheduler *scheduler, const struct estimate *estimate,
                             fps_worker_rank rank, uint64_t unit, double cost)
{
    const struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    uint64_t bytes = estimate->fetch_bytes + (fps_scheduler_worker_has_input(info, unit)
                                                  ? 0
                                                  : scheduler->plan->units.at[unit].size_bytes);
    return estimate->free_seconds + estimate->rate * cost +
           fps_scheduler_worker_transfer_seconds(info, bytes);
}

/* The worker that would finish a unit first, if that is before `*seconds`, which it then lowers. */
static fps_worker_rank find_receiver(const fps_scheduler *scheduler,
                                     const struct estimate *estimates, fps_worker_rank late,
                                     uint64_t unit, double cost, double *seconds)
{
    fps_worker_rank best = FPS_NO_RANK;
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        double finish = isinf(estimates[s].rate) || s == late
                            ? INFINITY
                            : finish_seconds(scheduler, &estimates[s], s, unit, cost);
        if (finish < *seconds) {
            best = s;
            *seconds = finish;
        }
    }
    return best;
}

/* How much longer one worker takes than another for a second of CPU time. Unlike their time for a
 * record, this cannot be the fault of the units. */
static double slowdown_over(const struct fps_scheduler_worker *late,
                            const struct fps_scheduler_worker *receiver)
{
    return (late->round_seconds / late->round_cpu_seconds) /
           (receiver->round_seconds / receiver->round_cpu_seconds);
}

void fps_scheduler_steal(fps_scheduler *scheduler, const struct fps_steal_request *request,
                         struct fps_notices *notices)
{
    const fps_capacity *model = fps_scheduler_model(scheduler, request->kind);
    g_autofree struct estimate *estimates = estimate_workers(scheduler, model, request);
    g_autoptr(GHashTable) index = fps_notice_index_new();
    struct estimate *late = &estimates[request->rank];
    late->free_seconds +=
        late->rate * fps_scheduler_total_cost(scheduler, model, request->units, request->count);
    double alone_seconds = late->free_seconds;
    for (size_t i = request->count; i-- > 0;) {
        uint64_t unit = request->units[i];
        double cost = fps_scheduler_unit_cost(scheduler, model, unit);
        double seconds = late->free_seconds / MIN_LEAD;
        fps_worker_rank receiver =
            find_receiver(scheduler, estimates, request->rank, unit, cost, &seconds);
        if (receiver == FPS_NO_RANK)
            continue;
        double slowdown =
            slowdown_over(&scheduler->workers.at[request->rank], &scheduler->workers.at[receiver]);
        bool permanent = model == NULL && slowdown >= CLEARLY_SLOWER;
        if (!permanent && !request->can_move_temporarily)
            continue;
        uint64_t bytes = fps_scheduler_worker_has_input(&scheduler->workers.at[receiver], unit)
                             ? 0
                             : scheduler->plan->units.at[unit].size_bytes;
        late->free_seconds -= late->rate * cost;
        estimates[receiver].free_seconds += estimates[receiver].rate * cost;
        estimates[receiver].fetch_bytes += bytes;
        if (!permanent) {
            fps_scheduler_move_temporarily(scheduler, unit, receiver);
            continue;
        }
        struct fps_notice *notice =
            fps_notice_for(scheduler, notices, index, FPS_NOTICE_STEAL, request->rank, receiver);
        notice->units++;
        notice->bytes += bytes;
        notice->slowdown = slowdown;
        notice->from_seconds = alone_seconds;
        notice->to_seconds = seconds;
        fps_scheduler_transfer(scheduler, unit, receiver);
    }
}
