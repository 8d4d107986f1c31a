/* Serves this server's shards over RPC, on the lanes tables and rows. */
#pragma once

#include "server/server.h"

void fps_shard_service_route(fps_server *server);
