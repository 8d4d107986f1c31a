/* Serves this server's shards over RPC, on the tables lane. */
#pragma once

#include "server/server.h"

void fps_tables_route(fps_server *server);
