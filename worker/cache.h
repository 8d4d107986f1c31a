/* The unit cache: inputs on the worker's disk, least recently used out first. Any thread. */
#pragma once

#include "proto/blobs.h"

typedef struct fps_cache fps_cache;

/* `most_bytes` 0 never removes anything. */
fps_cache *fps_cache_open(const char *folder, uint64_t most_bytes, GError **error);
void fps_cache_free(fps_cache *cache);

/* A checked blob, 16-byte aligned. Sets `fetched` if it had to come from the server. */
GBytes *fps_cache_get(fps_cache *cache, const struct fps_caller *caller,
                      const struct fps_digest *digest, bool *fetched, GError **error);
