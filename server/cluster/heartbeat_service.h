/* The shell around a roster: it answers heartbeats, and records who comes and goes.
 * Control lane only. */
#pragma once

#include "server/cluster/membership.h"
#include "server/long_poll.h"
#include "server/server.h"

struct fps_heartbeat_service {
    /* Set by the owner: */
    fps_server *server;
    const struct fps_heartbeat_reply *reply; /* wake `beats` when it changes */
    void (*changed)(void *self, struct fps_worker_entry *entry, enum fps_membership_change change);
    void *self;

    struct fps_membership membership;
    struct fps_long_polls polls;
};

/* Routes the methods with which workers, or else shard servers, beat and leave. */
void fps_heartbeat_service_start(struct fps_heartbeat_service *heartbeats, bool of_servers);
void fps_heartbeat_service_tick(struct fps_heartbeat_service *heartbeats, int64_t now_us);
void fps_heartbeat_service_clear(struct fps_heartbeat_service *heartbeats);

/* Records an event such as worker_joined: "worker NAME `news`". */
void fps_heartbeat_service_event(const struct fps_heartbeat_service *heartbeats, const char *name,
                                 const char *type, const char *news);
