/* A worker's client of its coordinator. It sends heartbeats, and keeps one session going for each
 * run that their replies list. */
#pragma once

#include "worker/options.h"

typedef struct fps_coordinator_client fps_coordinator_client;

/* `config` must outlive the client. The server need not be up yet. */
fps_coordinator_client *fps_coordinator_client_start(const struct fps_worker_config *config,
                                                     GError **error);

/* Applies the settings that may have been reloaded. */
void fps_coordinator_client_configure(fps_coordinator_client *client,
                                      const struct fps_worker_config *config);

/* Why the server has refused this worker for good, or NULL. */
const GError *fps_coordinator_client_refusal(const fps_coordinator_client *client);

/* Asks to be drained if the worker has unit state that would be lost. Returns whether it will
 * be. */
bool fps_coordinator_client_retire(fps_coordinator_client *client);
bool fps_coordinator_client_keeps_state(const fps_coordinator_client *client);

/* Tells the server that the worker is leaving, and ends every session. */
void fps_coordinator_client_stop(fps_coordinator_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_coordinator_client, fps_coordinator_client_stop)
