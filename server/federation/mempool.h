/* The mempool: the sites' statements for the open height, at one replica, and when to stop waiting
 * for more.
 *
 * Once enough are in, the other sites get a grace period, unless they are not connected. Statements
 * that are in when the mempool closes are on time: they have been offered to every replica, and no
 * fresh proposal may leave their sites out. */
#pragma once

#include "proto/federation/tree.h"

struct fps_mempool_entry {
    struct fps_signed_msg msg; /* of kind 0 while it is empty */
    bool must_include;
    int64_t seen_us;    /* of the site's last follow request */
    GByteArray *upload; /* the chunks so far of the statement's subject */
    struct fps_digest uploading;
};

struct fps_mempool {
    const fps_tree *tree;
    int64_t grace_us;
    struct fps_mempool_entry *entries; /* by member */
    size_t needed, count;
    int64_t enough_us; /* when `count` reached `needed` */
    bool is_closed;
};

void fps_mempool_init(struct fps_mempool *mempool, const fps_tree *tree, double grace_seconds);
void fps_mempool_clear(struct fps_mempool *mempool);

/* Empties the mempool for the next height. */
void fps_mempool_open(struct fps_mempool *mempool, size_t needed);

static inline bool fps_mempool_has(const struct fps_mempool *mempool, uint64_t member)
{
    return member < mempool->tree->signed_job->members.all.count &&
           mempool->entries[member].msg.kind != 0;
}

/* Adds a chunk from the signer of an accepted message, and sets `subject` once it is complete. */
bool fps_mempool_assemble(struct fps_mempool *mempool, const struct fps_statement_chunk *statement,
                          GBytes **subject, GError **error);

/* Adds an accepted message whose subject is cached. Only a site's first message counts. */
bool fps_mempool_add(struct fps_mempool *mempool, const struct fps_signed_msg *msg, int64_t now_us);

size_t fps_mempool_present(const struct fps_mempool *mempool, int64_t now_us);

/* Closes the mempool if it is time to. Otherwise returns when that will be, at the latest. */
int64_t fps_mempool_advance(struct fps_mempool *mempool, int64_t now_us);

/* All the statements, in the order of their sites. The caller clears the list. */
fps_signed_msgs fps_mempool_msgs(const struct fps_mempool *mempool);

/* A site whose statement was on time but is not among `msgs`, or NULL. */
const struct fps_member *fps_mempool_omitted(const struct fps_mempool *mempool,
                                             const fps_signed_msgs *msgs);
