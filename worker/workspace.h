/* A worker's side of one run: its rows, its units' state and the attempt in hand.
 * It does no I/O. A shell, or the simulation, takes each task through:
 *
 *     begin;  while (next_pull) absorb;  update each unit;  finish;  push;  report */
#pragma once

#include "apps/app.h"
#include "worker/encode.h"

typedef struct fps_workspace fps_workspace;

/* `job` and `plan` have been checked, and must outlive the workspace. Fails if the app cannot work
 * here. */
fps_workspace *fps_workspace_new(const fps_job *job, const struct fps_plan *plan,
                                 struct fps_host host, GError **error);

/* See fps_residence. May be NULL. */
char *fps_workspace_metric_names(const fps_workspace *workspace);
void fps_workspace_free(fps_workspace *workspace);

/* Abandons whatever was in hand. `task` must last until the next call. */
bool fps_workspace_begin(fps_workspace *workspace, const struct fps_task *task, GError **error);

/* Fills the zeroed `pull`, all but its run. False if nothing more is needed. */
bool fps_workspace_next_pull(const fps_workspace *workspace, struct fps_pull *pull);
bool fps_workspace_absorb(fps_workspace *workspace, const struct fps_parcel *parcel,
                          GError **error);

/* Runs the task's unit number `index`. Calls with different `thread` numbers may run at once. */
bool fps_workspace_update(fps_workspace *workspace, size_t index, unsigned thread, GBytes *input,
                          GError **error);

/* CPU time that other processes spent on that thread's last update. */
double fps_workspace_charge(fps_workspace *workspace, unsigned thread);

/* Gives the pushes, named all but for their run, and fills in the report's totals and pushes.
 * The report already has a time for each unit that ran. */
bool fps_workspace_finish(fps_workspace *workspace, struct fps_pushes *pushes,
                          struct fps_report *report, GError **error);
