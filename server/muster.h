/* The shell around a roster: it answers heartbeats, and records who comes and goes.
 * Control lane only. */
#pragma once

#include "server/polls.h"
#include "server/roster.h"
#include "server/server.h"

struct fps_muster {
    /* Set by the owner: */
    fps_server *server;
    const struct fps_beat_reply *news; /* wake `beats` when it changes */
    void (*changed)(void *self, struct fps_worker_entry *entry, enum fps_roster_change change);
    void *self;

    struct fps_roster roster;
    struct fps_polls beats;
};

/* Routes the methods with which workers, or else shard servers, beat and leave. */
void fps_muster_start(struct fps_muster *muster, bool of_servers);
void fps_muster_tick(struct fps_muster *muster, int64_t now_us);
void fps_muster_clear(struct fps_muster *muster);

/* Records an event such as worker_joined: "worker NAME `news`". */
void fps_muster_announce(const struct fps_muster *muster, const char *name, const char *type,
                         const char *news);
