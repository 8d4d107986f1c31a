/* One server's shards of one run's tables, with their staged pushes. It does no I/O.
 *
 * A push changes nothing by itself. It waits under its attempt's name until a commit names the
 * accepted attempts, and whatever else is staged is dropped, unless it carries over. So a resent,
 * late or half-finished push never counts twice or in part.
 *
 * A checkpoint reads a copy-on-write snapshot (a frozen view) while rounds go on. Freezing copies
 * nothing: a shard is copied only if a commit changes it before it has been read. */
#pragma once

#include "proto/wire/messages.h"

typedef struct fps_shards fps_shards;

/* All zeros, with `opening->round` open. Fails if memory is short. `plan` must outlive the shards.
 */
fps_shards *fps_shards_new(const struct fps_plan *plan,
                           const struct fps_shard_open_request *opening, GError **error);
void fps_shards_free(fps_shards *shards);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_shards, fps_shards_free)

/* Sets cells and states before the first round. Loads come in sequence, and a repeat is ignored. */
bool fps_shards_load(fps_shards *shards, const struct fps_push *load, GError **error);

/* Takes the push's chunk batch. FPS_STALE if the round is not the open one. */
bool fps_shards_stage(fps_shards *shards, struct fps_push *push, GError **error);

/* Applies the accepted attempts and opens the next round. Repeating a commit does
 * nothing. After a failure the shards are good only for freeing. */
bool fps_shards_commit(fps_shards *shards, const struct fps_commit *commit, GError **error);

/* Fills the zeroed `reply` with what the last commit measured. */
void fps_shards_measured(const fps_shards *shards, struct fps_commit_reply *reply);

/* Adds the front of what was asked for to `batch`, up to a message's payload limit. FPS_STALE if
 * the round is not the open one. */
bool fps_shards_pull(const fps_shards *shards, const struct fps_pull *pull,
                     struct fps_chunk_batch *batch, GError **error);

/* Keeps a view of the start of `round`, which must be the open one, in place of any other. */
bool fps_shards_freeze(fps_shards *shards, uint64_t round, GError **error);

/* Pulls from that view, which is read in order: the shards before the first one asked for are let
 * go. */
bool fps_shards_read(fps_shards *shards, const struct fps_pull *pull, struct fps_chunk_batch *batch,
                     GError **error);

/* Lets all of it go, if it is of `round`. */
void fps_shards_thaw(fps_shards *shards, uint64_t round);
