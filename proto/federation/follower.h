/* Follows one federated job, for a site or a submitter. In the background it polls every replica
 * for committed blocks, appends the verified ones to its own tree, and sends its latest statement
 * to every replica. It trusts no single replica. Only one thread may call it, except for
 * fps_follower_close. */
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

/* The tree does not change until it is unlocked. Call no other follower function meanwhile. */
fps_tree *fps_follower_lock_tree(fps_follower *follower);
void fps_follower_unlock_tree(fps_follower *follower);

/* A flag that is set when the tree grows or the follower is closed. fps_follower_lock_tree clears
 * it. */
const atomic_bool *fps_follower_advanced(const fps_follower *follower);

/* The job's progress, as far as the replicas can be trusted. */
struct fps_follower_status {
    uint64_t height;
    bool is_caught_up;          /* the job is over, or enough replicas have had nothing to add */
    size_t reached;             /* replicas that answered the last follow request */
    size_t refused;             /* replicas that refused it */
    uint64_t answered, present; /* sites, at the open height */
};

/* Waits until the tree has caught up and reached `height`, or for `timeout_ms`. Fails if the
 * follower has been closed, or the disk has failed. */
bool fps_follower_await(fps_follower *follower, uint64_t height, int timeout_ms,
                        struct fps_follower_status *status, GError **error);

/* The last error from a replica, or NULL. A refusal is preferred to an unreachable replica. */
GError *fps_follower_last_error(fps_follower *follower);

/* Signs `msg` and sends it with its subject. This replaces any earlier statement. */
void fps_follower_put_statement(fps_follower *follower, struct fps_signed_msg msg, GBytes *subject);

/* Gets a blob from the tree, or else downloads it from the replicas into the tree. Fails with
 * FPS_CANCELLED once the tree has advanced, and with FPS_NOT_FOUND after asking each replica
 * `tries` times. */
GBytes *fps_follower_fetch(fps_follower *follower, const struct fps_digest *digest, unsigned tries,
                           GError **error);

/* Fetches what it can of the blobs that the tree should have, except optimizer slots. */
void fps_follower_fetch_missing(fps_follower *follower, unsigned tries);
