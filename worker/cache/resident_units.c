#include "worker/cache/resident_units.h"

struct entry {
    struct fps_digest digest;
    GBytes *input; /* NULL unless it is resident, and so in the list */
    uint64_t used_at;
    GList link;
};

struct fps_resident_units {
    GMutex lock;
    GHashTable *entries; /* by digest */
    GQueue by_use;       /* the least recent first */
    uint64_t clock, used_bytes, max_bytes;
};

fps_resident_units *fps_resident_units_new(void)
{
    fps_resident_units *units = g_new0(fps_resident_units, 1);
    units->entries = g_hash_table_new_full(fps_digest_key_hash, fps_digest_key_equal, NULL, g_free);
    return units;
}

void fps_resident_units_free(fps_resident_units *units)
{
    fps_resident_units_set_limit(units, 0);
    g_hash_table_unref(units->entries);
    g_free(units);
}

static void evict(fps_resident_units *units, struct entry *entry)
{
    units->used_bytes -= g_bytes_get_size(entry->input);
    g_clear_pointer(&entry->input, g_bytes_unref);
    g_queue_unlink(&units->by_use, &entry->link);
}

/* Among the inputs that were last used before `time`. */
static bool evict_down_to(fps_resident_units *units, uint64_t max_bytes, uint64_t time)
{
    for (struct entry *oldest; units->used_bytes > max_bytes &&
                               (oldest = g_queue_peek_head(&units->by_use))->used_at < time;)
        evict(units, oldest);
    return units->used_bytes <= max_bytes;
}

bool fps_resident_units_set_limit(fps_resident_units *units, uint64_t max_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);
    bool drops = units->used_bytes > max_bytes;
    evict_down_to(units, units->max_bytes = max_bytes, UINT64_MAX);
    return drops;
}

GBytes *fps_resident_units_get(fps_resident_units *units, const struct fps_digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);
    struct entry *entry = g_hash_table_lookup(units->entries, digest);
    if (entry == NULL || entry->input == NULL)
        return NULL;
    entry->used_at = ++units->clock;
    g_queue_unlink(&units->by_use, &entry->link);
    g_queue_push_tail_link(&units->by_use, &entry->link);
    return g_bytes_ref(entry->input);
}

void fps_resident_units_offer(fps_resident_units *units, const struct fps_digest *digest,
                              GBytes *input)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);
    struct entry *entry = g_hash_table_lookup(units->entries, digest);
    if (entry == NULL) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){*digest, .link.data = entry};
        g_hash_table_insert(units->entries, &entry->digest, entry);
    }
    size_t size_bytes = g_bytes_get_size(input);
    if (entry->input != NULL)
        return;
    if (size_bytes <= units->max_bytes &&
        evict_down_to(units, units->max_bytes - size_bytes, entry->used_at)) {
        entry->input = g_bytes_ref(input);
        units->used_bytes += size_bytes;
        g_queue_push_tail_link(&units->by_use, &entry->link);
    }
    entry->used_at = ++units->clock;
}

void fps_resident_units_forget(fps_resident_units *units, const struct fps_digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&units->lock);
    struct entry *entry = g_hash_table_lookup(units->entries, digest);
    if (entry != NULL && entry->input != NULL)
        evict(units, entry);
    g_hash_table_remove(units->entries, digest);
}
