/* The shard service: serves pulls, pushes and the other RPCs on this server's shards, on the work
 * queues tables and rows. */
#pragma once

#include "server/server.h"

void fps_shard_service_route(fps_server *server);
