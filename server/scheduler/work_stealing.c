/* The adaptive policy inside a round. No prediction helps in a job's first round, in the round
 * in which a worker suddenly slows, or against noise. So each attempt has a budget of time,
 * after which its worker hands back the units that it has not begun. Those go to whoever would
 * finish them sooner, transfer included, judged by this round's own timings.
 *
 * They are only lent for the round, so that noise leaves the placement as it is and a real
 * change is the planner's to act on. Before there is a model, a worker that is clearly slower
 * loses them for good. */
#include "server/scheduler/placement.h"

#include <math.h>

#define SHORTEST_BUDGET_SECONDS 0.02 /* below this, timings are mostly noise */
#define BUDGET_PER_UNIT_AND_SEAT                                                                   \
    2e-8                     /* a rescue looks at every unit, and every seat may need one */
#define SLICE_OF_ROUND 0.125 /* the budget without a prediction, of the round so far */
#define FIRST_PART 0.75      /* of its predicted time, after which a long attempt reports */
#define LONG_ATTEMPT_SECONDS 0.05
#define SHORT_ATTEMPT_SLACK 1.5
#define MIN_LEAD                                                                                   \
    1.02 /* a receiver must finish this much sooner, counted from the round's start                \
          */
#define CLEARLY_SLOWER 1.8

/* Wall seconds for each of cost with all threads at work; infinite if nothing is known. */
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
    double shortest = fmax(SHORTEST_BUDGET_SECONDS,
                           BUDGET_PER_UNIT_AND_SEAT *
                               (double)(scheduler->plan->units.count * scheduler->workers.count));
    if (model == NULL || info->round_cost > 0)
        return fmax(SLICE_OF_ROUND * round_seconds, shortest);
    double seconds = rate_of(scheduler, model, rank) *
                     fps_scheduler_total_cost(scheduler, model, task->units.at, task->units.count);
    return fmax(seconds * (seconds >= LONG_ATTEMPT_SECONDS ? FIRST_PART : SHORT_ATTEMPT_SLACK),
                shortest);
}

struct outlook {
    double rate;
    double free_seconds; /* when it will have run what it has, from the round's start */
    uint64_t fetch_bytes;
};

static struct outlook *look_ahead(const fps_scheduler *scheduler, const fps_capacity *model,
                                  const struct fps_steal_request *request)
{
    struct outlook *outlooks = g_new0(struct outlook, scheduler->workers.count);
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        const struct fps_scheduler_worker *info = &scheduler->workers.at[s];
        outlooks[s].rate = (info->present || s == request->rank) && !info->probing
                               ? rate_of(scheduler, model, s)
                               : INFINITY;
        /* One that has had no part in the round must pull first. */
        bool fresh = model != NULL && info->round_cost == 0;
        outlooks[s].free_seconds =
            request->round_seconds + (fresh ? fps_capacity_speed(model, s).fixed_seconds : 0);
    }
    FPS_EACH (work, request->open) {
        struct outlook *outlook = &outlooks[work->rank];
        double seconds =
            outlook->rate * fps_scheduler_total_cost(scheduler, model, work->task->units.at,
                                                     work->task->units.count);
        /* One that is overdue is in trouble itself. */
        outlook->free_seconds += fabs(seconds - work->running_seconds);
    }
    return outlooks;
}

/* A receiver fetches while it still works, but the two share its CPU. */
static double finish_seconds(const fps_scheduler *scheduler, const struct outlook *outlook,
                             fps_worker_rank rank, uint64_t unit, double cost)
{
    const struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    uint64_t bytes = outlook->fetch_bytes + (fps_scheduler_worker_has_input(info, unit)
                                                 ? 0
                                                 : scheduler->plan->units.at[unit].size_bytes);
    return outlook->free_seconds + outlook->rate * cost +
           fps_scheduler_worker_transfer_seconds(info, bytes);
}

/* The seat that would finish a unit first, if that is before `*seconds`, which it then lowers. */
static fps_worker_rank find_helper(const fps_scheduler *scheduler, const struct outlook *outlooks,
                                   fps_worker_rank late, uint64_t unit, double cost,
                                   double *seconds)
{
    fps_worker_rank best = FPS_NO_RANK;
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        double finish = isinf(outlooks[s].rate) || s == late
                            ? INFINITY
                            : finish_seconds(scheduler, &outlooks[s], s, unit, cost);
        if (finish < *seconds) {
            best = s;
            *seconds = finish;
        }
    }
    return best;
}

/* How much longer one seat takes than another for a second of CPU time. Unlike their
 * time for a record, this cannot be the fault of the units. */
static double stretch_over(const struct fps_scheduler_worker *late,
                           const struct fps_scheduler_worker *helper)
{
    return (late->round_seconds / late->round_cpu_seconds) /
           (helper->round_seconds / helper->round_cpu_seconds);
}

void fps_scheduler_steal(fps_scheduler *scheduler, const struct fps_steal_request *request,
                         struct fps_notices *notices)
{
    const fps_capacity *model = fps_scheduler_model(scheduler, request->kind);
    g_autofree struct outlook *outlooks = look_ahead(scheduler, model, request);
    g_autoptr(GHashTable) index = fps_notice_index_new();
    struct outlook *late = &outlooks[request->rank];
    late->free_seconds +=
        late->rate * fps_scheduler_total_cost(scheduler, model, request->units, request->count);
    double alone_seconds = late->free_seconds;
    for (size_t i = request->count; i-- > 0;) {
        uint64_t unit = request->units[i];
        double cost = fps_scheduler_unit_cost(scheduler, model, unit);
        double seconds = late->free_seconds / MIN_LEAD;
        fps_worker_rank helper =
            find_helper(scheduler, outlooks, request->rank, unit, cost, &seconds);
        if (helper == FPS_NO_RANK)
            continue;
        double slowdown =
            stretch_over(&scheduler->workers.at[request->rank], &scheduler->workers.at[helper]);
        bool for_good = model == NULL && slowdown >= CLEARLY_SLOWER;
        if (!for_good && !request->can_move_temporarily)
            continue;
        uint64_t bytes = fps_scheduler_worker_has_input(&scheduler->workers.at[helper], unit)
                             ? 0
                             : scheduler->plan->units.at[unit].size_bytes;
        late->free_seconds -= late->rate * cost;
        outlooks[helper].free_seconds += outlooks[helper].rate * cost;
        outlooks[helper].fetch_bytes += bytes;
        if (!for_good) {
            fps_scheduler_move_temporarily(scheduler, unit, helper);
            continue;
        }
        struct fps_notice *notice =
            fps_notice_for(scheduler, notices, index, FPS_NOTICE_STEAL, request->rank, helper);
        notice->units++;
        notice->bytes += bytes;
        notice->slowdown = slowdown;
        notice->from_seconds = alone_seconds;
        notice->to_seconds = seconds;
        fps_scheduler_transfer(scheduler, unit, helper);
    }
}
