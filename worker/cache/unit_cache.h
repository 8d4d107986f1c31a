/* The unit cache: inputs on the worker's disk, least recently used out first. Any thread. */
#pragma once

#include "proto/rpc/blobs.h"

typedef struct fps_unit_cache fps_unit_cache;

/* A `max_bytes` of 0 never removes anything. */
fps_unit_cache *fps_unit_cache_open(const char *folder, uint64_t max_bytes, GError **error);
void fps_unit_cache_set_limit(fps_unit_cache *cache, uint64_t max_bytes);
void fps_unit_cache_free(fps_unit_cache *cache);

/* A checked copy of a blob, 16-byte aligned. Sets `fetched` if it had to come from the server. */
GBytes *fps_unit_cache_get(fps_unit_cache *cache, const struct fps_caller *caller,
                           const struct fps_digest *digest, bool *fetched, GError **error);

/* Removes the blobs that the server's store no longer has. */
void fps_unit_cache_purge(fps_unit_cache *cache, const struct fps_caller *caller);
