/* Placement (load balancing) policies: what a policy sees of the scheduler, and what it may do. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Recent transfers, decayed. */
struct fps_link_use {
    double bytes, seconds;
};

struct fps_scheduler_worker {
    char *name;
    unsigned threads;
    bool present; /* and not draining: it may be given units */
    bool probing;
    size_t owned, incoming;
    FPS_LIST(uint64_t) to_prefetch; /* owned or incoming units whose input it lacked */
    size_t cursor;                  /* for an on-demand policy; 0 at the start of a round */
    uint8_t *has_input;             /* a bit for each unit whose input it has */
    struct fps_link_use links[FPS_TRANSFER_KINDS];
    double round_seconds, round_cpu_seconds, round_cost; /* reported in the open round */
};

/* What is known of one kind of round. */
struct fps_kind_info {
    fps_capacity *capacity;
    uint64_t group;
    double total_seconds;
    double window_seconds, window_rounds;
    double uneven_rounds; /* for how long a better placement has been known */
    double refused_at;    /* `uneven_rounds` at the last refusal that was announced */
};

struct fps_temporary_move {
    uint64_t unit;
    fps_worker_rank owner, target; /* as they were, and will be again after the round */
};

struct fps_scheduler {
    const struct fps_plan *plan;
    const struct fps_placement_policy *policy;
    FPS_LIST(struct fps_scheduler_worker) workers;
    fps_worker_rank *owner, *target; /* by unit */
    size_t moving;                   /* units for which they differ */
    FPS_LIST(struct fps_temporary_move) temporary_moves;
    struct fps_kind_info kinds[FPS_MAX_KINDS];
    struct fps_move_counts moves;
};

struct fps_placement_policy {
    const char *name;
    /* Retargets units of `kind`'s group after a window of its rounds. NULL never moves. */
    void (*rebalance)(fps_scheduler *scheduler, struct fps_kind_info *kind, double rounds_left,
                      struct fps_notices *notices);
    /* If set, a round's units are not handed out at its start, but assigned as workers ask. Picks
     * one of the units that are `due`, or FPS_NO_UNIT. */
    uint64_t (*next_unit)(fps_scheduler *scheduler, fps_worker_rank rank, const bool *due);
    bool probes; /* probes workers that it has left idle */
    bool steals; /* steals units from a late worker, within the round */
};

extern const struct fps_placement_policy fps_placement_adaptive, fps_placement_linear,
    fps_placement_queue;

void fps_scheduler_retarget(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank);

/* Makes a worker the owner at once. The worker fetches the input if it has to. */
void fps_scheduler_transfer(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank);

/* The same, until the round ends. */
void fps_scheduler_move_temporarily(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank);

/* Before there is a model, a unit's records stand in for its cost. */
static inline double fps_scheduler_unit_cost(const fps_scheduler *scheduler,
                                             const fps_capacity *model, uint64_t unit)
{
    return model != NULL ? fps_capacity_cost(model, unit)
                         : fps_unit_records(&scheduler->plan->units.at[unit]);
}

static inline double fps_scheduler_total_cost(const fps_scheduler *scheduler,
                                              const fps_capacity *model, const uint64_t *units,
                                              size_t count)
{
    double cost = 0;
    for (size_t i = 0; i < count; i++)
        cost += fps_scheduler_unit_cost(scheduler, model, units[i]);
    return cost;
}

/* Seconds for a worker to fetch this many bytes. */
double fps_scheduler_worker_transfer_seconds(const struct fps_scheduler_worker *worker,
                                             uint64_t bytes);

static inline bool fps_scheduler_worker_has_input(const struct fps_scheduler_worker *worker,
                                                  uint64_t unit)
{
    return worker->has_input[unit / 8] >> unit % 8 & 1;
}

/* The notice of this kind for a pair of workers, added if `index` has none. `index` comes from
 * fps_notice_index_new, and serves one batch of notices. */
GHashTable *fps_notice_index_new(void);
struct fps_notice *fps_notice_for(const fps_scheduler *scheduler, struct fps_notices *notices,
                                  GHashTable *index, enum fps_notice_kind kind,
                                  fps_worker_rank from, fps_worker_rank to);
