#include "server/cluster/server_registry.h"

#include "server/table/shard/shard_registry.h"

static void clear_entry(void *data)
{
    struct fps_server_entry *target = data;
    g_clear_pointer(&target->client, fps_client_free);
    g_free(target->url);
}

static void release(void *target)
{
    g_atomic_rc_box_release_full(target, clear_entry);
}

static void add_server(struct fps_server_registry *registry, struct fps_server_entry target)
{
    g_ptr_array_add(registry->servers, g_atomic_rc_box_dup(sizeof target, &target));
}

static struct fps_server_entry *find_server(const struct fps_server_registry *registry, uint64_t id)
{
    for (guint i = 0; i < registry->servers->len; i++)
        if (((struct fps_server_entry *)registry->servers->pdata[i])->id == id)
            return registry->servers->pdata[i];
    return NULL;
}

fps_client *fps_server_registry_client(const struct fps_server_registry *registry, uint64_t id)
{
    return find_server(registry, id)->client;
}

static int by_memory_descending(const void *a, const void *b)
{
    uint64_t first = (*(struct fps_server_entry *const *)a)->memory_bytes;
    uint64_t second = (*(struct fps_server_entry *const *)b)->memory_bytes;
    return (first < second) - (first > second);
}

GPtrArray *fps_server_registry_usable(const struct fps_server_registry *registry)
{
    GPtrArray *usable = g_ptr_array_new_with_free_func(release);
    g_ptr_array_add(usable, g_atomic_rc_box_acquire(registry->servers->pdata[0]));
    FPS_EACH (entry, registry->heartbeats.membership.workers)
        if (entry->health == FPS_ALIVE && entry->drain_state == FPS_SERVING &&
            fps_client_await(fps_server_registry_client(registry, entry->id), 0))
            g_ptr_array_add(usable, g_atomic_rc_box_acquire(find_server(registry, entry->id)));
    g_ptr_array_sort(usable, by_memory_descending);
    return usable;
}

/* The usable memory of the first `count` servers. Shares are equal, so the smallest sets it. */
static uint64_t memory_of_first(const GPtrArray *sorted, guint count)
{
    const struct fps_server_entry *smallest = sorted->pdata[count - 1];
    return count * MIN(smallest->memory_bytes, UINT64_MAX / FPS_MAX_SERVERS);
}

GPtrArray *fps_server_registry_choose(const struct fps_server_registry *registry,
                                      const struct fps_plan *plan)
{
    g_autoptr(GPtrArray) chosen = fps_server_registry_usable(registry);
    struct fps_mem_budget budget = fps_server_mem_budget(0);
    while (chosen->len > 0 &&
           memory_of_first(chosen, chosen->len) < fps_plan_memory_bytes(plan, &budget))
        g_ptr_array_remove_index(chosen, chosen->len - 1);
    return chosen->len > 0 ? g_steal_pointer(&chosen) : NULL;
}

void fps_server_registry_keep_coordinator(const struct fps_server_registry *registry,
                                          GPtrArray *chosen)
{
    g_ptr_array_set_size(chosen, 0);
    g_ptr_array_add(chosen, g_atomic_rc_box_acquire(registry->servers->pdata[0]));
}

static void update_job_memory(const struct fps_server_registry *registry)
{
    g_autoptr(GPtrArray) usable = fps_server_registry_usable(registry);
    uint64_t memory_bytes = 0;
    for (guint count = 1; count <= usable->len; count++)
        memory_bytes = MAX(memory_bytes, memory_of_first(usable, count));
    registry->heartbeats.server->job_memory_bytes = memory_bytes;
}

static void on_change(void *self, struct fps_worker_entry *entry, enum fps_membership_change change)
{
    struct fps_server_registry *registry = self;
    if (change == FPS_MEMBERSHIP_JOINED) {
        fps_client *client = fps_client_new(entry->name, &registry->heartbeats.server->credentials);
        add_server(registry, (struct fps_server_entry){entry->id, g_strdup(entry->name), client,
                                                       entry->memory_bytes});
    } else if (entry->health == FPS_DEAD) {
        struct fps_server_entry *target = find_server(registry, entry->id);
        fps_client_close(target->client);
        g_ptr_array_remove(registry->servers, target);
        update_job_memory(registry);
        registry->on_lost(registry->self, entry, true);
    }
}

static void retire(void *self, fps_request *request)
{
    struct fps_server_registry *registry = self;
    struct fps_worker_entry *entry =
        fps_membership_find(&registry->heartbeats.membership, request->body);
    if (entry != NULL && entry->drain_state == FPS_SERVING) {
        entry->drain_state = FPS_DRAINING;
        fps_heartbeat_service_event(&registry->heartbeats, entry->name, "draining",
                                    "is handing its shards over");
        update_job_memory(registry);
        registry->on_lost(registry->self, entry, false);
    }
    fps_request_reply(request, NULL);
}

void fps_server_registry_start(struct fps_server_registry *registry)
{
    fps_server *server = registry->heartbeats.server;
    registry->heartbeats.changed = on_change;
    registry->heartbeats.self = registry;
    fps_heartbeat_service_start(&registry->heartbeats, true);
    fps_service_route(server->service, FPS_SERVER_RETIRE, server->coordinator_queue, retire,
                      registry);
    registry->servers = g_ptr_array_new_with_free_func(release);
    add_server(registry, (struct fps_server_entry){.url = g_strdup(""),
                                                   .memory_bytes = server->memory_bytes});
    update_job_memory(registry);
}

void fps_server_registry_tick(struct fps_server_registry *registry, int64_t now_us)
{
    fps_heartbeat_service_tick(&registry->heartbeats, now_us);
    update_job_memory(registry);
}

void fps_server_registry_cancel_calls(struct fps_server_registry *registry)
{
    for (guint i = 1; i < registry->servers->len; i++)
        fps_client_close(((struct fps_server_entry *)registry->servers->pdata[i])->client);
}

void fps_server_registry_clear(struct fps_server_registry *registry)
{
    fps_heartbeat_service_clear(&registry->heartbeats);
    g_ptr_array_unref(registry->servers);
}

bool fps_server_registry_call(fps_server *server, const struct fps_server_entry *target,
                              const atomic_bool *cancelled, enum fps_method method, void *request,
                              void *reply, GError **error)
{
    if (*cancelled)
        return fps_fail(error, FPS_UNREACHABLE, "the run is over");
    if (target->client == NULL)
        return fps_shard_registry_serve(server->shards, method, request, reply, error);
    struct fps_caller caller = {target->client, (int)(server->config->lease_seconds * 1000),
                                cancelled};
    g_autoptr(GError) cause = NULL;
    if (fps_call(&caller, method, request, reply, FPS_BULK_MS, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    bool lost = status != FPS_FAILED && status != FPS_INVALID && status != FPS_UNSUPPORTED &&
                status != FPS_FULL;
    return fps_fail(error, lost ? FPS_UNREACHABLE : status, "server %s: %s", target->url,
                    cause->message);
}
