/* The shards of one run's tables, with their staged pushes. It does no I/O.
 *
 * A push changes nothing by itself. It waits under its attempt's name until a
 * commit names the accepted attempts, and whatever else is staged is dropped. So
 * a resent, late or half-finished push never counts twice or in part. */
#pragma once

#include "proto/messages.h"

struct fps_accepted {
    uint64_t attempt;
    uint64_t pushes;
};

struct fps_commit {
    uint64_t round;
    struct fps_step step;
    FPS_LIST(struct fps_accepted) accepted;
};

typedef struct fps_shards fps_shards;

/* All zeros, as of round 0. Fails if memory is short. `plan` must outlive the shards. */
fps_shards *fps_shards_new(const struct fps_plan *plan, GError **error);
void fps_shards_free(fps_shards *shards);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_shards, fps_shards_free)

/* Sets every cell of a table. */
bool fps_shards_load(fps_shards *shards, size_t table, GBytes *cells, GError **error);

/* Adds the front of what was asked for to `parcel`, up to a chunk. The data are views
 * that hold until the next commit. FPS_STALE if the round is not the open one. */
bool fps_shards_pull(const fps_shards *shards, const struct fps_pull *pull,
                     struct fps_parcel *parcel, GError **error);

/* Takes the push's parcel. FPS_STALE if the round is not the open one. */
bool fps_shards_stage(fps_shards *shards, struct fps_push *push, GError **error);

/* Applies the accepted attempts and opens the next round. Repeating a commit does
 * nothing. After a failure the shards are good only for freeing. */
bool fps_shards_commit(fps_shards *shards, const struct fps_commit *commit, GError **error);

/* A table's shards, in order. */
size_t fps_shards_count(const fps_shards *shards, size_t table);
const void *fps_shards_cells(const fps_shards *shards, size_t table, size_t shard,
                             size_t *size_bytes);
