/* The depot serves the store over RPC, on the disk lane. */
#pragma once

#include "server/server.h"

typedef struct fps_depot fps_depot;

fps_depot *fps_depot_new(fps_server *server);

/* Drops uploads that were abandoned, and keeps the free space up to date. Main thread. */
void fps_depot_tick(fps_depot *depot);

/* Once the lanes have finished. */
void fps_depot_free(fps_depot *depot);
