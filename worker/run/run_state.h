/* A worker's side of one run: its rows, its units' state and the current attempt.
 * It does no I/O. A shell, or the simulation, takes each task through:
 *
 *     begin;  pull;  update each unit;  finish;  push;  report
 *
 * To pull or push, route the outbox and send each server its messages, until nothing is left.
 * Threads may handle different servers at once. */
#pragma once

#include "apps/app.h"
#include "proto/wire/messages.h"
#include "proto/wire/outbox.h"
#include "worker/cache/row_cache.h"

typedef struct fps_run_state fps_run_state;

/* `job` and `plan` have been checked, and must outlive the run state. Fails if the app cannot work
 * here. */
fps_run_state *fps_run_state_new(const fps_job *job, const struct fps_plan *plan,
                                 struct fps_worker_env env, GError **error);

const struct fps_worker_state *fps_run_state_app_state(const fps_run_state *run_state);
void fps_run_state_free(fps_run_state *run_state);

/* Refuses a task that does not fit the job. */
bool fps_run_state_check(const fps_run_state *run_state, const struct fps_task *task,
                         GError **error);

/* Abandons the previous attempt. `task` has been checked. It must last until the next call.
 * FPS_CONFLICT if no unit fits in memory. */
bool fps_run_state_begin(fps_run_state *run_state, const struct fps_task *task,
                         struct fps_unit_inputs inputs, GError **error);

/* How many of the task's units, from the first, may be run. */
size_t fps_run_state_units(const fps_run_state *run_state);

struct fps_outbox *fps_run_state_outbox(fps_run_state *run_state);

/* Fill a message that has only its run, and return false if the server has nothing to get. Its
 * chunks are borrowed, so clear only their list. */
bool fps_run_state_next_pull(fps_run_state *run_state, size_t server, struct fps_pull *pull);
bool fps_run_state_next_push(fps_run_state *run_state, size_t server, struct fps_push *push);

/* These take the answers. */
bool fps_run_state_insert(fps_run_state *run_state, const struct fps_pull *pull,
                          const struct fps_rows_reply *reply, GError **error);
void fps_run_state_pushed(fps_run_state *run_state, const struct fps_push *push);

/* Runs the task's unit number `index`. Calls with different `thread` numbers may run at once. */
bool fps_run_state_update(fps_run_state *run_state, size_t index, unsigned thread, GError **error);

/* Lets the updates of this attempt stop early, if it is the current attempt or the next. Any
 * thread. A later attempt may be cancelled too, and is then simply run again. */
void fps_run_state_cancel(fps_run_state *run_state, uint64_t attempt);

/* FPS_CANCELLED if the current attempt is no longer wanted. */
bool fps_run_state_is_wanted(const fps_run_state *run_state, GError **error);

/* CPU time that other processes spent on that thread's last update. */
double fps_run_state_child_cpu_seconds(fps_run_state *run_state, unsigned thread);

/* Puts the attempt's contribution into the outbox, and fills in the report's totals. The report
 * already has a time for each unit that ran. */
bool fps_run_state_finish(fps_run_state *run_state, struct fps_report *report, GError **error);

/* How much of the contribution is sums, which servers can fold. */
uint64_t fps_run_state_summed_bytes(const fps_run_state *run_state);
