/* A worker's copy of a run's tables. It does no I/O. */
#pragma once

#include "proto/messages.h"

struct fps_replica_table {
    char *cells;      /* as updates see them; allocated on first use */
    GString *stream;  /* for FPS_COUNTS: the sparse rows, of which `cells` is the index */
    uint64_t version; /* 0 while it is incomplete */
    uint64_t wanted;  /* the version being pulled, or 0 */
    uint64_t filled;  /* cells of that version so far */
    bool pulled;      /* by the last task that was not a probe */
};

struct fps_replica {
    const struct fps_plan *plan;
    bool probing;
    struct fps_replica_table tables[FPS_MOST_TABLES];
};

void fps_replica_clear(struct fps_replica *replica);

/* Works out what `task` needs pulled. A probe pulls what the last task did, and drops it. */
bool fps_replica_begin(struct fps_replica *replica, const struct fps_task *task, GError **error);

/* Adds the ranges that are still missing. */
void fps_replica_missing(const struct fps_replica *replica, struct fps_pull *pull);

bool fps_replica_absorb(struct fps_replica *replica, const struct fps_piece *piece, GError **error);
