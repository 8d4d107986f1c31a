/* The worker registry: the workers, their draining and their calibration. Coordinator queue
 * only. */
#pragma once

#include "server/cluster/heartbeat_service.h"

struct fps_worker_registry {
    struct fps_heartbeat_service heartbeats;

    /* Set by the owner, as are `heartbeats.server` and `heartbeats.reply`: */
    GHashTable *drained;              /* the names of daemons that the administrator has drained */
    const GPtrArray *jobs;            /* of fps_live_job; notified of every change */
    void (*after_change)(void *self); /* called after the jobs have been notified */
    void *self;
};

void fps_worker_registry_start(struct fps_worker_registry *registry);
void fps_worker_registry_tick(struct fps_worker_registry *registry, int64_t now_us);
void fps_worker_registry_clear(struct fps_worker_registry *registry);

/* False if no worker has the name. */
bool fps_worker_registry_drain(struct fps_worker_registry *registry, const char *name, bool undo);
