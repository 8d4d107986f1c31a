/* The fleet: the servers that can hold shards, which are the coordinator and those that have joined
 * it. Control lane only, but a member may be used and released anywhere. */
#pragma once

#include "proto/client.h"
#include "server/muster.h"

struct fps_fleet_member {
    uint64_t id;
    char *url;          /* empty for the coordinator */
    fps_client *client; /* NULL likewise; closed once the server is given up */
    uint64_t memory_bytes;
};

struct fps_fleet {
    struct fps_muster muster;
    GPtrArray *members; /* the coordinator first */

    /* Set by the owner, with the muster's `server` and `news`. A server is `gone`, or asks for
     * its shards to be taken off it. */
    void (*loses)(void *self, const struct fps_worker_entry *server, bool gone);
    void *self;
};

void fps_fleet_start(struct fps_fleet *fleet);
void fps_fleet_tick(struct fps_fleet *fleet, int64_t now_us);

/* Ends the calls to shard servers that are under way. */
void fps_fleet_hang_up(struct fps_fleet *fleet);
void fps_fleet_clear(struct fps_fleet *fleet);

/* The coordinator's own connection to a living shard server. It is used only while that is up. */
fps_client *fps_fleet_client(const struct fps_fleet *fleet, uint64_t id);

/* As many members as have room for an equal share of a job, or NULL. The caller unrefs it. */
GPtrArray *fps_fleet_choose(const struct fps_fleet *fleet, const struct fps_plan *plan);

/* All that may be given shards. The caller unrefs it. */
GPtrArray *fps_fleet_usable(const struct fps_fleet *fleet);

/* A method of the holdings, from any thread. It blocks, and bears with a silent server for a lease.
 * FPS_UNREACHABLE if that is lost, or has lost the run. */
bool fps_fleet_call(fps_server *server, const struct fps_fleet_member *member,
                    const atomic_bool *give_up, enum fps_method method, void *request, void *reply,
                    GError **error);

/* Replaces such a choice with the coordinator alone. */
void fps_fleet_keep_own(const struct fps_fleet *fleet, GPtrArray *chosen);
