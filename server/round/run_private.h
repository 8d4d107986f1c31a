/* The inside of a run, shared by the files of this folder. */
#pragma once

#include "server/round/clocks.h"
#include "server/round/gradient_code.h"
#include "server/round/run.h"

struct worker {
    uint64_t id;
    bool present, draining;
    struct fps_platform platform;
    char blas[FPS_MAX_VARIANT_BYTES]; /* as last reported */
    double busy_seconds, cpu_seconds;
    struct fps_attempt_record last; /* of the last round */
    int64_t reported_us;
    /* Its last accepted attempt, ready to be replayed. The id is 0 while no probe is out. */
    struct fps_attempt probe;

    uint64_t accepted, cancelled; /* its latest attempt of each kind */
    uint64_t counted, missed, faults;
    char *fault; /* the reason for its last fault, or NULL */
    uint64_t cached_bytes;
    bool away; /* it has not called since its attempt was cancelled */
    uint64_t next_unit;

    bool has_reported; /* it is a site, and has sent its site report */
    struct fps_site_report site_report;
    uint64_t site; /* its unit, or FPS_NO_UNIT */
};

/* What sampled rounds have shown of a unit. */
struct unit_history {
    char *site;     /* the name of the site whose unit it is, or NULL */
    uint64_t drawn; /* one more than the last round that it was in; 0 for none */
    double utility; /* as last reported */
    double fixed_seconds, compute_seconds; /* smoothed; the latter for all its work */
    double work_fraction;                  /* that it was last asked for; 0 for all */
    double miss_rate;                      /* of deadlines, smoothed */
    uint64_t deadlines;                    /* how many it has run under */
    unsigned missed_in_a_row;
};

/* A synchronization policy: hands out a round's work, and decides when the round closes. */
struct fps_close_policy {
    /* Makes attempts for what the open round still needs. */
    void (*dispatch)(fps_run *run, struct fps_actions *actions);
    /* Asked after every event. It may ask for a timer. */
    bool (*has_enough)(fps_run *run, struct fps_actions *actions);
    /* Optional: sets the weights of the accepted attempts, and the round's scale and rate
     * factor. */
    void (*set_weights)(fps_run *run);
    bool carries_over; /* attempts that are open at the close go on, rather than be cancelled */
};

extern const struct fps_close_policy fps_close_barrier, fps_close_deadline, fps_close_async,
    fps_close_coded;

struct fps_run {
    const fps_job *job;
    const struct fps_plan *plan;
    fps_scheduler *scheduler;
    const struct fps_close_policy *close; /* of the open round */
    int64_t now_us, timer_us;
    struct fps_progress progress;
    struct fps_move_counts earlier_moves; /* in the job's other runs */
    uint64_t min_workers;

    FPS_LIST(struct worker) workers; /* by rank */
    GHashTable *ranks;               /* rank + 1 of each present worker, by id */
    struct fps_clocks clocks;        /* by rank, of workers whose attempts carry over */
    size_t draining;
    bool workers_known;

    struct fps_round round;
    double stage_cpu_seconds[FPS_MAX_STAGES], round_cpu_seconds; /* since the last commit */
    GBytes *batch;                                               /* of the open round, or NULL */
    uint64_t last_attempt;
    fps_worker_rank last_probed;
    uint64_t versions[FPS_MAX_TABLES];
    /* By unit, or NULL if units have no state: */
    uint64_t *states; /* the attempt that made its state */
    bool *owner_only; /* only its owner has that state */
    size_t owner_only_count;

    size_t servers; /* as of the last reservation */
    bool is_folding;
    bool wants_checkpoint, taking_snapshot;
    uint64_t checkpoint_after; /* round */

    struct unit_history *unit_history; /* by unit, if the app sends gradients */
    const struct fps_replay_log *replay_log;
    size_t replay_at;
    int64_t quorum_us;     /* when the open round had its quorum; 0 before */
    double quorum_seconds; /* how long that usually takes */
    struct fps_gradient_code code;
};

/* workers.c: joining, draining and loss */

fps_worker_rank fps_run_rank(const fps_run *run, uint64_t worker);
void fps_run_add_worker(fps_run *run, const struct fps_event *event, struct fps_actions *actions);
void fps_run_drain(fps_run *run, fps_worker_rank rank, struct fps_actions *actions);
void fps_run_lose_worker(fps_run *run, fps_worker_rank rank, struct fps_actions *actions);

/* Lets go of the draining workers that the run no longer needs. */
void fps_run_release_drained(fps_run *run, struct fps_actions *actions);

/* Finds owners for units that need one, and puts them to work if a round is open. */
void fps_run_place_unassigned(fps_run *run, struct fps_actions *actions);

/* record.c */

void fps_run_record_round(fps_run *run, int64_t now_us, struct fps_actions *actions);

/* lifecycle.c: opening and closing */

void fps_run_open_round(fps_run *run, struct fps_actions *actions);

void fps_run_on_batch(fps_run *run, GBytes *batch, struct fps_actions *actions);

/* After each event: closes the open round if it has enough, and otherwise backs up late
 * attempts. */
void fps_run_advance_round(fps_run *run, struct fps_actions *actions);

/* Requests a timer, so that has_enough is called again by this time. */
static inline void fps_run_wake_at(fps_run *run, int64_t when_us, struct fps_actions *actions)
{
    if (run->timer_us == 0 || when_us < run->timer_us)
        run->timer_us = actions->timer_us = when_us;
}

/* sites.c: the workers of a federated job */

void fps_run_on_site_report(fps_run *run, fps_worker_rank rank,
                            const struct fps_site_report *report, struct fps_actions *actions);

/* Gives a unit to each site that has loaded its data and has none. */
void fps_run_assign_site_units(fps_run *run);

/* Before the first round: a site that the job names and that is not there, or NULL. */
const char *fps_run_missing_site(const fps_run *run);

/* A site that is present but has not loaded its data, or FPS_NO_RANK. */
fps_worker_rank fps_run_reading_site(const fps_run *run);

uint64_t fps_run_site_records(const fps_run *run);

/* robust_totals.c: Byzantine or faulty sites */

/* Whether the open round has too few updates for the job's rule, or even too few sites at work. */
bool fps_run_lacks_updates(const fps_run *run);
bool fps_run_lacks_sites(const fps_run *run);

/* Makes up for a lack of sites with ones that were not chosen, or have joined since. */
void fps_run_add_reserve_sites(fps_run *run, struct fps_actions *actions);

/* Ends an attempt whose report was faulty. False if the round has had too many faults. */
bool fps_run_tolerate_fault(fps_run *run, struct fps_attempt *attempt, const char *fault,
                            struct fps_actions *actions);

/* Bounds each site's totals by those of the others. */
void fps_run_clamp_totals(fps_run *run);
void fps_run_make_commit_robust(const fps_run *run, struct fps_commit *commit);

/* select.c: who takes part */

/* Leaves due only the units that the open round is to run. */
void fps_run_sample_units(fps_run *run);

/* Marks in `chosen` up to `count` sites that have no open attempt, by the job's policy. */
void fps_run_choose_sites(fps_run *run, size_t count, bool *chosen);

/* work_fraction.c: how long sites take, and how much slow ones are asked for */

void fps_run_record_report(fps_run *run, const struct fps_attempt *attempt);
void fps_run_record_miss(fps_run *run, const struct fps_attempt *attempt);
double fps_unit_history_seconds(const struct unit_history *history);

/* The median over the sites that are present and have been timed; 0 without any. */
double fps_run_typical_seconds(const fps_run *run);
double fps_run_work_fraction(const fps_run *run, const struct unit_history *history,
                             double typical_seconds);

/* push_budget.c */

/* For a task that is being handed out. */
uint64_t fps_run_free_push_bytes(const fps_run *run);
void fps_run_want_push(fps_run *run, fps_worker_rank rank, const struct fps_event *event);
void fps_run_on_folded(fps_run *run);

/* Has accepted attempts folded, and lets waiting ones push as far as there is room. */
void fps_run_grant_pushes(fps_run *run, struct fps_actions *actions);

/* backups.c */

/* Has idle workers run copies of attempts that are late. */
void fps_run_back_up(fps_run *run, struct fps_actions *actions);

/* attempts.c: handing out work, and taking it back */

/* The result is valid until the next attempt is made. */
struct fps_attempt *fps_run_new_attempt(fps_run *run, fps_worker_rank rank);
void fps_run_add_unit(fps_run *run, struct fps_attempt *attempt, uint64_t unit);

/* Gives each unit that is due to its owner. */
void fps_run_dispatch_to_owners(fps_run *run, struct fps_actions *actions);

/* Drops an attempt, and has its worker stop. */
void fps_run_cancel(fps_run *run, struct fps_attempt *attempt, struct fps_actions *actions);

/* Starts probes of idle workers. */
void fps_run_probe(fps_run *run, int64_t now_us, struct fps_actions *actions);

/* Ignores a report that is repeated or late. Fails on one that carries an error. */
bool fps_run_take_report(fps_run *run, fps_worker_rank rank, const struct fps_report *report,
                         struct fps_actions *actions, GError **error);

/* Records what a committed round changed: table versions and unit states. */
void fps_run_finish_commit(fps_run *run);
