/* The history service: the RPCs that import past runs, prune them, and pin the store against
 * garbage collection. It runs on the catalog queue. */
#pragma once

#include "server/server.h"

typedef struct fps_history_service fps_history_service;

fps_history_service *fps_history_service_new(fps_server *server);

/* Call after the work queues have finished. */
void fps_history_service_free(fps_history_service *service);
