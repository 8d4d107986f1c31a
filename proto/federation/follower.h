/* A site's or a submitter's side of one job. In the background it asks every replica for rulings,
 * grows its own tree with those that are proven, and hands its latest statement to every replica.
 * It believes no single one of them in anything. One thread may call it, besides
 * fps_follower_close.
 */
#pragma once

#include "proto/federation/replica_set.h"

#include <stdatomic.h>

typedef struct fps_follower fps_follower;

/* Takes `tree`. */
fps_follower *fps_follower_start(const fps_local_member *local_member, fps_tree *tree);

/* Ends all waits, present or future. */
void fps_follower_close(fps_follower *follower);
void fps_follower_free(fps_follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_follower, fps_follower_free)

/* The tree does not change until it is given back. Call nothing else here meanwhile. */
fps_tree *fps_follower_lock_tree(fps_follower *follower);
void fps_follower_unlock_tree(fps_follower *follower);

/* It is set when the tree grows or the follower is closed, and cleared by fps_follower_lock_tree.
 */
const atomic_bool *fps_follower_advanced(const fps_follower *follower);

/* How things stand, as far as the replicas can be believed. */
struct fps_follower_status {
    uint64_t height;
    bool is_caught_up;          /* the job is over, or enough replicas have had nothing to add */
    size_t reached;             /* replicas that answered the last inquiry */
    size_t refused;             /* and that turned it down */
    uint64_t answered, present; /* sites, at the open height */
};

/* Waits until the tree is level and at `height` or beyond, or for `timeout_ms`. Fails if it has
 * been closed, or the disk has failed. */
bool fps_follower_await(fps_follower *follower, uint64_t height, int timeout_ms,
                        struct fps_follower_status *outlook, GError **error);

/* The latest of the replicas' errors, or NULL. A refusal goes before one that cannot be reached. */
GError *fps_follower_last_error(fps_follower *follower);

/* Signs the seal. It takes the place of any earlier statement. */
void fps_follower_put_statement(fps_follower *follower, struct fps_signed_msg msg, GBytes *subject);

/* From the tree, or else from the replicas, and then into the tree. It gives up with FPS_CANCELLED
 * once the tree has moved on, and with FPS_NOT_FOUND after asking each of them `tries` times. */
GBytes *fps_follower_fetch(fps_follower *follower, const struct fps_digest *digest, unsigned tries,
                           GError **error);

/* Fetches what it can of the blobs that the tree should have, but for slots. */
void fps_follower_fetch_missing(fps_follower *follower, unsigned tries);
