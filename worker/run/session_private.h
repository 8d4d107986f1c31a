/* Internals of a session, shared by session.c, failure.c, fetch.c, attempt.c and shard_io.c. */
#pragma once

#include "worker/run/run_state.h"
#include "worker/run/session.h"

enum {
    FPS_POLL_WAIT_MS = 4000
};

struct fps_session {
    const struct fps_worker_context *context;
    uint64_t run, worker;
    GThread *thread;
    atomic_bool stopping, ended;
    atomic_bool counted; /* in context->keeping_state */

    struct fps_caller rounds, inputs;
    struct fps_shard_map map;
    GMutex lock;               /* guards changes to the next */
    GHashTable *shard_clients; /* by URL */
    uint64_t retry_timeout_ms; /* for a shard server that cannot be reached */

    fps_job *job;
    struct fps_plan plan;
    fps_run_state *state;
    struct fps_cpu_share share;
    unsigned threads;
    uint64_t reserved_bytes;
    atomic_bool *is_checked; /* by unit: its input has been loaded once, and suits the app */
    atomic_uint fetch_edges; /* counts the starts and ends of fetching, so it is odd in between */
    struct fps_site_report site;
    GBytes *site_input;
};

/* failure.c */

/* Whether the error only says that the run or the worker is ending. */
bool fps_session_is_ending(const GError *error);

/* Tells both of the session's threads to end. */
void fps_session_stop_work(fps_session *session);

/* Fails the job with this error, unless it only says that the run or the worker is ending.
 * FPS_CONFLICT says that the job is too large for this worker, and lets it go on without the
 * worker. */
void fps_session_report_failure(fps_session *session, const GError *error);

/* fetch.c */

/* Loads and checks a unit's input, unless that has been done. Adds what came over the network to
 * `fetched_bytes`. Any thread. */
bool fps_session_load(fps_session *session, uint64_t unit, _Atomic uint64_t *fetched_bytes,
                      GError **error);

/* As fps_unit_inputs.get. An input that is not in memory is loaded again. */
GBytes *fps_session_input(void *session, uint64_t unit, GError **error);

/* Fetches what the server asks for, until the run ends. */
void *fps_session_fetch(void *session);

/* shard_io.c */

/* Fetches the run's shard map, and dials its servers. */
bool fps_session_update_map(fps_session *session, GError **error);
bool fps_session_reaches_all(fps_session *session);

/* Sends all that is in the run state's outbox, by table.pull or table.push. */
bool fps_session_transfer(fps_session *session, enum fps_method method, uint64_t *bytes,
                          GError **error);

/* Waits until the servers have room for the attempt's sums. */
bool fps_session_await_turn(fps_session *session, const struct fps_task *task, GError **error);

/* attempt.c */

/* Pulls, updates and pushes, and fills the zeroed `report`. FPS_STALE if the round ended without
 * us, and FPS_UNREACHABLE or FPS_DENIED if a shard server would not answer. */
bool fps_session_attempt(fps_session *session, const struct fps_task *task,
                         struct fps_report *report, GError **error);
