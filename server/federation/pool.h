/* The sites' statements for the open height, at one replica, and when to stop waiting for more.
 *
 * Once enough are in, the rest have a time of grace, unless they are not connected. Those that are
 * in when the pool closes have come in good time: they have been offered to every replica, and no
 * fresh proposal may leave their sites out. */
#pragma once

#include "proto/federation/tree.h"

struct fps_pool_place {
    struct fps_seal seal; /* of kind 0 while it is empty */
    bool is_owed;
    int64_t seen_us;    /* when the site last inquired */
    GByteArray *upload; /* the chunks so far of a subject */
    struct fps_digest uploading;
};

struct fps_pool {
    const fps_tree *tree;
    int64_t grace_us;
    struct fps_pool_place *places; /* by member */
    size_t needs, count;
    int64_t enough_us; /* when it had as many as it needs */
    bool is_closed;
};

void fps_pool_init(struct fps_pool *pool, const fps_tree *tree, double grace_seconds);
void fps_pool_clear(struct fps_pool *pool);

/* Empties it for the next height. */
void fps_pool_open(struct fps_pool *pool, size_t needs);

static inline bool fps_pool_has(const struct fps_pool *pool, uint64_t member)
{
    return member < pool->tree->charter->members.all.count && pool->places[member].seal.kind != 0;
}

/* Takes a chunk from the signer of an accepted seal, and sets `subject` once that is whole. */
bool fps_pool_assemble(struct fps_pool *pool, const struct fps_saying *saying, GBytes **subject,
                       GError **error);

/* For an accepted seal whose subject is held. Only a site's first counts. */
bool fps_pool_add(struct fps_pool *pool, const struct fps_seal *seal, int64_t now_us);

size_t fps_pool_present(const struct fps_pool *pool, int64_t now_us);

/* Closes it if the time has come. Otherwise returns when that will be, at the latest. */
int64_t fps_pool_review(struct fps_pool *pool, int64_t now_us);

/* All that it has, in order. The caller clears the list. */
fps_seals fps_pool_seals(const struct fps_pool *pool);

/* A site that it owes a place and that is not among `seals`, or NULL. */
const struct fps_member *fps_pool_omitted(const struct fps_pool *pool, const fps_seals *seals);
