#include "server/table/shard/shard_registry.h"

#include "server/table/named/portion.h"
#include "server/table/shard/shards.h"

/* Reference-counted, since a run may be closed while a call is still at work on it. */
typedef struct run_entry {
    uint64_t run;
    uint64_t number; /* in the order of opening, from 1 */
    struct fps_plan plan;
    GMutex lock;
    fps_shards *shards;   /* of a job */
    fps_portion *portion; /* or else of a named table */
} run_entry;

struct fps_shard_registry {
    GMutex lock;
    GHashTable *runs;
    uint64_t opened;
    struct fps_allowance quota;
};

static void clear_entry(void *data)
{
    run_entry *entry = data;
    g_clear_pointer(&entry->shards, fps_shards_free);
    g_clear_pointer(&entry->portion, fps_portion_free);
    fps_plan_clear(&entry->plan);
}

static void release(void *entry)
{
    g_atomic_rc_box_release_full(entry, clear_entry);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_entry, release)

fps_shard_registry *fps_shard_registry_new(void)
{
    fps_shard_registry *registry = g_new0(fps_shard_registry, 1);
    registry->runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, release);
    return registry;
}

void fps_shard_registry_free(fps_shard_registry *registry)
{
    g_hash_table_unref(registry->runs);
    g_free(registry);
}

void fps_shard_registry_set_quota(fps_shard_registry *registry, uint64_t max_bytes)
{
    registry->quota.max_bytes = max_bytes;
}

void fps_shard_registry_tick(fps_shard_registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, registry->runs);
    for (run_entry *entry; g_hash_table_iter_next(&at, NULL, (void **)&entry);)
        if (entry->portion != NULL)
            fps_portion_age(entry->portion);
}

static run_entry *acquire(fps_shard_registry *registry, uint64_t run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    run_entry *entry = g_hash_table_lookup(registry->runs, &run);
    return entry != NULL ? g_atomic_rc_box_acquire(entry) : NULL;
}

static bool check_server_index(uint64_t index, uint64_t servers, GError **error)
{
    return (index < servers && servers <= FPS_MAX_SERVERS) ||
           fps_fail(error, FPS_INVALID, "a run has from 1 to %d servers", FPS_MAX_SERVERS);
}

static bool make_shards(run_entry *entry, const struct fps_shard_open_request *request,
                        GError **error)
{
    return check_server_index(request->index, request->servers, error) &&
           fps_plan_decode(request->plan, &entry->plan, error) &&
           (entry->shards = fps_shards_new(&entry->plan, request, error)) != NULL;
}

static bool make_portion(run_entry *entry, const struct fps_portion_opening *request,
                         struct fps_allowance *quota, GError **error)
{
    return check_server_index(request->server, request->servers, error) &&
           (entry->portion = fps_portion_new(request, quota, error)) != NULL;
}

static bool open_run(fps_shard_registry *registry, enum fps_method method, const void *request,
                     GError **error)
{
    g_autoptr(run_entry) entry = g_atomic_rc_box_new0(run_entry);
    entry->run = *(const uint64_t *)request;
    if (!(method == FPS_SHARD_OPEN ? make_shards(entry, request, error)
                                   : make_portion(entry, request, &registry->quota, error)))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    if (!g_hash_table_contains(registry->runs, &entry->run)) {
        entry->number = ++registry->opened;
        g_hash_table_insert(registry->runs, &entry->run, g_atomic_rc_box_acquire(entry));
    }
    return true;
}

static bool serve_run(fps_shards *shards, enum fps_method method, void *request, void *reply,
                      GError **error)
{
    const struct fps_run_query *query = request;
    switch (method) {
    case FPS_TABLE_PULL:
        return fps_shards_pull(shards, request, reply, error);
    case FPS_TABLE_PUSH:
        return fps_shards_stage(shards, request, error);
    case FPS_SHARD_LOAD:
        return fps_shards_load(shards, request, error);
    case FPS_SHARD_COMMIT:
        if (!fps_shards_commit(shards, request, error))
            return false;
        fps_shards_measured(shards, reply);
        return true;
    case FPS_SHARD_SNAPSHOT:
        return fps_shards_freeze(shards, query->round, error);
    case FPS_SHARD_READ:
        return fps_shards_read(shards, request, reply, error);
    default:
        g_assert(method == FPS_SHARD_RELEASE_SNAPSHOT);
        fps_shards_thaw(shards, query->round);
        return true;
    }
}

bool fps_shard_registry_serve(fps_shard_registry *registry, enum fps_method method, void *request,
                              void *reply, GError **error)
{

    uint64_t run = *(const uint64_t *)request; /* every request starts with it */
    g_autoptr(run_entry) entry = acquire(registry, run);
    if (method == FPS_SHARD_OPEN || method == FPS_PORTION_OPEN)
        return entry != NULL || open_run(registry, method, request, error);
    if (entry == NULL || fps_is_portion_method(method) != (entry->portion != NULL))
        return fps_fail(error, FPS_STALE, "the server holds no shards of the run");
    if (entry->portion != NULL)
        return fps_portion_serve(entry->portion, method, request, reply, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&entry->lock);
    return serve_run(entry->shards, method, request, reply, error);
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

void fps_shard_registry_prune(fps_shard_registry *registry, uint64_t opened,
                              const struct fps_heartbeat_reply *reply)
{
    g_autoptr(GPtrArray) closed = g_ptr_array_new_with_free_func(release); /* once unlocked */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, registry->runs);
    for (run_entry *entry; g_hash_table_iter_next(&at, NULL, (void **)&entry);) {
        bool keep = entry->number > opened;
        FPS_EACH (run, reply->runs)
            keep |= *run == entry->run;
        if (!keep) {
            g_ptr_array_add(closed, entry);
            g_hash_table_iter_steal(&at);
        }
    }
}
