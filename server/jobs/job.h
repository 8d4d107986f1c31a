/* A live job: the shell around one run at a time. It feeds the run events, carries
 * out its actions, and keeps the desk informed. Control lane only.
 *
 *     queued ──▶ opening ──▶ active ──▶ saving ──▶ ended
 *        ▲──────────┴──────────┴──────────┘  to go on from its checkpoint, in a new run
 *
 * The first run of a federated job only gathers its sites' surveys. It then gets its whole plan. */
#pragma once

#include "server/table/shard_group.h"
#include "server/timer.h"

enum fps_job_stage {
    FPS_JOB_QUEUED,
    FPS_JOB_OPENING, /* its tables are being made, or its sites' schema settled */
    FPS_JOB_ACTIVE,
    FPS_JOB_SAVING,
    FPS_JOB_ENDED,
};

/* Errands come back through the owner, since the job may be gone by then. */
struct fps_job_owner {
    fps_server *server;
    const struct fps_membership *membership;
    const struct fps_server_registry *servers;
    const GPtrArray *jobs;
    fps_shard_op_result_fn *on_result; /* passes it to fps_live_job_on_result */
    void *self;
    fps_timer *timer; /* calls fps_live_job_on_timer */
};

struct fps_checkpointing {
    uint64_t round;   /* of the newest that is on the disk; 0 for none */
    int64_t since_us; /* when the run began, or the last one was done with */
    bool under_way;
    char *failure;        /* of the last one, or NULL */
    char *suspend_reason; /* unless NULL, why the run is to end after one more */
    bool is_last;         /* the one under way was frozen after that was asked */
};

/* Trouble with the disk, for which a job waits rather than lose its work. */
struct fps_storage_retry {
    char *message; /* NULL for none */
    uint64_t tries;
    int64_t retry_us; /* 0 while a try is under way */
};

/* Of a standing job. */
struct fps_stream_state {
    struct fps_long_polls polls;
    int64_t called_us;
    GBytes *tables[FPS_MAX_TABLES]; /* those of the model, as of the start of `round` in `run` */
    uint64_t run, round;
};

typedef struct fps_live_job {
    const struct fps_job_owner *owner;
    fps_submitted_job *submitted;
    enum fps_job_stage stage;
    uint64_t run_id; /* and team: unless it is queued or has ended */
    fps_shard_group *shard_group;
    size_t servers;
    fps_run *run;         /* the latest; it runs only while the job is active */
    char *restart_reason; /* why it is going back to its checkpoint, or NULL */
    unsigned restarts;    /* since the last new checkpoint */
    struct fps_checkpointing checkpoints;
    struct fps_storage_retry storage_retry;
    bool announced;     /* that it has started */
    GHashTable *absent; /* why, by the id of a worker that cannot take part in the run */
    json_t *excluded;   /* likewise by name, of sites, and over all runs */
    int64_t timer_us;   /* that the run has asked for, or 0 */
    struct fps_long_polls task_polls, prefetch_polls;
    struct fps_stream_state stream;
    GString *rounds; /* lines that the desk does not have yet */
    bool changed;    /* since the desk last heard */
} fps_live_job;

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_submitted_job *submitted);
void fps_live_job_free(fps_live_job *job);

/* Whether a queued job has what it needs to start. Until then it takes no other job's place. */
bool fps_live_job_is_ready(const fps_live_job *job);

/* Of a job that has not ended. */
json_t *fps_live_job_summary(const fps_live_job *job);

/* Leaves the queue. */
void fps_live_job_open(fps_live_job *job);
void fps_live_job_on_result(fps_live_job *job, const struct fps_shard_op_result *result);
void fps_live_job_cancel(fps_live_job *job, const char *why);
void fps_live_job_tick(fps_live_job *job, int64_t now_us);
void fps_live_job_on_timer(fps_live_job *job, int64_t now_us);

/* These send a job that has a run back to the queue. To `go_back` counts as a setback, too many of
 * which fail it. To `vacate` takes one more checkpoint first, and so loses nothing. */
void fps_live_job_suspend(fps_live_job *job, const char *why);
void fps_live_job_roll_back(fps_live_job *job, const char *why);
void fps_live_job_checkpoint_and_suspend(fps_live_job *job, const char *why);

/* Tells an active job of a worker's health and duty. */
void fps_live_job_on_worker(fps_live_job *job, const struct fps_worker_entry *worker);

/* These need an active job. */
void fps_live_job_describe(fps_live_job *job, fps_request *request);
void fps_live_job_serve_task(fps_live_job *job, fps_request *request);
void fps_live_job_serve_prefetch(fps_live_job *job, fps_request *request);

/* Serves job.feed and job.ask, at any stage. */
void fps_live_job_serve_client(fps_live_job *job, fps_request *request);
