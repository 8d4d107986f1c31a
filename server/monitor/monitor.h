/* Monitoring over HTTP: serves /metrics and /health. Both are prepared in advance, so a scrape
 * never waits for a work queue. */
#pragma once

#include "server/jobs/job.h"

typedef struct fps_monitor fps_monitor;

fps_monitor *fps_monitor_start(fps_server *server, GError **error);

/* Main thread. `responsive` is the result of fps_coordinator_tick. */
void fps_monitor_tick(fps_monitor *monitor, bool responsive);

/* Call on the coordinator queue, on each of its ticks. */
void fps_monitor_observe(fps_monitor *monitor, const struct fps_job_owner *owner);

/* Call after the work queues have finished. */
void fps_monitor_stop(fps_monitor *monitor);
