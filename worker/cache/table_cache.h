/* The cache of one table on a worker: which of its row blocks are needed, and which are present. It
 * does no I/O. Threads may pull different shards at once. */
#pragma once

#include "apps/app.h"
#include "common/model/chunk.h"

/* Set the first two, leave the rest zero, and reset it. */
struct fps_table_cache {
    const struct fps_table *shape;
    const struct fps_sharding *sharding;
    bool whole;       /* every row is needed, and each shard counts as one row block */
    uint8_t *blocks;  /* flags for each row block */
    uint64_t version; /* of the rows that are present */
    uint64_t *since;  /* by shard: the version from which it lacks the changes */
    char *cells;      /* as updates see them; NULL until first used */
    bool is_mapped;   /* only the pages that are touched take memory */
    GSList **rows;    /* of FPS_COUNTS, by shard: the sparse rows that `cells` point into */
};

/* Forgets what is needed and what is present. A small table is needed `whole` anyway. */
void fps_table_cache_reset(struct fps_table_cache *cache, bool whole);
void fps_table_cache_clear(struct fps_table_cache *cache);

/* The read set to add needed rows to, unless the table is cached whole. Call
 * fps_table_cache_choose_whole afterwards. */
struct fps_read_set fps_table_cache_read_set(const struct fps_table_cache *cache);

/* Caches the whole table if so much is needed that selecting row blocks would not pay. */
void fps_table_cache_choose_whole(struct fps_table_cache *cache);

/* How much memory the needed rows take. */
uint64_t fps_table_cache_bytes(const struct fps_table_cache *cache);

/* Allocates for `version`, and drops any other version. `maps` must be the same in every call. */
bool fps_table_cache_set_version(struct fps_table_cache *cache, uint64_t version, bool maps,
                                 GError **error);

/* Adds a request for each shard that lacks rows. With `again` it asks for all that are needed. */
void fps_table_cache_request(const struct fps_table_cache *cache, size_t table, bool again,
                             struct fps_chunks *requests);

/* Takes a checked chunk, which a server sent while `round` was open. False if it does not answer
 * the request. */
bool fps_table_cache_insert(struct fps_table_cache *cache, const struct fps_chunk *chunk,
                            uint64_t round);
