/* One round's attempts. An attempt is a set of units that one worker runs, and it
 * is accepted or dropped whole. */
#pragma once

#include "proto/wire/messages.h"
#include "server/scheduler/capacity.h"

enum fps_attempt_state {
    FPS_ATTEMPT_OPEN,
    FPS_ATTEMPT_HELD, /* it was reported during a commit, and counts in the next round */
    FPS_ATTEMPT_ACCEPTED,
    FPS_ATTEMPT_DROPPED,
};

/* An attempt's place in the budget for pushes. */
enum fps_push_state {
    FPS_PUSH_FREE, /* it has not asked */
    FPS_PUSH_WAITING,
    FPS_PUSH_GRANTED,
    FPS_PUSH_FOLDING,
    FPS_PUSH_FOLDED,
};

/* How an attempt went. */
struct fps_attempt_times {
    double predicted_seconds; /* in a round's record only; NaN before there is a model */
    double measured_seconds;  /* from handing it out to getting the report */
    double pull_seconds, compute_seconds, push_seconds;
    double cpu_seconds; /* of its updates */
};

struct fps_attempt {
    struct fps_task task;
    fps_worker_rank rank;
    enum fps_attempt_state state;
    bool handed_out;
    int64_t handed_out_us; /* its creation time until it is handed out */
    bool is_backup, has_backup;
    size_t code_index; /* its worker's index in a gradient code */
    double weight;     /* of its gradient; 0 stands for 1 */
    enum fps_push_state push;
    uint64_t push_bytes;
    int64_t overdue_us; /* when its grant no longer counts */
    FPS_LIST(double) totals;
    struct fps_attempt_times times;
};

struct fps_round {
    uint64_t number;
    struct fps_step step;
    int64_t opened_us;
    FPS_LIST(struct fps_attempt) attempts;
    FPS_LIST(size_t) first_open_attempt; /* by rank: no earlier attempt of the worker is open */
    bool serverside; /* the step's group has no units, so only the optimizer has work */
    size_t units;    /* that the round needs: the group's, or those that were drawn */
    size_t accepted; /* those of them in accepted attempts */
    size_t faults;   /* reports that had an error, or were malformed */
    size_t arrivals; /* accepted attempts */
    /* By unit: */
    bool *due;          /* it is needed, and in no open or accepted attempt */
    uint16_t *copies;   /* in how many of those it is */
    bool *covered;      /* it is in an accepted one */
    double scale;       /* of the weighted sum of gradients; 0 stands for 1 */
    double rate_factor; /* multiplies the optimizer's rate */
    size_t totals_per_unit;
    double *totals; /* by unit */
    const struct fps_plan *plan;
    bool has_reservations;
};

void fps_round_init(struct fps_round *round, const struct fps_plan *plan, size_t totals_per_unit);
void fps_round_clear(struct fps_round *round);

/* Forgets the last round's attempts, except those that carry over. */
void fps_round_open(struct fps_round *round, uint64_t number, const struct fps_step *step,
                    int64_t now_us);

/* Sets whether the round needs a unit that is in no attempt. */
void fps_round_need(struct fps_round *round, uint64_t unit, bool needed);

/* The result is valid until the next attempt is added. */
struct fps_attempt *fps_round_add_attempt(struct fps_round *round, uint64_t id,
                                          fps_worker_rank rank);
void fps_round_add_unit(struct fps_round *round, struct fps_attempt *attempt, uint64_t unit);

/* A worker's oldest open attempt, or NULL. Workers run theirs in order. */
struct fps_attempt *fps_round_open_attempt(struct fps_round *round, fps_worker_rank rank);

/* `report` must have passed fps_report_fits. Units that did not run leave the attempt, and are due
 * again. */
void fps_round_hold(struct fps_round *round, struct fps_attempt *attempt,
                    const struct fps_report *report);

/* Counts an attempt that is held. */
void fps_round_accept(struct fps_round *round, struct fps_attempt *attempt);

/* Its units are due again, unless they are in other attempts. */
void fps_round_drop(struct fps_round *round, struct fps_attempt *attempt);

/* The sum of FPS_TOTAL_WEIGHT over the units of an attempt that has been reported. */
double fps_round_attempt_weight(const struct fps_round *round, const struct fps_attempt *attempt);

/* Sums in unit order, so that the result does not depend on who ran what. */
void fps_round_sum_totals(const struct fps_round *round, double totals[FPS_MAX_TOTALS]);

/* The caller clears the list in the result. */
struct fps_commit fps_round_commit(const struct fps_round *round);

/* Whether a report has finite, non-negative numbers, and as many as its task calls for. */
bool fps_report_fits(const struct fps_round *round, const struct fps_report *report,
                     const struct fps_task *task);
