/* The shard server role: a server that has joined a coordinator, sends it heartbeats, and holds
 * shards for it in memory. It stores nothing, and decides nothing. */
#pragma once

#include "server/server.h"

typedef struct fps_shard_server fps_shard_server;

fps_shard_server *fps_shard_server_start(fps_server *server);

/* Why the coordinator has refused this server for good, or NULL. */
const GError *fps_shard_server_refusal(const fps_shard_server *shard_server);
bool fps_shard_server_is_connected(const fps_shard_server *shard_server);

/* Asks the coordinator to move the shards off this server. */
void fps_shard_server_begin_shutdown(fps_shard_server *shard_server);
bool fps_shard_server_can_stop(const fps_shard_server *shard_server);

void fps_shard_server_stop(fps_shard_server *shard_server);
