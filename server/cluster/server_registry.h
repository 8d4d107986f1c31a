/* The server registry: the servers that can hold shards, which are the coordinator and the shard
 * servers that have joined it. Coordinator queue only, but an entry may be used and released on any
 * thread. */
#pragma once

#include "proto/rpc/client.h"
#include "server/cluster/heartbeat_service.h"

struct fps_server_entry {
    uint64_t id;
    char *url;          /* empty for the coordinator */
    fps_client *client; /* NULL for the coordinator; closed once the server is dead */
    uint64_t memory_bytes;
};

struct fps_server_registry {
    struct fps_heartbeat_service heartbeats;
    GPtrArray *servers; /* the coordinator first */

    /* Set by the owner, as are `heartbeats.server` and `heartbeats.reply`. Called when a server is
     * `gone`, or asks for its shards to be moved off it. */
    void (*on_lost)(void *self, const struct fps_worker_entry *server, bool gone);
    void *self;
};

void fps_server_registry_start(struct fps_server_registry *registry);
void fps_server_registry_tick(struct fps_server_registry *registry, int64_t now_us);

/* Ends the calls to shard servers that are under way. */
void fps_server_registry_cancel_calls(struct fps_server_registry *registry);
void fps_server_registry_clear(struct fps_server_registry *registry);

/* The coordinator's client of a living shard server. A server is usable only while connected. */
fps_client *fps_server_registry_client(const struct fps_server_registry *registry, uint64_t id);

/* As many servers as have memory for an equal share of a job, or NULL. The caller unrefs the
 * array. */
GPtrArray *fps_server_registry_choose(const struct fps_server_registry *registry,
                                      const struct fps_plan *plan);

/* All servers that may be given shards, most memory first. The caller unrefs the array. */
GPtrArray *fps_server_registry_usable(const struct fps_server_registry *registry);

/* Calls a method of a server's shard registry, from any thread. Blocks, and retries a silent server
 * for one lease. FPS_UNREACHABLE if the server is lost, or has lost the run. */
bool fps_server_registry_call(fps_server *server, const struct fps_server_entry *target,
                              const atomic_bool *cancelled, enum fps_method method, void *request,
                              void *reply, GError **error);

/* Replaces the servers in `chosen` with the coordinator alone. */
void fps_server_registry_keep_coordinator(const struct fps_server_registry *registry,
                                          GPtrArray *chosen);
