/* The linear baseline: each worker's share of the records follows its measured records
 * per second. It takes time to be proportional to input, and transfers to be free. Moves
 * are made in the background and prefer cached units, as adaptive ones do. */
#include "server/scheduler/placement.h"

#include <math.h>

#define TOLERANCE 0.05 /* of a worker's share, so that noise alone moves little */

struct load {
    double records, share, rate;
    FPS_LIST(uint64_t) movable;
};

static double records_of(const fps_scheduler *scheduler, uint64_t unit)
{
    return fps_unit_records(&scheduler->plan->units.at[unit]);
}

/* Returns how far the worker that is most over its share is over it. */
static double compute_loads(const fps_scheduler *scheduler, const struct fps_kind_info *kind,
                            struct load *loads)
{
    double records = 0;
    for (size_t u = 0; u < scheduler->plan->units.count; u++) {
        if (scheduler->plan->units.at[u].group != kind->group ||
            scheduler->target[u] == FPS_NO_RANK)
            continue;
        *fps_list_add(loads[scheduler->target[u]].movable) = u;
        loads[scheduler->target[u]].records += records_of(scheduler, u);
        records += records_of(scheduler, u);
    }
    double rate = 0;
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        loads[s].rate = scheduler->workers.at[s].present
                            ? fps_capacity_speed(kind->capacity, s).records_per_second
                            : 0;
        rate += loads[s].rate;
    }
    double excess = 0;
    for (struct load *load = loads; load < loads + scheduler->workers.count; load++) {
        load->share = records * load->rate / rate;
        if (load->share > 0)
            excess = fmax(excess, load->records / load->share - 1);
    }
    return excess;
}

static double seconds_with(const struct load *load, double more_records)
{
    return load->rate > 0 ? (load->records + more_records) / load->rate : INFINITY;
}

/* Moves one unit from the fullest worker to the emptiest, if that evens them out. A
 * worker keeps its last unit, or there would be nothing left to measure it by. */
static bool move_one(fps_scheduler *scheduler, struct load *loads, struct fps_notices *notices,
                     GHashTable *index)
{
    struct load *from = NULL;
    for (struct load *load = loads; load < loads + scheduler->workers.count; load++)
        if (load->movable.count > 1 &&
            (from == NULL || seconds_with(load, 0) > seconds_with(from, 0)))
            from = load;
    if (from == NULL)
        return false;
    double typical = from->records / (double)from->movable.count;
    struct load *to = loads;
    for (struct load *load = loads; load < loads + scheduler->workers.count; load++)
        if (seconds_with(load, typical) < seconds_with(to, typical))
            to = load;
    const struct fps_scheduler_worker *receiver = &scheduler->workers.at[to - loads];
    uint64_t *choice = NULL;
    FPS_EACH (unit, from->movable)
        if (seconds_with(to, records_of(scheduler, *unit)) < seconds_with(from, 0) &&
            (choice == NULL || fps_scheduler_worker_has_input(receiver, *unit)))
            choice = unit;
    if (choice == NULL)
        return false;

    struct fps_notice *notice =
        fps_notice_for(scheduler, notices, index, FPS_NOTICE_PROPORTIONAL_MOVE,
                       (fps_worker_rank)(from - loads), (fps_worker_rank)(to - loads));
    notice->units++;
    notice->bytes += fps_scheduler_worker_has_input(receiver, *choice)
                         ? 0
                         : scheduler->plan->units.at[*choice].size_bytes;
    notice->slowdown = to->rate / from->rate;
    fps_scheduler_retarget(scheduler, *choice, (fps_worker_rank)(to - loads));
    from->records -= records_of(scheduler, *choice);
    to->records += records_of(scheduler, *choice);
    *choice = from->movable.at[--from->movable.count];
    return true;
}

static void rebalance(fps_scheduler *scheduler, struct fps_kind_info *kind,
                      G_GNUC_UNUSED double rounds_left, struct fps_notices *notices)
{
    g_autofree struct load *loads = g_new0(struct load, scheduler->workers.count);
    g_autoptr(GHashTable) index = fps_notice_index_new();
    if (compute_loads(scheduler, kind, loads) > TOLERANCE)
        while (move_one(scheduler, loads, notices, index))
            ;
    for (size_t s = 0; s < scheduler->workers.count; s++)
        fps_list_clear(loads[s].movable);
}

const struct fps_placement_policy fps_placement_linear = {.name = "linear", .rebalance = rebalance};
