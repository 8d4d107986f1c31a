#include "worker/cache/unit_cache.h"

#include "common/base/log.h"
#include "common/store/store.h"

enum {
    DIGESTS_PER_CALL = 4096
};

struct fps_unit_cache {
    fps_store *store;
    GMutex lock;
    _Atomic uint64_t max_bytes;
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
    cache->max_bytes = UINT64_MAX;
    fps_unit_cache_set_limit(cache, max_bytes);
    return cache;
}

void fps_unit_cache_set_limit(fps_unit_cache *cache, uint64_t max_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (max_bytes > 0 && max_bytes != cache->max_bytes)
        cache->used_bytes = fps_store_trim(cache->store, max_bytes);
    cache->max_bytes = max_bytes > 0 ? max_bytes : UINT64_MAX;
}

void fps_unit_cache_free(fps_unit_cache *cache)
{
    fps_store_free(cache->store);
    g_free(cache);
}

/* A cache that cannot be written costs time, but fails no job. */
static void store_blob(fps_unit_cache *cache, GBytes *blob, const struct fps_digest *digest)
{
    if (g_bytes_get_size(blob) > cache->max_bytes)
        return;
    g_autoptr(GError) error = NULL;
    bool kept = fps_store_put_as(cache->store, blob, digest, &error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (!kept && !cache->warned)
        fps_log("%s; units that do not fit in memory will be fetched for each round",
                error->message);
    cache->warned = !kept;
    cache->used_bytes += kept ? g_bytes_get_size(blob) : 0;
    /* Trimming lists the folder, so free space for more than the one blob. */
    if (cache->used_bytes > cache->max_bytes)
        cache->used_bytes = fps_store_trim(cache->store, cache->max_bytes - cache->max_bytes / 8);
}

GBytes *fps_unit_cache_get(fps_unit_cache *cache, const struct fps_caller *caller,
                           const struct fps_digest *digest, bool *fetched, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool was_cached = fps_store_has(cache->store, digest);
    GBytes *blob = was_cached ? fps_store_load(cache->store, digest, &cause) : NULL;
    if (cause != NULL)
        fps_log("%s; fetching it again", cause->message);
    *fetched = blob == NULL;
    if (blob == NULL && (blob = fps_blob_get(caller, digest, error)) != NULL)
        store_blob(cache, blob, digest);
    return blob;
}

static bool add_digest(void *query, const struct fps_digest *digest)
{
    *fps_list_add(((struct fps_blob_query *)query)->digests) = *digest;
    return true;
}

void fps_unit_cache_purge(fps_unit_cache *cache, const struct fps_caller *caller)
{
    struct fps_blob_query all = {0};
    if (!fps_store_is_only_copy(cache->store))
        fps_store_gc_blobs(cache->store, &(struct fps_store_gc){add_digest, &all, .dry_run = false},
                           NULL);
    for (size_t first = 0; first < all.digests.count; first += DIGESTS_PER_CALL) {
        struct fps_blob_query missing = {0}, asked = {.digests = {all.digests.at + first,
                                                                  MIN(all.digests.count - first,
                                                                      DIGESTS_PER_CALL)}};
        fps_call(caller, FPS_STORE_MISSING, &asked, &missing, FPS_BULK_MS, NULL);
        FPS_EACH (digest, missing.digests)
            fps_store_remove(cache->store, digest);
        fps_list_clear(missing.digests);
    }
    fps_list_clear(all.digests);
}
