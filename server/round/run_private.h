/* The inside of a run, shared by the files of this folder. */
#pragma once

#include "server/round/run.h"

struct member {
    uint64_t worker;
    bool present, draining;
    struct fps_platform platform;
    double busy_seconds, cpu_seconds;
    struct fps_attempt_record last; /* of the last round */
    int64_t reported_us;
    /* Its last accepted attempt, ready to be replayed. The id is 0 while no probe is out. */
    struct fps_attempt probe;
};

struct fps_run {
    const fps_job *job;
    const struct fps_plan *plan;
    fps_scheduler *scheduler;
    fps_close_policy *has_enough;
    struct fps_progress progress;
    struct fps_move_counts earlier_moves; /* in the job's other runs */
    uint64_t min_workers;

    FPS_LIST(struct member) members; /* by seat */
    GHashTable *seats;               /* of the members present, by worker, plus one */
    size_t draining;
    bool workers_known;

    struct fps_round round;
    uint64_t last_attempt;
    fps_seat last_probed;
    uint64_t versions[FPS_MOST_TABLES];
    /* By unit, or NULL if units have no state: */
    uint64_t *states; /* the attempt that made its state */
    bool *anchored;   /* only its owner has that state */
    size_t anchored_count;

    bool wants_checkpoint, freezing;
    uint64_t checkpoint_after; /* round */
};

/* members.c: workers come and go */

fps_seat fps_run_seat(const fps_run *run, uint64_t worker);
void fps_run_admit(fps_run *run, const struct fps_event *event, struct fps_actions *actions);
void fps_run_drain(fps_run *run, fps_seat seat, struct fps_actions *actions);
void fps_run_lose(fps_run *run, fps_seat seat, struct fps_actions *actions);

/* Lets go of the draining workers that the run no longer needs. */
void fps_run_release_drained(fps_run *run, struct fps_actions *actions);

/* Finds owners for units that need one, and puts them to work if a round is open. */
void fps_run_place_orphans(fps_run *run, struct fps_actions *actions);

/* record.c */

void fps_run_record_round(fps_run *run, int64_t now_us, struct fps_actions *actions);

/* attempts.c: handing out work, and taking it back */

/* Makes attempts for the units that the open round still needs. */
void fps_run_dispatch(fps_run *run, struct fps_actions *actions);

/* Starts probes of idle workers. */
void fps_run_probe(fps_run *run, int64_t now_us, struct fps_actions *actions);

/* Ignores a report that is repeated or late. Fails on one that tells of an error. */
bool fps_run_take_report(fps_run *run, fps_seat seat, const struct fps_report *report,
                         int64_t now_us, struct fps_actions *actions, GError **error);

/* Notes what a committed round changed: table versions and unit states. */
void fps_run_settle(fps_run *run);
