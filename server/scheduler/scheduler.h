/* The scheduler of one job: which worker runs which units. It does no I/O.
 *
 * Each unit has an owner, who runs it, and a target. They differ while a move is under way: the
 * target fetches the unit's input in the background, and takes over at the first round boundary
 * after that. */
#pragma once

#include "proto/wire/messages.h"
#include "server/scheduler/capacity.h"

#define FPS_NO_RANK UINT32_MAX
#define FPS_NO_UNIT UINT64_MAX

enum fps_notice_kind {
    FPS_NOTICE_MOVE,     /* units are to move */
    FPS_NOTICE_REFUSAL,  /* a move would shorten the round, but cannot pay for its transfer */
    FPS_NOTICE_HANDOVER, /* units have changed owner */
    FPS_NOTICE_PROPORTIONAL_MOVE, /* units are to move for no other reason than `slowdown` */
    FPS_NOTICE_STEAL, /* units have changed owner within a round, to end by `to_seconds` */
};

/* A decision, with the numbers behind it. A handover has only the first five members. */
struct fps_notice {
    enum fps_notice_kind kind;
    const char *from, *to; /* last as long as the scheduler */
    uint64_t units;
    uint64_t bytes;                       /* that the receiver lacks */
    double from_seconds, to_seconds;      /* predicted for each before the move */
    double slowdown;                      /* how much longer `from` takes per unit of work */
    double before_seconds, after_seconds; /* the predicted round, without and with all moves */
    double transfer_seconds;
    double rounds; /* over which the saving is counted */
};

struct fps_notices {
    FPS_LIST(struct fps_notice) list;
};

struct fps_move_counts {
    uint64_t units, bytes, refused;
    uint64_t temporary; /* units that were stolen for one round only */
};

typedef struct fps_scheduler fps_scheduler;

/* `balance` names a policy in placement.h. `plan` must outlive the scheduler. */
fps_scheduler *fps_scheduler_new(const char *balance, const struct fps_plan *plan);
void fps_scheduler_free(fps_scheduler *scheduler);

/* Ranks are numbered from 0 in the order of joining, and are not reused. */
fps_worker_rank fps_scheduler_join(fps_scheduler *scheduler, const char *name, unsigned threads);

void fps_scheduler_leave(fps_scheduler *scheduler, fps_worker_rank rank);

/* A worker that is draining keeps its units until others take them over, but is given no more. */
void fps_scheduler_set_draining(fps_scheduler *scheduler, fps_worker_rank rank, bool draining);

/* Gives every unit without an owner to a worker, and starts moving those of draining ones. At the
 * start this is the hash partition. False if there is no worker to take them. */
bool fps_scheduler_assign_unowned(fps_scheduler *scheduler);

/* Makes a site the owner of its unit, which no other worker is ever given. */
void fps_scheduler_assign_site(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank);

fps_worker_rank fps_scheduler_owner(const fps_scheduler *scheduler, uint64_t unit);
bool fps_scheduler_is_moving(const fps_scheduler *scheduler, uint64_t unit);

/* Whether a unit might change owner right after a round of this kind, so that its state should be
 * on the servers by then. */
bool fps_scheduler_may_move(const fps_scheduler *scheduler, uint64_t kind, uint64_t unit);

const char *fps_scheduler_name(const fps_scheduler *scheduler, fps_worker_rank rank);
size_t fps_scheduler_owned(const fps_scheduler *scheduler, fps_worker_rank rank);
struct fps_move_counts fps_scheduler_moves(const fps_scheduler *scheduler);

/* Inputs */

/* The next few units whose input the worker should fetch. */
void fps_scheduler_prefetch(fps_scheduler *scheduler, fps_worker_rank rank,
                            struct fps_prefetch_reply *wanted);
void fps_scheduler_loaded(fps_scheduler *scheduler, fps_worker_rank rank, uint64_t unit);

/* An owner that lacks the input of one of its units, or FPS_NO_RANK. */
fps_worker_rank fps_scheduler_still_loading(const fps_scheduler *scheduler);

/* Inputs travel more slowly than rows, being checked and cached. Rows are timed more often. */
enum fps_transfer_kind {
    FPS_TRANSFER_ROWS,
    FPS_TRANSFER_INPUTS,
    FPS_TRANSFER_KINDS,
};

/* Learns a worker's bandwidth from any transfer. */
void fps_scheduler_transferred(fps_scheduler *scheduler, fps_worker_rank rank,
                               enum fps_transfer_kind kind, uint64_t bytes, double seconds);

/* Rounds */

/* Whether units are assigned one by one as workers ask, rather than run by their owners. */
bool fps_scheduler_is_on_demand(const fps_scheduler *scheduler);

/* Makes a worker the owner of one of the units that are `due`. FPS_NO_UNIT if none is left. */
uint64_t fps_scheduler_next_unit(fps_scheduler *scheduler, fps_worker_rank rank, const bool *due);
unsigned fps_scheduler_threads(const fps_scheduler *scheduler, fps_worker_rank rank);

/* The model of a kind of round, or NULL before there is one. */
const fps_capacity *fps_scheduler_model(const fps_scheduler *scheduler, uint64_t kind);

/* A worker's speed per thread, relative to the median worker's; NaN before there is a model. */
double fps_scheduler_speed(const fps_scheduler *scheduler, uint64_t kind, fps_worker_rank rank);

/* Records an attempt's timing. Fills in `timing.threads` and `timing.continues` itself. */
void fps_scheduler_observe(fps_scheduler *scheduler, uint64_t kind, fps_worker_rank rank,
                           struct fps_timing timing, bool probe);

/* How long a task may compute before its worker hands back the units that it has not begun,
 * when the round has been open for `round_seconds`. 0 for no limit. */
double fps_scheduler_budget(const fps_scheduler *scheduler, const struct fps_task *task,
                            fps_worker_rank rank, double round_seconds);

struct fps_open_work {
    fps_worker_rank rank;
    const struct fps_task *task;
    double running_seconds;
};

/* Input to work stealing: the units that a late worker did not start, and the attempts still
 * running. */
struct fps_steal_request {
    uint64_t kind;
    double round_seconds;
    fps_worker_rank rank;
    const uint64_t *units;
    size_t count;
    bool can_move_temporarily; /* running them leaves no state behind */
    FPS_LIST(struct fps_open_work) open;
};

/* Moves units, for this round or for good, to other workers that would finish them sooner. */
void fps_scheduler_steal(fps_scheduler *scheduler, const struct fps_steal_request *request,
                         struct fps_notices *notices);

/* Whether the worker has nothing to run or receive, under a policy that might give it work. */
bool fps_scheduler_wants_probe(const fps_scheduler *scheduler, fps_worker_rank rank);

/* A worker that is being probed takes over nothing, since its work would have to wait. */
void fps_scheduler_set_probing(fps_scheduler *scheduler, fps_worker_rank rank, bool probing);

/* Call when a round has ended. */
void fps_scheduler_undo_temporary_moves(fps_scheduler *scheduler);

/* After a round of `step` that took `seconds`: updates the model, and may start moves. */
void fps_scheduler_end_round(fps_scheduler *scheduler, const struct fps_step *step, double seconds,
                             double rounds_left, struct fps_notices *notices);

/* Between rounds: completes each move whose input has arrived. `owner_only` marks the units whose
 * state only their owner has, and may be NULL. */
void fps_scheduler_hand_over(fps_scheduler *scheduler, const bool *owner_only,
                             struct fps_notices *notices);
