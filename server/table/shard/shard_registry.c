#include "server/table/shard/shard_registry.h"

#include "server/table/named/portion.h"
#include "server/table/shard/shards.h"

/* Counted, since a run may be closed while a call is still at work on it. */
typedef struct holding {
    uint64_t run;
    uint64_t number; /* in the order of opening, from 1 */
    struct fps_plan plan;
    GMutex lock;
    fps_shards *shards;   /* of a job */
    fps_portion *portion; /* or else of a named table */
} holding;

struct fps_shard_registry {
    GMutex lock;
    GHashTable *runs;
    uint64_t opened;
    struct fps_allowance allowance;
};

static void clear_holding(void *data)
{
    holding *held = data;
    g_clear_pointer(&held->shards, fps_shards_free);
    g_clear_pointer(&held->portion, fps_portion_free);
    fps_plan_clear(&held->plan);
}

static void release(void *held)
{
    g_atomic_rc_box_release_full(held, clear_holding);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(holding, release)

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
    registry->allowance.max_bytes = max_bytes;
}

void fps_shard_registry_tick(fps_shard_registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, registry->runs);
    for (holding *held; g_hash_table_iter_next(&at, NULL, (void **)&held);)
        if (held->portion != NULL)
            fps_portion_age(held->portion);
}

static holding *acquire(fps_shard_registry *registry, uint64_t run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    holding *held = g_hash_table_lookup(registry->runs, &run);
    return held != NULL ? g_atomic_rc_box_acquire(held) : NULL;
}

static bool check_place(uint64_t index, uint64_t servers, GError **error)
{
    return (index < servers && servers <= FPS_MAX_SERVERS) ||
           fps_fail(error, FPS_INVALID, "a run has from 1 to %d servers", FPS_MAX_SERVERS);
}

static bool make_shards(holding *held, const struct fps_shard_open_request *opening, GError **error)
{
    return check_place(opening->index, opening->servers, error) &&
           fps_plan_decode(opening->plan, &held->plan, error) &&
           (held->shards = fps_shards_new(&held->plan, opening, error)) != NULL;
}

static bool make_portion(holding *held, const struct fps_portion_opening *opening,
                         struct fps_allowance *allowance, GError **error)
{
    return check_place(opening->server, opening->servers, error) &&
           (held->portion = fps_portion_new(opening, allowance, error)) != NULL;
}

static bool open_run(fps_shard_registry *registry, enum fps_method method, const void *opening,
                     GError **error)
{
    g_autoptr(holding) held = g_atomic_rc_box_new0(holding);
    held->run = *(const uint64_t *)opening;
    if (!(method == FPS_SHARD_OPEN ? make_shards(held, opening, error)
                                   : make_portion(held, opening, &registry->allowance, error)))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    if (!g_hash_table_contains(registry->runs, &held->run)) {
        held->number = ++registry->opened;
        g_hash_table_insert(registry->runs, &held->run, g_atomic_rc_box_acquire(held));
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
    g_autoptr(holding) held = acquire(registry, run);
    if (method == FPS_SHARD_OPEN || method == FPS_PORTION_OPEN)
        return held != NULL || open_run(registry, method, request, error);
    if (held == NULL || fps_is_portion_method(method) != (held->portion != NULL))
        return fps_fail(error, FPS_STALE, "the server holds no shards of the run");
    if (held->portion != NULL)
        return fps_portion_serve(held->portion, method, request, reply, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&held->lock);
    return serve_run(held->shards, method, request, reply, error);
}

void fps_shard_registry_close(fps_shard_registry *registry, uint64_t run)
{
    g_autoptr(holding) held = acquire(registry, run); /* so that it is freed once unlocked */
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
                              const struct fps_heartbeat_reply *news)
{
    g_autoptr(GPtrArray) closed = g_ptr_array_new_with_free_func(release); /* once unlocked */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, registry->runs);
    for (holding *held; g_hash_table_iter_next(&at, NULL, (void **)&held);) {
        bool keep = held->number > opened;
        FPS_EACH (run, news->runs)
            keep |= *run == held->run;
        if (!keep) {
            g_ptr_array_add(closed, held);
            g_hash_table_iter_steal(&at);
        }
    }
}
