/* Serves /metrics and /health. Both are written beforehand, so a scraper never reaches a lane. */
#pragma once

#include "server/jobs/job.h"

typedef struct fps_monitor fps_monitor;

fps_monitor *fps_monitor_start(fps_server *server, GError **error);

/* Main thread. `moving` is the result of the control lane's tick. */
void fps_monitor_tick(fps_monitor *monitor, bool moving);

/* Control lane, on each of its ticks. */
void fps_monitor_observe(fps_monitor *monitor, const struct fps_job_owner *owner);

/* Once the lanes have finished. */
void fps_monitor_stop(fps_monitor *monitor);
