/* Control: the workers, the shard servers, the queue of jobs, and the calls that concern them.
 * Every function here may be called from any thread. */
#pragma once

#include "server/order.h"
#include "server/server.h"

typedef struct fps_control fps_control;

/* `drained` are names of workers. */
fps_control *fps_control_new(fps_server *server, char *const *drained);
void fps_control_enqueue(fps_control *control, fps_order *order);

/* For the run of a named table: the members of the fleet that are usable, who will keep its
 * portions until it is released. It waits for the control lane, and may be called again. */
GPtrArray *fps_control_claim_servers(fps_control *control, uint64_t run);
void fps_control_release_servers(fps_control *control, uint64_t run);

/* False if the last tick is still waiting for its turn. */
bool fps_control_tick(fps_control *control);

/* Has running jobs take a checkpoint and stop, and starts no more. A local server cancels its jobs,
 * since nobody will resume them. */
void fps_control_wind_down(fps_control *control);
bool fps_control_has_wound_down(const fps_control *control);

/* Before the lanes finish: stops whatever still runs, as it is. */
void fps_control_halt(fps_control *control);

/* Once the lanes have finished. */
void fps_control_free(fps_control *control);
