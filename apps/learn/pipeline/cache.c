#include "apps/learn/pipeline/cache.h"

#include "apps/learn/pipeline/pipeline.h"

enum {
    MAX_IDLE_PASSES = 2 /* an entry idle for longer is of a moved unit or a fitted step */
};

struct entry {
    uint64_t key, pass;
    fps_features *features;
};

struct fps_feature_cache {
    GMutex lock;
    GHashTable *entries;
    struct fps_caching caching; /* the latest */
    uint64_t held_bytes[FPS_MAX_NODES], total_bytes;
    uint64_t unit_bytes[FPS_MAX_NODES]; /* the size of the last unit offered */
};

static void free_entry(void *data)
{
    fps_features_unref(((struct entry *)data)->features);
    g_free(data);
}

fps_feature_cache *fps_feature_cache_new(void)
{
    fps_feature_cache *cache = g_new0(fps_feature_cache, 1);
    g_mutex_init(&cache->lock);
    cache->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_entry);
    return cache;
}

void fps_feature_cache_free(fps_feature_cache *cache)
{
    g_hash_table_unref(cache->entries);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

static bool has_capacity(const fps_feature_cache *cache, size_t node, uint64_t size_bytes)
{
    const struct fps_caching *caching = &cache->caching;
    return (caching->nodes >> node & 1) != 0 &&
           cache->total_bytes + size_bytes <= caching->budget_bytes &&
           (node != caching->partial ||
            cache->held_bytes[node] + size_bytes <= caching->partial_bytes);
}

static gboolean evict_if_unwanted(G_GNUC_UNUSED void *key, void *value, void *data)
{
    fps_feature_cache *cache = data;
    const struct entry *entry = value;
    size_t node = entry->key % FPS_MAX_NODES;
    if (has_capacity(cache, node, 0) && entry->pass + MAX_IDLE_PASSES >= cache->caching.pass)
        return FALSE;
    cache->held_bytes[node] -= entry->features->size_bytes;
    cache->total_bytes -= entry->features->size_bytes;
    return TRUE;
}

/* Evicts what a new policy excludes. A probe replays an older step, whose policy is ignored. */
static void update_policy(fps_feature_cache *cache, const struct fps_caching *caching)
{
    if (caching->pass < cache->caching.pass ||
        memcmp(caching, &cache->caching, sizeof *caching) == 0)
        return;
    cache->caching = *caching;
    g_hash_table_foreach_remove(cache->entries, evict_if_unwanted, cache);
}

fps_features *fps_feature_cache_find(fps_feature_cache *cache, const struct fps_caching *caching,
                                     uint64_t unit, size_t node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    update_policy(cache, caching);
    struct entry *entry =
        g_hash_table_lookup(cache->entries, &(uint64_t){unit * FPS_MAX_NODES + node});
    if (entry == NULL)
        return NULL;
    entry->pass = cache->caching.pass;
    return fps_features_ref(entry->features);
}

bool fps_feature_cache_would_admit(fps_feature_cache *cache, const struct fps_caching *caching,
                                   size_t node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    update_policy(cache, caching);
    return has_capacity(cache, node, cache->unit_bytes[node]);
}

uint64_t fps_feature_cache_offer(fps_feature_cache *cache, const struct fps_caching *caching,
                                 uint64_t unit, size_t node, fps_features *features)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    struct entry entry = {unit * FPS_MAX_NODES + node, caching->pass, features};
    cache->unit_bytes[node] = features->size_bytes;
    if (has_capacity(cache, node, features->size_bytes) &&
        !g_hash_table_contains(cache->entries, &entry.key)) {
        struct entry *kept = g_memdup2(&entry, sizeof entry);
        g_hash_table_insert(cache->entries, &kept->key, kept);
        cache->held_bytes[node] += fps_features_ref(features)->size_bytes;
        cache->total_bytes += features->size_bytes;
    }
    return cache->total_bytes;
}
