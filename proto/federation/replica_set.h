/* One member's connections to the replicas. Any thread may call. */
#pragma once

#include "proto/federation/tree.h"
#include "proto/rpc/client.h"

enum {
    FPS_FOLLOW_WAIT_MS = 1000, /* that a replica holds an inquiry for, if it has nothing to tell */
};

typedef struct fps_replica_set {
    const fps_local_member *local_member;
    fps_client *clients[FPS_MAX_REPLICAS]; /* NULL for the party itself */
} fps_replica_set;

fps_replica_set *fps_replica_set_new(const fps_local_member *local_member);

/* Makes every call, present or future, fail with FPS_CANCELLED. */
void fps_replica_set_close(fps_replica_set *replicas);
void fps_replica_set_free(fps_replica_set *replicas);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_replica_set, fps_replica_set_free)

/* A replica that does not know the job is first given its charter. */
bool fps_replica_set_follow(const fps_replica_set *replicas, size_t replica,
                            const fps_signed_job *signed_job,
                            const struct fps_follow_request *follow_request,
                            struct fps_follow_reply *follow_reply, GError **error);

bool fps_replica_set_put_statement(const fps_replica_set *replicas, size_t replica,
                                   const struct fps_signed_msg *msg, GBytes *subject,
                                   GError **error);

struct fps_blob_fetch {
    struct fps_digest job, digest;
    size_t max_bytes;
    int deadline_ms; /* of each chunk */
};

/* The result has that digest, and is 16-byte aligned. A job's own digest gets its charter. */
GBytes *fps_replica_set_get(const fps_replica_set *replicas, size_t replica,
                            struct fps_blob_fetch order, GError **error);

/* The most that any blob of a tree can have, as far as it has grown. */
size_t fps_tree_max_blob_bytes(const fps_tree *tree);
