/* The fleet: the servers that can hold shards, which are the coordinator and those that have joined
 * it. Control lane only, but a member may be used and released anywhere. */
#pragma once

#include "proto/rpc/client.h"
#include "server/cluster/heartbeat_service.h"

struct fps_server_entry {
    uint64_t id;
    char *url;          /* empty for the coordinator */
    fps_client *client; /* NULL likewise; closed once the server is given up */
    uint64_t memory_bytes;
};

struct fps_server_registry {
    struct fps_heartbeat_service heartbeats;
    GPtrArray *servers; /* the coordinator first */

    /* Set by the owner, with the muster's `server` and `news`. A server is `gone`, or asks for
     * its shards to be taken off it. */
    void (*on_lost)(void *self, const struct fps_worker_entry *server, bool gone);
    void *self;
};

void fps_server_registry_start(struct fps_server_registry *registry);
void fps_server_registry_tick(struct fps_server_registry *registry, int64_t now_us);

/* Ends the calls to shard servers that are under way. */
void fps_server_registry_cancel_calls(struct fps_server_registry *registry);
void fps_server_registry_clear(struct fps_server_registry *registry);

/* The coordinator's own connection to a living shard server. It is used only while that is up. */
fps_client *fps_server_registry_client(const struct fps_server_registry *registry, uint64_t id);

/* As many members as have room for an equal share of a job, or NULL. The caller unrefs it. */
GPtrArray *fps_server_registry_choose(const struct fps_server_registry *registry,
                                      const struct fps_plan *plan);

/* All that may be given shards. The caller unrefs it. */
GPtrArray *fps_server_registry_usable(const struct fps_server_registry *registry);

/* A method of the holdings, from any thread. It blocks, and bears with a silent server for a lease.
 * FPS_UNREACHABLE if that is lost, or has lost the run. */
bool fps_server_registry_call(fps_server *server, const struct fps_server_entry *member,
                              const atomic_bool *cancelled, enum fps_method method, void *request,
                              void *reply, GError **error);

/* Replaces such a choice with the coordinator alone. */
void fps_server_registry_keep_coordinator(const struct fps_server_registry *registry,
                                          GPtrArray *chosen);
