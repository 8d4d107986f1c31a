/* The shard service: serves the methods table.* on this server's shards, on the work queue tables.
 */
#pragma once

#include "server/server.h"

void fps_shard_service_route(fps_server *server);

/* Any thread. */
struct fps_server_load fps_shard_service_load(const fps_server *server);
