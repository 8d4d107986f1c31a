/* The staff: the workers, and which of them are drained. Control lane only. */
#pragma once

#include "server/cluster/heartbeat_service.h"

struct fps_worker_registry {
    struct fps_heartbeat_service heartbeats;
    GHashTable *drained; /* names, connected or not */

    /* Set by the owner, with the muster's `server` and `news`: */
    const GPtrArray *jobs;            /* of fps_live_job; they are told of every change */
    void (*after_change)(void *self); /* after they have been */
    void *self;
};

/* `drained` are names from the catalog. */
void fps_worker_registry_start(struct fps_worker_registry *registry, char *const *drained);
void fps_worker_registry_tick(struct fps_worker_registry *registry, int64_t now_us);
void fps_worker_registry_clear(struct fps_worker_registry *registry);
