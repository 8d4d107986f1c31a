/* The sites' statements for the open height, at one replica, and when to stop waiting for more.
 *
 * Once enough are in, the rest have a time of grace, unless they are not connected. Those that are
 * in when the pool closes have come in good time: they have been offered to every replica, and no
 * fresh proposal may leave their sites out. */
#pragma once

#include "proto/federation/tree.h"

struct fps_mempool_entry {
    struct fps_signed_msg msg; /* of kind 0 while it is empty */
    bool must_include;
    int64_t seen_us;    /* when the site last inquired */
    GByteArray *upload; /* the chunks so far of a subject */
    struct fps_digest uploading;
};

struct fps_mempool {
    const fps_tree *tree;
    int64_t grace_us;
    struct fps_mempool_entry *entries; /* by member */
    size_t needed, count;
    int64_t enough_us; /* when it had as many as it needs */
    bool is_closed;
};

void fps_mempool_init(struct fps_mempool *pool, const fps_tree *tree, double grace_seconds);
void fps_mempool_clear(struct fps_mempool *pool);

/* Empties it for the next height. */
void fps_mempool_open(struct fps_mempool *pool, size_t needs);

static inline bool fps_mempool_has(const struct fps_mempool *pool, uint64_t member)
{
    return member < pool->tree->signed_job->members.all.count &&
           pool->entries[member].msg.kind != 0;
}

/* Takes a chunk from the signer of an accepted seal, and sets `subject` once that is whole. */
bool fps_mempool_assemble(struct fps_mempool *pool, const struct fps_statement_chunk *statement,
                          GBytes **subject, GError **error);

/* For an accepted seal whose subject is held. Only a site's first counts. */
bool fps_mempool_add(struct fps_mempool *pool, const struct fps_signed_msg *msg, int64_t now_us);

size_t fps_mempool_present(const struct fps_mempool *pool, int64_t now_us);

/* Closes it if the time has come. Otherwise returns when that will be, at the latest. */
int64_t fps_mempool_advance(struct fps_mempool *pool, int64_t now_us);

/* All that it has, in order. The caller clears the list. */
fps_signed_msgs fps_mempool_msgs(const struct fps_mempool *pool);

/* A site that it owes a place and that is not among `seals`, or NULL. */
const struct fps_member *fps_mempool_omitted(const struct fps_mempool *pool,
                                             const fps_signed_msgs *msgs);
