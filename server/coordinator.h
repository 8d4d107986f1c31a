/* The coordinator: the job queue, the registries of workers and shard servers, and their RPCs.
 * Every function here may be called from any thread. */
#pragma once

#include "server/jobs/submitted_job.h"
#include "server/server.h"

typedef struct fps_coordinator fps_coordinator;

/* `drained` lists the names of the drained workers and servers. */
fps_coordinator *fps_coordinator_new(fps_server *server, char *const *drained);
void fps_coordinator_enqueue(fps_coordinator *coordinator, fps_submitted_job *submitted);

/* False if the previous tick is still in the queue. */
bool fps_coordinator_tick(fps_coordinator *coordinator);

/* Makes running jobs take a checkpoint and stop, and starts no more. A local server cancels its
 * jobs, since nobody will resume them. */
void fps_coordinator_begin_shutdown(fps_coordinator *coordinator);
bool fps_coordinator_can_stop(const fps_coordinator *coordinator);

/* Call before the work queues finish: suspends running jobs without a checkpoint. */
void fps_coordinator_halt(fps_coordinator *coordinator);

/* Call after the work queues have finished. */
void fps_coordinator_free(fps_coordinator *coordinator);
