/* The data structures of one server's shards of a run, shared by shards.c, commit.c, robust.c and
 * pull.c. */
#pragma once

#include "server/table/shard/combine.h"
#include "server/table/shard/shards.h"

struct fps_held_table {
    struct fps_sharding cut;
    /* All of the table's, whoever holds them, and then the same again for each of its slots. */
    FPS_LIST(struct fps_shard) shards;
    size_t thawed; /* no shard before this one is frozen */
};

struct fps_held_state {
    GByteArray *latest; /* that was exported; NULL for none */
    GByteArray *frozen;
};

struct fps_shards {
    const struct fps_plan *plan;
    size_t index, servers;
    uint64_t round; /* the open one */
    uint64_t loads;
    bool frozen;
    uint64_t frozen_round;
    struct fps_held_table tables[FPS_MAX_TABLES];
    struct fps_held_state *states; /* by unit */
    GHashTable *staged;
    struct fps_commit_reply measured; /* by the last commit, which may be repeated */
};

GHashTable *fps_staging_new(void);

/* NULL if there is no such push. */
const struct fps_chunk_batch *fps_shards_staged(const fps_shards *shards, uint64_t attempt,
                                                uint64_t sequence);

/* The gradient of a robust commit, for the whole of its table. */
double *fps_shards_aggregate(const fps_shards *shards, const struct fps_commit *commit,
                             GError **error);

static inline bool fps_shards_check_round(const fps_shards *shards, uint64_t round, GError **error)
{
    return round == shards->round ||
           fps_fail(error, FPS_STALE, "round %" G_GUINT64_FORMAT " is not open", round);
}
