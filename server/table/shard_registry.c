#include "server/table/shard_registry.h"

#include "server/table/shard_set.h"

enum {
    ABANDONED_SNAPSHOT_SECONDS = 600
};

/* Reference-counted, since a run may be closed while a call is still at work on it. */
typedef struct run_entry {
    fps_shard_set set;
    uint64_t number; /* of its last opening, from 1 */
} run_entry;

struct fps_shard_registry {
    GMutex lock;
    GHashTable *runs;
    uint64_t opened;
    struct fps_shard_host host;
};

static void release(void *entry)
{
    g_atomic_rc_box_release_full(entry, (GDestroyNotify)fps_shard_set_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_entry, release)

fps_shard_registry *fps_shard_registry_new(unsigned threads, uint64_t memory_bytes)
{
    fps_shard_registry *registry = g_new0(fps_shard_registry, 1);
    registry->runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, release);
    registry->host.threads = threads;
    registry->host.available_bytes = registry->host.memory_bytes = memory_bytes;
    return registry;
}

void fps_shard_registry_set_available(fps_shard_registry *registry, uint64_t available_bytes)
{
    registry->host.available_bytes = MIN(available_bytes, registry->host.memory_bytes);
}

void fps_shard_registry_free(fps_shard_registry *registry)
{
    g_hash_table_unref(registry->runs);
    g_free(registry);
}

static run_entry *acquire(fps_shard_registry *registry, uint64_t run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    run_entry *entry = g_hash_table_lookup(registry->runs, &run);
    return entry != NULL ? g_atomic_rc_box_acquire(entry) : NULL;
}

static GPtrArray *acquire_all(fps_shard_registry *registry)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(release);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, registry->runs);
    for (void *entry; g_hash_table_iter_next(&at, NULL, &entry);)
        g_ptr_array_add(all, g_atomic_rc_box_acquire(entry));
    return all;
}

/* A set that is busy misses its turn. */
void fps_shard_registry_tick(fps_shard_registry *registry)
{
    g_autoptr(GPtrArray) all = acquire_all(registry);
    for (guint i = 0; i < all->len; i++) {
        fps_shard_set *set = all->pdata[i];
        if (!set->of_client || pthread_rwlock_trywrlock(&set->lock) != 0)
            continue;
        fps_shard_set_expire_snapshots(set, ABANDONED_SNAPSHOT_SECONDS);
        for (fps_shard **shard = set->shards; shard < set->shards + set->shardings.shards;
             shard++) {
            if (*shard == NULL || (*shard)->staged.count == 0)
                continue;
            g_mutex_lock(&(*shard)->lock);
            fps_shard_age_staged(*shard);
            fps_shard_unlock(set, *shard);
        }
        pthread_rwlock_unlock(&set->lock);
    }
}

static run_entry *add_run(fps_shard_registry *registry, const struct fps_open *request,
                          GError **error)
{
    g_autoptr(run_entry) entry = acquire(registry, request->run);
    if (entry == NULL && !fps_shard_set_init(&(entry = g_atomic_rc_box_new0(run_entry))->set,
                                             &registry->host, request, error))
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    if (!g_hash_table_contains(registry->runs, &request->run))
        g_hash_table_insert(registry->runs, &entry->set.run, g_atomic_rc_box_acquire(entry));
    run_entry *added = g_hash_table_lookup(registry->runs, &request->run);
    added->number = ++registry->opened;
    return g_atomic_rc_box_acquire(added);
}

static bool serve(fps_shard_set *set, enum fps_method method, const void *request, void *reply,
                  GError **error)
{
    switch (method) {
    case FPS_TABLE_PULL:
        return fps_shard_set_pull(set, request, reply, error);
    case FPS_TABLE_PUSH:
        return fps_shard_set_push(set, request, reply, error);
    case FPS_TABLE_APPLY:
        return fps_shard_set_apply(set, request, reply, error);
    case FPS_TABLE_READ:
        return fps_shard_set_read(set, request, reply, error);
    case FPS_TABLE_OPEN:
        return fps_shard_set_open(set, request, error);
    case FPS_TABLE_LOAD:
        return fps_shard_set_load(set, request, error);
    case FPS_TABLE_COMMIT:
        return fps_shard_set_commit(set, request, reply, error);
    default:
        g_assert(method == FPS_TABLE_SNAPSHOT);
        return fps_shard_set_snapshot(set, request, reply, error);
    }
}

bool fps_shard_registry_serve(fps_shard_registry *registry, enum fps_role role,
                              enum fps_method method, const void *request, void *reply,
                              GError **error)
{
    g_autoptr(run_entry) entry = method == FPS_TABLE_OPEN
                                     ? add_run(registry, request, error)
                                     : acquire(registry, *(const uint64_t *)request);
    if (entry == NULL && method == FPS_TABLE_OPEN)
        return false;
    if (entry == NULL || (role & (entry->set.of_client ? FPS_ROLE_USER : FPS_ROLE_WORKER)) == 0)
        return fps_fail(error, FPS_STALE, "the server holds no shards of the run");
    bool exclusive = method == FPS_TABLE_READ
                         ? ((const struct fps_read *)request)->shard == FPS_END_OF_SNAPSHOT
                         : method >= FPS_TABLE_OPEN && method != FPS_TABLE_LOAD;
    (exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&entry->set.lock);
    bool ok = serve(&entry->set, method, request, reply, error);
    pthread_rwlock_unlock(&entry->set.lock);
    return ok;
}

bool fps_shard_registry_check_user(fps_shard_registry *registry, const struct fps_principal *caller,
                                   enum fps_method method, const void *request, GError **error)
{
    g_autoptr(run_entry) entry = acquire(registry, *(const uint64_t *)request);
    if (entry == NULL || !entry->set.of_client)
        return fps_fail(error, FPS_STALE, "the server holds no shards of the run");
    struct fps_object table = {false, entry->set.owner, entry->set.name};
    return fps_check_access(fps_users_access(caller->users, caller->user, table),
                            method == FPS_TABLE_PULL || method == FPS_TABLE_READ ? FPS_MAY_READ
                                                                                 : FPS_MAY_WRITE,
                            table, error);
}

void fps_shard_registry_close(fps_shard_registry *registry, uint64_t run)
{
    g_autoptr(run_entry) entry = acquire(registry, run); /* so that it is freed once unlocked */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_hash_table_remove(registry->runs, &run);
}

uint64_t fps_shard_registry_opened(fps_shard_registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    return registry->opened;
}

size_t fps_shard_registry_count(fps_shard_registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    return g_hash_table_size(registry->runs);
}

uint64_t fps_shard_registry_bytes(const fps_shard_registry *registry)
{
    return registry->host.client_bytes + registry->host.job_bytes;
}

uint64_t fps_shard_registry_client_bytes(const fps_shard_registry *registry)
{
    return registry->host.client_bytes;
}

void fps_shard_registry_prune(fps_shard_registry *registry, uint64_t opened,
                              const struct fps_heartbeat_reply *reply)
{
    g_autoptr(GPtrArray) all = acquire_all(registry); /* so that they are freed once unlocked */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; i < all->len; i++) {
        const run_entry *entry = all->pdata[i];
        bool keep = entry->number > opened;
        FPS_EACH (run, reply->runs)
            keep |= *run == entry->set.run;
        if (!keep)
            g_hash_table_remove(registry->runs, &entry->set.run);
    }
}
