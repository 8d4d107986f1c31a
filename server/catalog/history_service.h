/* The history service: the RPCs that import past runs, record that they were fetched, prune them,
 * and pin the store against garbage collection. It also drives retention. It runs on the catalog
 * queue. */
#pragma once

#include "server/server.h"

typedef struct fps_history_service fps_history_service;

fps_history_service *fps_history_service_new(fps_server *server);

/* Catalog queue only. */
void fps_history_service_tick(fps_history_service *service);
void fps_history_service_on_job_end(fps_history_service *service);

/* Call after the work queues have finished. */
void fps_history_service_free(fps_history_service *service);
