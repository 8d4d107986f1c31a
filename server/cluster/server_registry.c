#include "server/cluster/server_registry.h"

#include "server/table/control/table_run.h"
#include "server/table/shard_registry.h"
#include "server/table/shard_service.h"

static void clear_entry(void *data)
{
    fps_server_entry *server = data;
    g_clear_pointer(&server->client, fps_client_free);
    g_free(server->name);
    g_free(server->url);
}

void fps_server_entry_unref(fps_server_entry *server)
{
    g_atomic_rc_box_release_full(server, clear_entry);
}

bool fps_server_entry_answers(const fps_server_entry *server)
{
    return server->client == NULL ||
           (!server->is_suspect && !server->is_dead && fps_client_await(server->client, 0));
}

static void add_server(struct fps_server_registry *registry, uint64_t id, const char *name,
                       const char *url, struct fps_memory_limits limits)
{
    fps_server_entry *server = g_atomic_rc_box_new0(fps_server_entry);
    *server = (fps_server_entry){
        id,
        g_strdup(name),
        g_strdup(url),
        id != 0 ? fps_client_new(url, &registry->heartbeats.server->credentials) : NULL,
        limits,
        .is_draining = g_hash_table_contains(registry->drained, name)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_ptr_array_add(registry->servers, server);
}

/* It must not have been lost. */
static fps_server_entry *find_server(const struct fps_server_registry *registry, uint64_t id)
{
    for (guint i = 0; i < registry->servers->len; i++)
        if (((fps_server_entry *)registry->servers->pdata[i])->id == id)
            return registry->servers->pdata[i];
    g_error("a living server is not in the registry");
}

/* Returns a number that changes with the servers that runs may use, or must leave. */
static uint64_t usable_generation(const struct fps_server_registry *registry)
{
    uint64_t generation = 0;
    for (guint i = 0; i < registry->servers->len; i++) {
        const fps_server_entry *server = registry->servers->pdata[i];
        generation = fps_mix64(generation + server->id + 1) + fps_server_entry_answers(server) +
                     UINT64_C(2) * server->is_draining + UINT64_C(4) * server->is_stopping;
    }
    return generation;
}

static void notify_owner(void *self, G_GNUC_UNUSED void *data)
{
    const struct fps_server_registry *registry = self;
    registry->on_change(registry->self);
}

/* The coordinator queue learns of the run before any heartbeat that follows its opening. */
void fps_server_registry_add_run(struct fps_server_registry *registry, struct fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_ptr_array_add(registry->runs, run);
    fps_work_queue_post(run->server->coordinator_queue, notify_owner, registry, NULL);
}

void fps_server_registry_remove_run(struct fps_server_registry *registry, struct fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_ptr_array_remove(registry->runs, run);
}

struct fps_table_run *fps_server_registry_find_run(struct fps_server_registry *registry,
                                                   const char *job, const char *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; i < registry->runs->len; i++) {
        fps_table_run *run = registry->runs->pdata[i];
        if (fps_table_run_map_version(run) > 0 && g_strcmp0(run->job, job) == 0 &&
            g_strcmp0(run->table, table) == 0)
            return fps_table_run_ref(run);
    }
    return NULL;
}

void fps_server_registry_list_runs(struct fps_server_registry *registry,
                                   struct fps_heartbeat_reply *reply)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; i < registry->runs->len; i++)
        *fps_list_add(reply->runs) = ((const fps_table_run *)registry->runs->pdata[i])->id;
}

/* A run in the list is alive, since it leaves the list before its owner lets it go. */
static uint64_t shards_on(struct fps_server_registry *registry, uint64_t id, bool *is_needed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    uint64_t shards = 0;
    for (guint i = 0; i < registry->runs->len; i++) {
        shards += fps_table_run_shards_on(registry->runs->pdata[i], id);
        *is_needed |= fps_table_run_needs(registry->runs->pdata[i], id);
    }
    return shards;
}

static void lose_server(struct fps_server_registry *registry, fps_server_entry *server)
{
    server->is_dead = true;
    fps_client_close(server->client);
    g_mutex_lock(&registry->lock);
    for (guint i = 0; i < registry->runs->len; i++)
        fps_table_run_lose_server(registry->runs->pdata[i], server);
    g_atomic_rc_box_acquire(server);
    g_ptr_array_remove(registry->servers, server);
    g_mutex_unlock(&registry->lock);
    fps_server_entry_unref(server);
    registry->on_change(registry->self);
}

static void on_membership_change(void *self, struct fps_worker_entry *entry,
                                 enum fps_membership_change change)
{
    struct fps_server_registry *registry = self;
    if (change == FPS_MEMBERSHIP_JOINED) {
        add_server(registry, entry->id, entry->name, entry->url, entry->limits);
        entry->drain_state =
            find_server(registry, entry->id)->is_draining ? FPS_DRAINED : FPS_SERVING;
        registry->on_change(registry->self);
    } else if (entry->health == FPS_DEAD) {
        lose_server(registry, find_server(registry, entry->id));
    } else {
        find_server(registry, entry->id)->is_suspect = entry->health == FPS_SUSPECT;
    }
}

/* A drained shard server is told of no runs, and so drops what it still has. */
static void set_drain_state(struct fps_server_registry *registry, fps_server_entry *server,
                            enum fps_drain_state state)
{
    static const struct {
        const char *type, *message;
    } words[] = {
        [FPS_SERVING] = {"undrained", "takes shards again"},
        [FPS_DRAINING] = {"draining", "is handing its shards over"},
        [FPS_DRAINED] = {"drained", "is drained"},
    };
    struct fps_worker_entry *entry =
        server->id != 0 ? fps_membership_named(&registry->heartbeats.membership, server->name)
                        : NULL;
    if (entry != NULL)
        entry->drain_state = state;
    else
        registry->is_coordinator_draining = state == FPS_DRAINING;
    fps_long_polls_wake(&registry->heartbeats.polls);
    server->is_draining = state != FPS_SERVING;
    fps_heartbeat_service_event(&registry->heartbeats, server->name, words[state].type,
                                words[state].message);
    registry->on_change(registry->self);
}

bool fps_server_registry_drain(struct fps_server_registry *registry, const char *name, bool undo)
{
    bool found = fps_membership_named(&registry->heartbeats.membership, name) != NULL;
    for (guint i = 0; i < registry->servers->len; i++) {
        fps_server_entry *server = registry->servers->pdata[i];
        if (strcmp(server->name, name) != 0)
            continue;
        found = true;
        if (server->is_draining == undo && !server->is_stopping)
            set_drain_state(registry, server, undo ? FPS_SERVING : FPS_DRAINING);
    }
    return found;
}

static void retire(void *self, fps_request *request)
{
    struct fps_server_registry *registry = self;
    const struct fps_worker_entry *entry =
        fps_membership_find(&registry->heartbeats.membership, request->body);
    if (entry != NULL) {
        fps_server_registry_drain(registry, entry->name, false);
        find_server(registry, entry->id)->is_stopping = true;
    }
    fps_request_reply(request, NULL);
}

static json_t *server_json(struct fps_server_registry *registry,
                           const struct fps_worker_entry *entry, const char *url)
{
    const fps_server_entry *server =
        entry->health != FPS_DEAD ? find_server(registry, entry->id) : NULL;
    bool is_needed = false;
    uint64_t shards = server != NULL ? shards_on(registry, entry->id, &is_needed) : 0;
    bool is_drained = entry->id != 0 ? entry->drain_state == FPS_DRAINED : shards == 0;
    const char *state = server == NULL                     ? "dead"
                        : server->is_suspect               ? "suspect"
                        : server->is_draining              ? is_drained ? "drained" : "draining"
                        : entry->id == 0                   ? "coordinator"
                        : fps_server_entry_answers(server) ? "ready"
                                                           : "unreachable";
    g_autofree char *problem =
        server != NULL && server->client != NULL ? fps_client_last_error(server->client) : NULL;
    return json_pack("{so so ss sb so so so so so so so so}", "name", fps_json_text(entry->name),
                     "url", fps_json_text(url), "state", state, "coordinator", entry->id == 0,
                     "shards", fps_json_count(shards), "used_bytes",
                     fps_json_count(entry->load.used_bytes), "memory_bytes",
                     fps_json_count(entry->memory_bytes), "reserved_bytes",
                     fps_json_count(entry->reserved_bytes), "bytes_per_second",
                     fps_json_count(entry->load.bytes_per_second), "version",
                     fps_json_text(entry->platform.version), "cpu",
                     fps_json_text(entry->platform.cpu), "problem", fps_json_text(problem));
}

json_t *fps_server_registry_json(struct fps_server_registry *registry)
{
    const fps_server *server = registry->heartbeats.server;
    registry->own.load = fps_shard_service_load(server);
    json_t *servers = json_pack("[o]", server_json(registry, &registry->own, server->url));
    FPS_EACH (entry, registry->heartbeats.membership.workers)
        json_array_append_new(servers, server_json(registry, entry, entry->url));
    return servers;
}

void fps_server_registry_start(struct fps_server_registry *registry)
{
    fps_server *server = registry->heartbeats.server;
    registry->heartbeats.changed = on_membership_change;
    registry->heartbeats.self = registry;
    fps_heartbeat_service_start(&registry->heartbeats, true);
    fps_service_route(server->service, FPS_SERVER_RETIRE, server->coordinator_queue, retire,
                      registry);
    registry->servers = g_ptr_array_new_with_free_func((GDestroyNotify)fps_server_entry_unref);
    registry->runs = g_ptr_array_new();
    server->servers = registry;
    add_server(registry, 0, server->name, "", server->limits);
    registry->own = (struct fps_worker_entry){.name = server->name, .platform = server->platform};
}

static void finish_drain(struct fps_server_registry *registry, uint64_t id)
{
    bool is_needed = false;
    if (shards_on(registry, id, &is_needed) == 0 && !is_needed)
        set_drain_state(registry, find_server(registry, id), FPS_DRAINED);
}

void fps_server_registry_tick(struct fps_server_registry *registry, int64_t now_us)
{
    fps_heartbeat_service_tick(&registry->heartbeats, now_us);
    FPS_EACH (entry, registry->heartbeats.membership.workers)
        if (entry->health != FPS_DEAD && entry->drain_state == FPS_DRAINING)
            finish_drain(registry, entry->id);
    if (registry->is_coordinator_draining)
        finish_drain(registry, 0);
    uint64_t generation = usable_generation(registry);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; i < registry->runs->len; i++)
        fps_table_run_rebalance(registry->runs->pdata[i], generation);
}

void fps_server_registry_cancel_calls(struct fps_server_registry *registry)
{
    for (guint i = 1; i < registry->servers->len; i++)
        fps_client_close(((fps_server_entry *)registry->servers->pdata[i])->client);
}

void fps_server_registry_clear(struct fps_server_registry *registry)
{
    fps_heartbeat_service_clear(&registry->heartbeats);
    g_ptr_array_unref(registry->servers);
    g_ptr_array_unref(registry->runs);
}

bool fps_server_registry_call(fps_server *server, const fps_server_entry *target,
                              const atomic_bool *cancelled, enum fps_method method,
                              const void *request, void *reply, GError **error)
{
    if (*cancelled)
        return fps_fail(error, FPS_UNREACHABLE, "the run is over");
    if (target->client == NULL)
        return fps_shard_registry_serve(server->shards, FPS_ROLE_ADMIN, method, request, reply,
                                        error);
    struct fps_caller caller = {target->client, (int)(server->config->lease_seconds * 1000),
                                cancelled};
    g_autoptr(GError) cause = NULL;
    if (fps_call(&caller, method, request, reply, FPS_BULK_MS, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    bool lost = status != FPS_FAILED && status != FPS_INVALID && status != FPS_UNSUPPORTED &&
                status != FPS_FULL && status != FPS_NOT_FOUND;
    return fps_fail(error, lost ? FPS_UNREACHABLE : status, "server %s: %s", target->name,
                    cause->message);
}
