/* A daemon's heartbeat to its coordinator, on a thread and a connection of its own. */
#pragma once

#include "proto/rpc/client.h"
#include "proto/rpc/users.h"

typedef struct fps_heartbeat fps_heartbeat;

struct fps_heartbeat_options {
    const char *url;
    const struct fps_credentials *credentials;
    enum fps_method method, leave_method;
    char *name; /* must outlive the heartbeat */
    uint64_t threads;
    /* Runs on the heartbeat's thread, before the next heartbeat is sent. `identity` has just the
     * fields that identify this daemon in a call. */
    void (*on_reply)(void *self, const struct fps_heartbeat_reply *reply,
                     struct fps_heartbeat_request identity);
    void *self;
    struct fps_memory_limits limits;
    char *datasets; /* as in fps_heartbeat_request; NULL for none */
    char *own_url;  /* this and the rest: of a shard server */
    struct fps_server_load (*measure_load)(void *self);
    void (*on_users)(void *self, fps_users *users); /* before `on_reply`, when they have changed */
};

/* The coordinator need not be up yet. */
fps_heartbeat *fps_heartbeat_start(struct fps_heartbeat_options options);

/* Why the coordinator has refused this daemon for good, or NULL. */
const GError *fps_heartbeat_refusal(const fps_heartbeat *heartbeat);

/* Whether the last heartbeat was answered. */
bool fps_heartbeat_is_connected(const fps_heartbeat *heartbeat);

/* Calls a method that only needs to know who is calling, and does not wait long. */
bool fps_heartbeat_call(fps_heartbeat *heartbeat, enum fps_method method);

/* Tells the coordinator that the daemon is leaving. */
void fps_heartbeat_stop(fps_heartbeat *heartbeat);
