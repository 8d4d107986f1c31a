/* Looking at a job, and waiting for it. */
#pragma once

#include "ctl/ctl.h"

/* A job as last seen. Starts as zeros. */
typedef struct fps_job_view {
    struct fps_job_record record;
    json_t *summary;
} fps_job_view;

void fps_job_view_clear(fps_job_view *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_job_view, fps_job_view_clear)

bool fps_job_view_is(const fps_job_view *view, const char *state);
bool fps_job_view_has_ended(const fps_job_view *view);

/* `reference` is an id, a unique prefix of one, or a name. */
bool fps_job_view_load(fps_ctl *ctl, const char *reference, fps_job_view *view, GError **error);

/* Follows a job that has been looked at until it ends, showing its progress. FPS_TIMEOUT after
 * `timeout_seconds`, or once it has waited `start_seconds` for workers to start on. */
bool fps_watch(fps_ctl *ctl, fps_job_view *view, double timeout_seconds, double start_seconds,
               GError **error);

/* Cancels a job that has been looked at, and waits until its record says that it has ended. */
bool fps_cancel(fps_ctl *ctl, fps_job_view *view, GError **error);

/* As fps_watch, and cancels a job that times out. */
bool fps_watch_or_cancel(fps_ctl *ctl, fps_job_view *view, double timeout_seconds,
                         double start_seconds, GError **error);

/* Fails, with the job's own error, unless the job has succeeded. */
bool fps_job_view_check(const fps_job_view *view, GError **error);

/* As in "residual 8.1e-07". */
char *fps_describe_metrics(const json_t *summary);

/* One line on stdout about a job that has succeeded. */
void fps_print_success(const json_t *summary);

/* jobs.c: prints the recorded jobs that match, as JSON if the options say so. */
bool fps_list_jobs(fps_ctl *ctl, struct fps_page_query query,
                   void (*print_table)(const json_t *summaries), GError **error);

/* history.c: a table of runs on stdout. */
void fps_print_runs(const json_t *summaries);
