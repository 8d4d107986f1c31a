/* Control: the workers, the shard servers, the queue of jobs, and the calls that concern them.
 * Every function here may be called from any thread. */
#pragma once

#include "server/jobs/submitted_job.h"
#include "server/server.h"

typedef struct fps_coordinator fps_coordinator;

/* `drained` are names of workers. */
fps_coordinator *fps_coordinator_new(fps_server *server, char *const *drained);
void fps_coordinator_enqueue(fps_coordinator *coordinator, fps_submitted_job *submitted);

/* For the run of a named table: the members of the fleet that are usable, who will keep its
 * portions until it is released. It waits for the control lane, and may be called again. */
GPtrArray *fps_coordinator_claim_servers(fps_coordinator *coordinator, uint64_t run);
void fps_coordinator_release_servers(fps_coordinator *coordinator, uint64_t run);

/* False if the last tick is still waiting for its turn. */
bool fps_coordinator_tick(fps_coordinator *coordinator);

/* Has running jobs take a checkpoint and stop, and starts no more. A local server cancels its jobs,
 * since nobody will resume them. */
void fps_coordinator_begin_shutdown(fps_coordinator *coordinator);
bool fps_coordinator_can_stop(const fps_coordinator *coordinator);

/* Before the lanes finish: stops whatever still runs, as it is. */
void fps_coordinator_halt(fps_coordinator *coordinator);

/* Once the lanes have finished. */
void fps_coordinator_free(fps_coordinator *coordinator);
