/* A run: one go at a job, from gathering workers to the last commit.
 *
 * This is the coordinator's core. It takes events and returns actions, and has no sockets, clocks,
 * files or threads, so the simulation runs the very code that the server does. Events may be
 * repeated or late.
 *
 *     waiting ──▶ loading ──▶ running ◀──▶ committing ──▶ finished
 *                                               any ──▶ failed, or lost */
#pragma once

#include "apps/app.h"
#include "common/os/platform.h"
#include "server/round/provenance.h"
#include "server/round/round.h"
#include "server/scheduler/scheduler.h"

enum fps_run_phase {
    FPS_RUN_WAITING,    /* there are fewer workers than the job asks for */
    FPS_RUN_LOADING,    /* workers are fetching their first units */
    FPS_RUN_RUNNING,    /* a round is open */
    FPS_RUN_COMMITTING, /* the shards are applying it */
    FPS_RUN_FINISHED,
    FPS_RUN_PROFILED, /* the sites have sent their profiles, so the plan can be completed */
    FPS_RUN_FAILED,   /* the job has failed */
    FPS_RUN_LOST,     /* a lost worker had unit state, so the job must roll back */
};

enum fps_event_type {
    FPS_WORKER_JOINED,   /* also cancels a drain */
    FPS_WORKER_DRAINING, /* it is to hand its units over, and then leave */
    FPS_WORKER_LOST,
    FPS_WORKERS_KNOWN, /* every worker that was there before the run has been announced */
    FPS_REPORTED,
    FPS_FETCHED,
    FPS_PUSH_WANTED,
    FPS_COMMITTED,
    FPS_PUSHES_FOLDED,
    FPS_CHECKPOINT_WANTED, /* of the first round after `round` at which one is possible */
    FPS_SNAPSHOT_TAKEN,
    FPS_BATCH_ARRIVED, /* ignored unless fps_run_awaits_input */
    FPS_TIMER_FIRED,   /* see fps_actions; one that comes early or twice does no harm */
};

struct fps_event {
    enum fps_event_type type;
    int64_t now_us;
    uint64_t worker;
    const char *name; /* this and the next two: of a worker that joined */
    unsigned threads;
    const struct fps_platform *platform; /* may be NULL */
    const struct fps_report *report;
    const struct fps_prefetch_request *fetched;
    const struct fps_reservation *reservation;
    size_t servers; /* with that: how many have the run's shards */
    uint64_t round;
    const struct fps_optimizer_stats *optimizer_stats; /* of a commit */
    GBytes *batch;
};

/* What one worker did in a round, over all its accepted attempts. */
struct fps_attempt_record {
    const char *worker; /* lasts as long as the run */
    size_t units;
    struct fps_attempt_times times;
    double work_fraction; /* as in a task */
    double weight;        /* of its gradient; 0 stands for 1 */
    uint64_t staleness;   /* how many commits came between its pull and this one */
    uint64_t step;        /* under a bound on staleness: how many it has now taken */
    size_t backed_up;     /* of its units, those that it ran for a worker that was late */
};

struct fps_round_record {
    uint64_t round, kind;
    uint64_t iteration; /* that it was part of, from 1 */
    double seconds;
    double metrics[FPS_MAX_METRICS];
    FPS_LIST(struct fps_attempt_record) attempts;
};

/* What the shell must do after an event. Starts as zeros. */
struct fps_actions {
    bool new_tasks;      /* ask fps_run_task again for workers that are waiting */
    bool new_prefetches; /* and fps_run_prefetch */
    bool new_grants;     /* and fps_run_may_push */
    /* Have the servers apply `commit`, and answer with FPS_COMMITTED, or if it only folds with
     * FPS_PUSHES_FOLDED. */
    bool has_commit;
    struct fps_commit commit;
    /* The tables and all units' state are on the servers. Have them take a snapshot, and
     * answer with FPS_SNAPSHOT_TAKEN. The round goes on meanwhile, but is not committed. */
    bool snapshot;
    int64_t timer_us; /* unless 0, send FPS_TIMER_FIRED at this time */
    bool has_record;  /* a round has ended */
    struct fps_round_record record;
    struct fps_notices notices;
    const char *execution_plan_note; /* see struct fps_driver */
};

void fps_actions_clear(struct fps_actions *actions);

struct fps_straggler_counts {
    uint64_t missed; /* attempts that a round went on without */
    uint64_t backups, backups_won;
};

struct fps_progress {
    enum fps_run_phase phase;
    char *error; /* why the run has failed or is lost */
    struct fps_driver driver;
    GStrv metric_names;  /* the app's, unless workers gave others */
    char *plugin_digest; /* NULL unless workers gave one */
    int64_t started_us, last_commit_us;
    uint64_t pulled_bytes, pushed_bytes;
    double cpu_seconds; /* of updates, on all workers */
    struct fps_straggler_counts stragglers;
    bool timing_matters;              /* the model may depend on who was there, or how fast */
    struct fps_provenance provenance; /* of the committed rounds */
    /* The time of all rounds, shared among the plan's stages as their CPU time was. */
    double stage_seconds[FPS_MAX_STAGES];
};

/* Checkpoint metadata: a job's state at the start of a round, except its tables and unit state. */
struct fps_checkpoint_meta {
    struct fps_driver driver; /* with no rounds, the job is at its beginning */
    int64_t started_us;       /* 0 before the first round */
    uint64_t pulled_bytes, pushed_bytes;
    struct fps_move_counts moves;
    double cpu_seconds;
    struct fps_straggler_counts stragglers;
    bool timing_matters;
    struct fps_provenance provenance;
};

struct fps_run_worker_info {
    uint64_t worker;
    const char *name;
    bool present;
    size_t units;
    unsigned threads;
    const struct fps_platform *platform;
    const char *blas; /* empty unless it has used one for this job */
    double busy_seconds, cpu_seconds;
    double speed;                       /* see fps_scheduler_speed */
    struct fps_attempt_times last;      /* in the last round; zeros if it had no part in that */
    const struct fps_site_report *site; /* NULL unless it is a site that has read its data */
    uint64_t counted, missed, faults;   /* counts of its attempts */
    const char *fault;                  /* the reason for its last fault, or NULL */
    uint64_t cached_bytes;              /* the peak size of its feature cache */
};

/* A site took part in a round, with this work fraction. */
struct fps_replay_entry {
    uint64_t round;
    char *site;
    double work_fraction;
};

/* The choices that an earlier run made from measured speed, in the order of their rounds. */
struct fps_replay_log {
    FPS_LIST(struct fps_replay_entry) entries;
};

typedef struct fps_run fps_run;

/* `job` and `plan` have been checked, and must outlive the run. `from` is NULL for a job that has
 * never started. Otherwise the run resumes from it, without waiting for min_workers. */
fps_run *fps_run_new(const fps_job *job, const struct fps_plan *plan,
                     const struct fps_checkpoint_meta *from);
void fps_run_free(fps_run *run);

/* Makes the run follow `replay_log` in place of its own choices. The log must outlive the run. */
void fps_run_replay(fps_run *run, const struct fps_replay_log *replay_log);

/* Records that a program other than a worker takes part, with this version of flexps. */
void fps_run_add_version(fps_run *run, const char *version);

void fps_run_step(fps_run *run, const struct fps_event *event, struct fps_actions *actions);

/* What a worker should be doing, or NULL. The same task comes back until it is reported. */
const struct fps_task *fps_run_task(fps_run *run, uint64_t worker, int64_t now_us);

/* Adds the inputs that a worker should fetch next, and the attempt that it should give up. */
void fps_run_prefetch(fps_run *run, uint64_t worker, struct fps_prefetch_reply *wanted);

/* Whether an attempt that has sent FPS_PUSH_WANTED need wait no longer. */
bool fps_run_may_push(fps_run *run, uint64_t worker, uint64_t attempt);

const struct fps_progress *fps_run_progress(const fps_run *run);
struct fps_move_counts fps_run_moves(const fps_run *run);

/* The result shares the run's solver state, so it is valid only until the next event. */
struct fps_checkpoint_meta fps_run_checkpoint_meta(const fps_run *run);

/* See fps_scheduler_model. Its ranks are the indices of fps_run_worker. */
const fps_capacity *fps_run_model(const fps_run *run, uint64_t kind);

/* Every worker that has taken part, in the order of joining. */
size_t fps_run_worker_count(const fps_run *run);
struct fps_run_worker_info fps_run_worker(const fps_run *run, size_t index);
bool fps_run_has_worker(const fps_run *run, uint64_t worker);

/* Whether the run goes on without a worker that reports an error, rather than fail. Once a job has
 * shown that it can run, no new worker's lack of memory or of a plug-in ends it. */
bool fps_run_survives_worker_error(const fps_run *run, const struct fps_prefetch_request *request);

/* Whether the open round waits for a batch of its stream. */
bool fps_run_awaits_input(const fps_run *run);

/* Whether the run cannot go on until a worker joins. */
bool fps_run_lacks_workers(const fps_run *run);

/* Whom or what the run waits for, in words, or NULL if it has ended. */
char *fps_run_wait_reason(const fps_run *run);

/* The same words for a job that has too few workers. `missing` is a site that it names, or NULL. */
char *fps_describe_shortage(const fps_job *job, size_t workers, uint64_t wanted,
                            const char *missing);
