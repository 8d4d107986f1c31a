/* The staff: the workers, and which of them are drained. Control lane only. */
#pragma once

#include "server/muster.h"

struct fps_staff {
    struct fps_muster muster;
    GHashTable *drained; /* names, connected or not */

    /* Set by the owner, with the muster's `server` and `news`: */
    const GPtrArray *jobs;    /* of fps_live_job; they are told of every change */
    void (*tidy)(void *self); /* after they have been */
    void *self;
};

/* `drained` are names from the catalog. */
void fps_staff_start(struct fps_staff *staff, char *const *drained);
void fps_staff_tick(struct fps_staff *staff, int64_t now_us);
void fps_staff_clear(struct fps_staff *staff);
