/* The replica set: one member's RPC clients for all of the replicas. Any thread may call. */
#pragma once

#include "proto/federation/tree.h"
#include "proto/rpc/client.h"

enum {
    /* How long a replica holds a follow request that finds nothing new. */
    FPS_FOLLOW_WAIT_MS = 1000,
};

typedef struct fps_replica_set {
    const fps_local_member *local_member;
    fps_client *clients[FPS_MAX_REPLICAS]; /* NULL for the local member */
} fps_replica_set;

fps_replica_set *fps_replica_set_new(const fps_local_member *local_member);

/* Makes every call, present or future, fail with FPS_CANCELLED. */
void fps_replica_set_close(fps_replica_set *replicas);
void fps_replica_set_free(fps_replica_set *replicas);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_replica_set, fps_replica_set_free)

/* Sends a follow request. A replica that does not know the job is first given the signed job. */
bool fps_replica_set_follow(const fps_replica_set *replicas, size_t replica,
                            const fps_signed_job *signed_job,
                            const struct fps_follow_request *request,
                            struct fps_follow_reply *reply, GError **error);

bool fps_replica_set_put_statement(const fps_replica_set *replicas, size_t replica,
                                   const struct fps_signed_msg *msg, GBytes *subject,
                                   GError **error);

struct fps_blob_fetch {
    struct fps_digest job, digest;
    size_t max_bytes;
    int deadline_ms; /* of each chunk */
};

/* Downloads a blob. The result matches the digest, and is 16-byte aligned. The job's own digest
 * yields the signed job. */
GBytes *fps_replica_set_get(const fps_replica_set *replicas, size_t replica,
                            struct fps_blob_fetch fetch, GError **error);

/* An upper bound on the size of any blob of the tree, at its present height. */
size_t fps_tree_max_blob_bytes(const fps_tree *tree);
