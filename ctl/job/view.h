/* The job view: the client's copy of a job's record and status. */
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

/* Fails, with the job's own error, unless the job has succeeded. */
bool fps_job_view_check(const fps_job_view *view, GError **error);
