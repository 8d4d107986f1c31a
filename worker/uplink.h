/* A worker's link to its server. It keeps one session going for each run that its heartbeat
 * hears of. */
#pragma once

#include "worker/options.h"

typedef struct fps_uplink fps_uplink;

/* `config` must outlive the link. The server need not be up yet. */
fps_uplink *fps_uplink_start(const struct fps_worker_config *config, GError **error);

/* Why the server will not have this worker, or NULL while there is hope. */
const GError *fps_uplink_refusal(const fps_uplink *link);

/* Asks to be drained if it keeps state that would be lost, and says whether it will be. */
bool fps_uplink_retire(fps_uplink *link);
bool fps_uplink_keeps_state(const fps_uplink *link);

/* Tells the server that the worker is leaving, and ends every session. */
void fps_uplink_stop(fps_uplink *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_uplink, fps_uplink_stop)
