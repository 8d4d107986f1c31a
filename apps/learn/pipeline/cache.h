/* A worker's cache of features, by unit and node. What is in it stays until it goes unused, since
 * every pass visits all units in turn and would otherwise push each out before its next use. */
#pragma once

#include "apps/learn/pipeline/features.h"

/* What to cache, as planned for the present workers. */
struct fps_caching {
    uint64_t nodes;   /* a bit for each */
    uint64_t partial; /* the one of them, or 0, of which only `partial_bytes` fit */
    uint64_t partial_bytes, budget_bytes;
    uint64_t pass; /* counts the passes over the data */
};

typedef struct fps_feature_cache fps_feature_cache;

fps_feature_cache *fps_feature_cache_new(void);
void fps_feature_cache_free(fps_feature_cache *cache);

/* All are for any thread. A new reference, or NULL. */
fps_features *fps_feature_cache_find(fps_feature_cache *cache, const struct fps_caching *caching,
                                     uint64_t unit, size_t node);

/* Whether features of this node are likely to be kept. */
bool fps_feature_cache_wants(fps_feature_cache *cache, const struct fps_caching *caching,
                             size_t node);

/* Keeps a reference if there is room. Returns the bytes that the cache then holds. */
uint64_t fps_feature_cache_offer(fps_feature_cache *cache, const struct fps_caching *caching,
                                 uint64_t unit, size_t node, fps_features *features);
