#include "worker/cache/unit_cache.h"

#include "common/base/log.h"
#include "common/store/store.h"

enum {
    /* A process may have only so many mappings, so small blobs are copied. */
    MIN_MAPPED_BYTES = 256 << 10,
};

struct fps_unit_cache {
    fps_store *store;
    uint64_t max_bytes;
    GMutex lock;
    uint64_t used_bytes;
    bool warned;
};

fps_unit_cache *fps_unit_cache_open(const char *folder, uint64_t max_bytes, GError **error)
{
    fps_store *store = fps_store_open(folder, FPS_UNSYNCED, error);
    if (store == NULL)
        return NULL;
    fps_unit_cache *cache = g_new0(fps_unit_cache, 1);
    cache->store = store;
    cache->max_bytes = max_bytes > 0 ? max_bytes : UINT64_MAX;
    cache->used_bytes = max_bytes > 0 ? fps_store_trim(store, max_bytes) : 0;
    return cache;
}

void fps_unit_cache_free(fps_unit_cache *cache)
{
    fps_store_free(cache->store);
    g_free(cache);
}

/* A cache that cannot be written costs time, but fails no job. */
static bool store_blob(fps_unit_cache *cache, GBytes *blob, const struct fps_digest *digest)
{
    if (g_bytes_get_size(blob) > cache->max_bytes)
        return false;
    g_autoptr(GError) error = NULL;
    bool kept = fps_store_put_as(cache->store, blob, digest, &error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (!kept && !cache->warned)
        fps_log("%s; keeping units in memory only", error->message);
    cache->warned = !kept;
    cache->used_bytes += kept ? g_bytes_get_size(blob) : 0;
    /* Trimming lists the folder, so free space for more than the one blob. */
    if (cache->used_bytes > cache->max_bytes)
        cache->used_bytes = fps_store_trim(cache->store, cache->max_bytes - cache->max_bytes / 8);
    return kept;
}

GBytes *fps_unit_cache_get(fps_unit_cache *cache, const struct fps_caller *caller,
                           const struct fps_digest *digest, bool *fetched, GError **error)
{
    g_autoptr(GBytes) blob = fps_store_get(cache->store, digest, NULL);
    *fetched = blob == NULL;
    if (blob != NULL && g_bytes_get_size(blob) < MIN_MAPPED_BYTES)
        return g_bytes_new(g_bytes_get_data(blob, NULL), g_bytes_get_size(blob));
    if (blob != NULL || (blob = fps_blob_get(caller, digest, error)) == NULL)
        return g_steal_pointer(&blob);
    /* The kernel can drop the pages of a mapped file, so a job's input may exceed memory. */
    GBytes *mapped = store_blob(cache, blob, digest) && g_bytes_get_size(blob) >= MIN_MAPPED_BYTES
                         ? fps_store_map(cache->store, digest, NULL)
                         : NULL;
    return mapped != NULL ? mapped : g_steal_pointer(&blob);
}
