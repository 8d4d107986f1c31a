#include "server/cluster/server_registry.h"

#include "server/table/shard/shard_registry.h"

static void clear_member(void *data)
{
    struct fps_server_entry *member = data;
    g_clear_pointer(&member->client, fps_client_free);
    g_free(member->url);
}

static void release(void *member)
{
    g_atomic_rc_box_release_full(member, clear_member);
}

static void enlist(struct fps_server_registry *fleet, struct fps_server_entry member)
{
    g_ptr_array_add(fleet->members, g_atomic_rc_box_dup(sizeof member, &member));
}

static struct fps_server_entry *find_member(const struct fps_server_registry *fleet, uint64_t id)
{
    for (guint i = 0; i < fleet->members->len; i++)
        if (((struct fps_server_entry *)fleet->members->pdata[i])->id == id)
            return fleet->members->pdata[i];
    return NULL;
}

fps_client *fps_server_registry_client(const struct fps_server_registry *fleet, uint64_t id)
{
    return find_member(fleet, id)->client;
}

static int most_memory_first(const void *a, const void *b)
{
    uint64_t first = (*(struct fps_server_entry *const *)a)->memory_bytes;
    uint64_t second = (*(struct fps_server_entry *const *)b)->memory_bytes;
    return (first < second) - (first > second);
}

GPtrArray *fps_server_registry_usable(const struct fps_server_registry *fleet)
{
    GPtrArray *usable = g_ptr_array_new_with_free_func(release);
    g_ptr_array_add(usable, g_atomic_rc_box_acquire(fleet->members->pdata[0]));
    FPS_EACH (entry, fleet->muster.roster.workers)
        if (entry->health == FPS_ALIVE && entry->duty == FPS_SERVING &&
            fps_client_await(fps_server_registry_client(fleet, entry->id), 0))
            g_ptr_array_add(usable, g_atomic_rc_box_acquire(find_member(fleet, entry->id)));
    g_ptr_array_sort(usable, most_memory_first);
    return usable;
}

/* Shares are equal, so the first `count` hold that many times what the last of them does. */
static uint64_t room_of(const GPtrArray *sorted, guint count)
{
    const struct fps_server_entry *smallest = sorted->pdata[count - 1];
    return count * MIN(smallest->memory_bytes, UINT64_MAX / FPS_MAX_SERVERS);
}

GPtrArray *fps_server_registry_choose(const struct fps_server_registry *fleet,
                                      const struct fps_plan *plan)
{
    g_autoptr(GPtrArray) chosen = fps_server_registry_usable(fleet);
    struct fps_mem_budget room = fps_server_mem_budget(0);
    while (chosen->len > 0 && room_of(chosen, chosen->len) < fps_plan_memory_bytes(plan, &room))
        g_ptr_array_remove_index(chosen, chosen->len - 1);
    return chosen->len > 0 ? g_steal_pointer(&chosen) : NULL;
}

void fps_server_registry_keep_coordinator(const struct fps_server_registry *fleet,
                                          GPtrArray *chosen)
{
    g_ptr_array_set_size(chosen, 0);
    g_ptr_array_add(chosen, g_atomic_rc_box_acquire(fleet->members->pdata[0]));
}

static void measure_room(const struct fps_server_registry *fleet)
{
    g_autoptr(GPtrArray) usable = fps_server_registry_usable(fleet);
    uint64_t room_bytes = 0;
    for (guint count = 1; count <= usable->len; count++)
        room_bytes = MAX(room_bytes, room_of(usable, count));
    fleet->muster.server->room_bytes = room_bytes;
}

static void on_change(void *self, struct fps_worker_entry *entry, enum fps_membership_change change)
{
    struct fps_server_registry *fleet = self;
    if (change == FPS_MEMBERSHIP_JOINED) {
        fps_client *client = fps_client_new(entry->name, &fleet->muster.server->credentials);
        enlist(fleet, (struct fps_server_entry){entry->id, g_strdup(entry->name), client,
                                                entry->memory_bytes});
    } else if (entry->health == FPS_DEAD) {
        struct fps_server_entry *member = find_member(fleet, entry->id);
        fps_client_close(member->client);
        g_ptr_array_remove(fleet->members, member);
        measure_room(fleet);
        fleet->loses(fleet->self, entry, true);
    }
}

static void retire(void *self, fps_request *request)
{
    struct fps_server_registry *fleet = self;
    struct fps_worker_entry *entry = fps_membership_find(&fleet->muster.roster, request->body);
    if (entry != NULL && entry->duty == FPS_SERVING) {
        entry->duty = FPS_DRAINING;
        fps_heartbeat_service_event(&fleet->muster, entry->name, "draining",
                                    "is handing its shards over");
        measure_room(fleet);
        fleet->loses(fleet->self, entry, false);
    }
    fps_request_reply(request, NULL);
}

void fps_server_registry_start(struct fps_server_registry *fleet)
{
    fps_server *server = fleet->muster.server;
    fleet->muster.changed = on_change;
    fleet->muster.self = fleet;
    fps_heartbeat_service_start(&fleet->muster, true);
    fps_service_route(server->service, FPS_SERVER_RETIRE, server->control_lane, retire, fleet);
    fleet->members = g_ptr_array_new_with_free_func(release);
    enlist(fleet,
           (struct fps_server_entry){.url = g_strdup(""), .memory_bytes = server->memory_bytes});
    measure_room(fleet);
}

void fps_server_registry_tick(struct fps_server_registry *fleet, int64_t now_us)
{
    fps_heartbeat_service_tick(&fleet->muster, now_us);
    measure_room(fleet);
}

void fps_server_registry_cancel_calls(struct fps_server_registry *fleet)
{
    for (guint i = 1; i < fleet->members->len; i++)
        fps_client_close(((struct fps_server_entry *)fleet->members->pdata[i])->client);
}

void fps_server_registry_clear(struct fps_server_registry *fleet)
{
    fps_heartbeat_service_clear(&fleet->muster);
    g_ptr_array_unref(fleet->members);
}

bool fps_server_registry_call(fps_server *server, const struct fps_server_entry *member,
                              const atomic_bool *give_up, enum fps_method method, void *request,
                              void *reply, GError **error)
{
    if (*give_up)
        return fps_fail(error, FPS_UNREACHABLE, "the run is over");
    if (member->client == NULL)
        return fps_shard_registry_serve(server->holdings, method, request, reply, error);
    struct fps_caller caller = {member->client, (int)(server->config->lease_seconds * 1000),
                                give_up};
    g_autoptr(GError) cause = NULL;
    if (fps_call(&caller, method, request, reply, FPS_BULK_MS, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    bool lost = status != FPS_FAILED && status != FPS_INVALID && status != FPS_UNSUPPORTED &&
                status != FPS_FULL;
    return fps_fail(error, lost ? FPS_UNREACHABLE : status, "server %s: %s", member->url,
                    cause->message);
}
