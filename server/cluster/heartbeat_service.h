/* The heartbeat service: the RPC shell around membership.h. It answers heartbeats, and records an
 * event for each change of membership. Coordinator queue only. */
#pragma once

#include "server/cluster/membership.h"
#include "server/long_poll.h"
#include "server/server.h"

struct fps_heartbeat_service {
    /* Set by the owner: */
    fps_server *server;
    const struct fps_heartbeat_reply *reply; /* wake `polls` when it changes */
    void (*changed)(void *self, struct fps_worker_entry *entry, enum fps_membership_change change);
    /* Whether a daemon is told of a run of `reply`; NULL for all. */
    bool (*may_know)(void *self, const struct fps_worker_entry *entry, uint64_t run);
    void *self;

    struct fps_membership membership;
    struct fps_long_polls polls;
    _Atomic uint64_t oldest_users_revision; /* that a healthy shard server has */
};

/* Routes the heartbeat and leave methods of workers, or else of shard servers. */
void fps_heartbeat_service_start(struct fps_heartbeat_service *heartbeats, bool of_servers);
void fps_heartbeat_service_tick(struct fps_heartbeat_service *heartbeats, int64_t now_us);
void fps_heartbeat_service_clear(struct fps_heartbeat_service *heartbeats);

/* Sends the shard servers the current users, and waits a little until they have them. Unlike the
 * other functions, it is for the blocking queue. */
void fps_heartbeat_service_spread_users(struct fps_heartbeat_service *heartbeats,
                                        uint64_t revision);

/* Records an event such as worker_joined: "worker NAME `message`". */
void fps_heartbeat_service_event(const struct fps_heartbeat_service *heartbeats, const char *name,
                                 const char *type, const char *message);
