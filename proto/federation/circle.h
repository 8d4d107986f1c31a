/* One member's connections to the replicas. Any thread may call. */
#pragma once

#include "proto/client.h"
#include "proto/federation/tree.h"

enum {
    FPS_INQUIRY_MS = 1000, /* that a replica holds an inquiry for, if it has nothing to tell */
};

typedef struct fps_circle {
    const fps_party *party;
    fps_client *clients[FPS_MOST_REPLICAS]; /* NULL for the party itself */
} fps_circle;

fps_circle *fps_circle_new(const fps_party *party);

/* Makes every call, present or future, fail with FPS_CANCELLED. */
void fps_circle_close(fps_circle *circle);
void fps_circle_free(fps_circle *circle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_circle, fps_circle_free)

/* A replica that does not know the job is first given its charter. */
bool fps_circle_inquire(const fps_circle *circle, size_t replica, const fps_charter *charter,
                        const struct fps_inquiry *inquiry, struct fps_tidings *tidings,
                        GError **error);

bool fps_circle_say(const fps_circle *circle, size_t replica, const struct fps_seal *seal,
                    GBytes *subject, GError **error);

struct fps_blob_order {
    struct fps_digest job, digest;
    size_t most_bytes;
    int deadline_ms; /* of each chunk */
};

/* The result has that digest, and is 16-byte aligned. A job's own digest gets its charter. */
GBytes *fps_circle_get(const fps_circle *circle, size_t replica, struct fps_blob_order order,
                       GError **error);

/* The most that any blob of a tree can have, as far as it has grown. */
size_t fps_tree_largest_blob(const fps_tree *tree);
