/* A worker's cache of features, by unit and node. Entries are evicted when idle, not by LRU: every
 * pass visits all units in turn, so LRU would evict each just before its next use. */
#pragma once

#include "apps/learn/pipeline/features.h"

/* What to cache, as planned for the current workers. */
struct fps_caching {
    uint64_t nodes;   /* a bit for each */
    uint64_t partial; /* the node, or 0, of which only `partial_bytes` fit */
    uint64_t partial_bytes, budget_bytes;
    uint64_t pass; /* counts the passes over the data */
};

typedef struct fps_feature_cache fps_feature_cache;

fps_feature_cache *fps_feature_cache_new(void);
void fps_feature_cache_free(fps_feature_cache *cache);

/* Returns a new reference, or NULL. This and the functions below are thread-safe. */
fps_features *fps_feature_cache_find(fps_feature_cache *cache, const struct fps_caching *caching,
                                     uint64_t unit, size_t node);

/* Whether the cache is likely to admit features of this node. */
bool fps_feature_cache_would_admit(fps_feature_cache *cache, const struct fps_caching *caching,
                                   size_t node);

/* Keeps a reference if the budget allows. Returns the bytes that the cache then holds. */
uint64_t fps_feature_cache_offer(fps_feature_cache *cache, const struct fps_caching *caching,
                                 uint64_t unit, size_t node, fps_features *features);
