/* A worker's link to its server. It keeps one session going for each run that its heartbeat
 * hears of. */
#pragma once

#include "worker/options.h"

typedef struct fps_coordinator_client fps_coordinator_client;

/* `config` must outlive the link. The server need not be up yet. */
fps_coordinator_client *fps_coordinator_client_start(const struct fps_worker_config *config,
                                                     GError **error);

/* Why the server will not have this worker, or NULL while there is hope. */
const GError *fps_coordinator_client_refusal(const fps_coordinator_client *link);

/* Asks to be drained if it keeps state that would be lost, and says whether it will be. */
bool fps_coordinator_client_retire(fps_coordinator_client *link);
bool fps_coordinator_client_keeps_state(const fps_coordinator_client *link);

/* Tells the server that the worker is leaving, and ends every session. */
void fps_coordinator_client_stop(fps_coordinator_client *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_coordinator_client, fps_coordinator_client_stop)
