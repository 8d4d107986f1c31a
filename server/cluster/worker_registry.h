/* The worker registry: the workers, their draining and their calibration. Coordinator queue
 * only. */
#pragma once

#include "server/cluster/heartbeat_service.h"

struct fps_worker_registry {
    struct fps_heartbeat_service heartbeats;
    GHashTable *drained; /* names, connected or not */

    /* Set by the owner, as are `heartbeats.server` and `heartbeats.reply`: */
    const GPtrArray *jobs;            /* of fps_live_job; notified of every change */
    void (*after_change)(void *self); /* called after the jobs have been notified */
    void *self;
};

/* `drained` lists the names of the drained workers, from the catalog. */
void fps_worker_registry_start(struct fps_worker_registry *registry, char *const *drained);
void fps_worker_registry_tick(struct fps_worker_registry *registry, int64_t now_us);
void fps_worker_registry_clear(struct fps_worker_registry *registry);
