/* A live job, one that has not ended: the shell around one run at a time. It passes events to the
 * run, carries out its actions, and reports to the catalog service. Coordinator queue only.
 *
 *     queued ──▶ opening ──▶ active ──▶ saving ──▶ ended
 *        ▲──────────┴──────────┴──────────┘  to go on from its checkpoint, in a new run
 *
 * The first run of a federated job only gathers its sites' profiles. Merging those gives the job
 * its full plan. */
#pragma once

#include "server/jobs/job_memory.h"
#include "server/jobs/job_tables.h"
#include "server/jobs/queue/fair_share.h"
#include "server/timer.h"

enum fps_job_stage {
    FPS_JOB_QUEUED,
    FPS_JOB_OPENING, /* its tables are being made, or its sites' schemas merged */
    FPS_JOB_ACTIVE,
    FPS_JOB_SAVING,
    FPS_JOB_ENDED,
};

/* What jobs share of the coordinator. Results of table operations come back through the owner,
 * since the job may be gone by then. */
struct fps_job_owner {
    fps_server *server;
    const struct fps_membership *membership;
    struct fps_server_registry *servers;
    const GPtrArray *jobs;
    fps_table_op_result_fn *on_result; /* passes it to fps_live_job_on_result */
    void *self;
    fps_timer *timer; /* calls fps_live_job_on_timer */
    struct fps_cluster_memory *memory;
};

struct fps_checkpointing {
    uint64_t round;          /* of the newest checkpoint on the disk; 0 for none */
    uint64_t restored_round; /* from which the run began */
    int64_t since_us;        /* when the run began, or the last checkpoint ended */
    int64_t saved_us;        /* likewise, of the last that succeeded */
    bool under_way;
    char *failure;        /* why the last checkpoint failed, or NULL */
    char *suspend_reason; /* unless NULL, why the run ends after one more checkpoint */
    bool is_last;         /* the current snapshot was taken after that request */
};

/* A disk error, which a job retries rather than lose its work. A job whose servers had no room
 * after all has only `retry_us`. */
struct fps_storage_retry {
    char *message; /* NULL for none */
    uint64_t tries;
    int64_t retry_us; /* 0 while a try is under way */
};

/* The state of a streaming job. */
struct fps_stream_state {
    struct fps_long_polls polls;
    int64_t called_us;
    GBytes *tables[FPS_MAX_TABLES]; /* the model's, at the start of `round` in `run` */
    uint64_t run, round;
};

typedef struct fps_live_job {
    const struct fps_job_owner *owner;
    fps_submitted_job *submitted;
    enum fps_job_stage stage;
    uint64_t run_id; /* this and `tables` are set unless it is queued or has ended */
    fps_job_tables *tables;
    size_t servers;       /* that had its shards, when last seen */
    fps_run *run;         /* the latest; it runs only while the job is active */
    char *restart_reason; /* why it is rolling back to its checkpoint, or NULL */
    struct fps_crashes crashes;
    bool waits_for_trial; /* of another job */
    struct fps_job_share share;
    uint64_t users_revision; /* from which that has its weight */
    bool is_paused;          /* for another job, or about to be */
    int64_t next_claim_us;   /* until when no job pauses to give it memory */
    unsigned failed_claims;
    struct fps_job_memory memory;
    struct fps_checkpointing checkpoints;
    struct fps_storage_retry storage_retry;
    bool has_fitted;    /* a worker was large enough for it once, and may return */
    bool announced;     /* job_started has been recorded */
    GHashTable *absent; /* by worker id, why a worker cannot take part in the run */
    json_t *excluded;   /* the same for sites, by name, over all runs */
    int64_t timer_us;   /* when the run wants FPS_TIMER_FIRED, or 0 */
    struct fps_long_polls grant_polls, task_polls, prefetch_polls, push_polls;
    struct fps_stream_state stream;
    GString *rounds; /* lines not yet sent to the catalog service */
    bool changed;    /* since the summary was last published */
    int64_t published_us;
} fps_live_job;

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_submitted_job *submitted);
void fps_live_job_free(fps_live_job *job);

enum fps_job_readiness {
    FPS_JOB_IS_READY,
    FPS_JOB_LACKS_MEMORY, /* and nothing else; it would fit on an idle cluster */
    FPS_JOB_IS_HELD_UP,
};

/* Whether a queued job has what it needs to start. */
enum fps_job_readiness fps_live_job_readiness(const fps_live_job *job);

/* Whether users see it as running, and not as queued. */
static inline bool fps_live_job_is_running(const fps_live_job *job)
{
    return job->announced && !job->is_paused;
}

/* Fails a job that has not started, if none of its workers could ever hold it. */
void fps_live_job_check_size(fps_live_job *job);

/* The job must not have ended. */
json_t *fps_live_job_summary(const fps_live_job *job);

/* Takes a job out of the queue, and opens its shards. */
void fps_live_job_open(fps_live_job *job);
void fps_live_job_on_result(fps_live_job *job, const struct fps_table_op_result *result);

/* `by` is the user who has asked, or NULL. */
void fps_live_job_cancel(fps_live_job *job, const char *why, const char *by);
void fps_live_job_tick(fps_live_job *job, int64_t now_us);
void fps_live_job_on_timer(fps_live_job *job, int64_t now_us);

/* These send a job that has a run back to the queue. A rollback counts as a restart, too many of
 * which fail the job. The last takes one more checkpoint first, and so loses nothing. */
void fps_live_job_suspend(fps_live_job *job, const char *why);
void fps_live_job_roll_back(fps_live_job *job, const char *why);
void fps_live_job_checkpoint_and_suspend(fps_live_job *job, const char *why);

/* As the last of those, but the job goes on if that checkpoint fails. */
void fps_live_job_pause(fps_live_job *job, const fps_live_job *for_job);

/* Rolls back a job that has lost a server, and suspends one whose shards have nowhere to go. */
void fps_live_job_check_servers(fps_live_job *job);

/* Notifies an active job of a worker's health and drain state. */
void fps_live_job_on_worker(fps_live_job *job, const struct fps_worker_entry *worker);

/* False if the job's worker of that id has joined as another user than the caller. */
bool fps_live_job_is_caller(const fps_live_job *job, uint64_t worker,
                            const struct fps_principal *caller);

/* These need an active job. */
void fps_live_job_describe(fps_live_job *job, fps_request *request);
void fps_live_job_serve_map(fps_live_job *job, fps_request *request);
void fps_live_job_serve_reservation(fps_live_job *job, fps_request *request);
void fps_live_job_serve_task(fps_live_job *job, fps_request *request);
void fps_live_job_serve_prefetch(fps_live_job *job, fps_request *request);

/* Serves job.feed and job.ask, at any stage. */
void fps_live_job_serve_client(fps_live_job *job, fps_request *request);
