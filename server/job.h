/* A live job: the shell around one run at a time. It feeds the run events, carries
 * out its actions, and keeps the desk informed. Control lane only. */
#pragma once

#include "server/order.h"
#include "server/polls.h"
#include "server/roster.h"
#include "server/round/run.h"
#include "server/tables.h"

enum fps_job_stage {
    FPS_JOB_QUEUED,
    FPS_JOB_OPENING, /* its tables are being made */
    FPS_JOB_ACTIVE,
    FPS_JOB_SAVING,
    FPS_JOB_ENDED,
};

/* Errands come back through the owner, since the job may be gone by then. */
struct fps_job_owner {
    fps_server *server;
    const struct fps_roster *roster;
    fps_outcome_fn *on_outcome; /* passes it to fps_live_job_take_outcome */
    void *self;
};

typedef struct fps_live_job {
    const struct fps_job_owner *owner;
    fps_order *order;
    enum fps_job_stage stage;
    uint64_t run_id; /* 0 while queued */
    fps_run *run;    /* from FPS_JOB_ACTIVE on */
    unsigned restarts;
    bool announced; /* that it has started */
    struct fps_polls task_polls, fetch_polls;
    GString *rounds; /* lines that the desk does not have yet */
    bool changed;    /* since the desk last heard */
} fps_live_job;

fps_live_job *fps_live_job_new(const struct fps_job_owner *owner, fps_order *order);
void fps_live_job_free(fps_live_job *job);

/* Whether a queued job has what it needs to start. Until then it takes no other job's place. */
bool fps_live_job_is_ready(const fps_live_job *job);

/* Leaves the queue. */
void fps_live_job_open(fps_live_job *job);
void fps_live_job_take_outcome(fps_live_job *job, const struct fps_outcome *outcome);
void fps_live_job_cancel(fps_live_job *job, const char *why);
void fps_live_job_tick(fps_live_job *job, int64_t now_us);

/* These need an active job. */
void fps_live_job_worker_joined(fps_live_job *job, const struct fps_worker_entry *worker);
void fps_live_job_worker_lost(fps_live_job *job, const struct fps_worker_entry *worker);
void fps_live_job_serve_task(fps_live_job *job, fps_request *request);
void fps_live_job_serve_fetch(fps_live_job *job, fps_request *request);
