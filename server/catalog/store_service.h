/* The store service: serves the blob store over RPC, on the disk queue. */
#pragma once

#include "server/server.h"

typedef struct fps_store_service fps_store_service;

fps_store_service *fps_store_service_new(fps_server *server);

/* Drops uploads that were abandoned, and keeps the free space up to date. Main thread. */
void fps_store_service_tick(fps_store_service *service);

/* Call after the work queues have finished. */
void fps_store_service_free(fps_store_service *service);
