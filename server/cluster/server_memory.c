/* The servers' memory: what runs hold of it, and which servers have room for another. */
#include "apps/api/memory.h"
#include "server/cluster/server_registry.h"
#include "server/table/control/table_run.h"
#include "server/table/shard_registry.h"

enum {
    STAGING_BYTES = 16 << 20
};

/* A drained coordinator still stands in if there is no other. */
static GPtrArray *usable_servers(struct fps_server_registry *registry, bool only_coordinator)
{
    GPtrArray *usable = g_ptr_array_new_with_free_func((GDestroyNotify)fps_server_entry_unref);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; !only_coordinator && i < registry->servers->len; i++) {
        fps_server_entry *server = registry->servers->pdata[i];
        if (!server->is_draining && fps_server_entry_answers(server))
            g_ptr_array_add(usable, g_atomic_rc_box_acquire(server));
    }
    if (usable->len == 0)
        g_ptr_array_add(usable, g_atomic_rc_box_acquire(registry->servers->pdata[0]));
    return usable;
}

size_t fps_server_registry_usable_count(struct fps_server_registry *registry)
{
    g_autoptr(GPtrArray) usable = usable_servers(registry, false);
    return usable->len;
}

struct room {
    fps_server_entry *server;
    uint64_t size_bytes;
};

static int most_room_first(const void *a, const void *b)
{
    uint64_t first = ((const struct room *)a)->size_bytes;
    uint64_t second = ((const struct room *)b)->size_bytes;
    return (first < second) - (first > second);
}

/* What `run` holds on a server is room for it too. */
static GArray *sorted_rooms(const GPtrArray *servers, bool is_alone, struct fps_table_run *run)
{
    GArray *rooms = g_array_new(FALSE, FALSE, sizeof(struct room));
    for (guint i = 0; i < servers->len; i++) {
        fps_server_entry *server = servers->pdata[i];
        struct room room = {server, is_alone ? server->capacity_bytes : server->free_bytes};
        room.size_bytes += run != NULL ? fps_table_run_reserved_on(run, server->id) : 0;
        g_array_append_val(rooms, room);
    }
    g_array_sort(rooms, most_room_first);
    return rooms;
}

/* Shares are equal, so the smallest of the first `count` servers sets their total. */
static uint64_t room_of_first(const GArray *rooms, guint count)
{
    return count * g_array_index(rooms, struct room, count - 1).size_bytes;
}

GPtrArray *fps_server_registry_choose(struct fps_server_registry *registry,
                                      struct fps_shard_demand demand, struct fps_table_run *run,
                                      uint64_t current)
{
    g_autoptr(GPtrArray) usable = usable_servers(registry, demand.on_coordinator);
    g_autoptr(GArray) rooms = sorted_rooms(usable, demand.is_alone, run);
    GPtrArray *chosen = g_ptr_array_new_with_free_func((GDestroyNotify)fps_server_entry_unref);
    guint count = rooms->len;
    while (count > 0 &&
           room_of_first(rooms, count) / (demand.on_one_server ? count : 1) < demand.memory_bytes)
        count--;
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(chosen,
                        g_atomic_rc_box_acquire(g_array_index(rooms, struct room, i).server));
    while (demand.on_one_server && chosen->len > 1)
        g_ptr_array_remove_index(chosen,
                                 ((fps_server_entry *)chosen->pdata[1])->id == current ? 0 : 1);
    return chosen;
}

uint64_t fps_server_registry_memory_bytes(struct fps_server_registry *registry)
{
    g_autoptr(GPtrArray) usable = usable_servers(registry, false);
    g_autoptr(GArray) rooms = sorted_rooms(usable, true, NULL);
    uint64_t memory_bytes = 0;
    for (guint count = 1; count <= rooms->len; count++)
        memory_bytes = MAX(memory_bytes, room_of_first(rooms, count));
    return memory_bytes;
}

void fps_server_registry_add_daemons(const struct fps_server_registry *registry, fps_ledger *ledger)
{
    for (guint i = 0; i < registry->servers->len; i++) {
        const fps_server_entry *server = registry->servers->pdata[i];
        fps_ledger_add_daemon(ledger, &server->limits,
                              server->is_draining ? FPS_ONE_DAEMON : FPS_SERVERS,
                              FPS_IDLE_SERVER_BYTES);
    }
}

static uint64_t reserved_on(struct fps_server_registry *registry, const fps_server_entry *server,
                            uint64_t client_bytes)
{
    uint64_t size_bytes = fps_client_memory_bytes(client_bytes);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    for (guint i = 0; i < registry->runs->len; i++)
        size_bytes += fps_table_run_reserved_on(registry->runs->pdata[i], server->id);
    return size_bytes;
}

/* The coordinator has the entry `own`, since it is no member. */
static struct fps_worker_entry *member_of(struct fps_server_registry *registry,
                                          const fps_server_entry *server)
{
    return server->id != 0 ? fps_membership_named(&registry->heartbeats.membership, server->name)
                           : &registry->own;
}

/* Jobs may not take the memory that named tables need for the next pushes, or to be opened. */
static void count_free_bytes(struct fps_server_registry *registry, fps_ledger *reserved)
{
    g_autoptr(GPtrArray) usable = usable_servers(registry, false);
    uint64_t stored_bytes =
        fps_client_memory_bytes(registry->heartbeats.server->stored_table_bytes);
    for (guint i = 0; stored_bytes > 0 && i < usable->len; i++)
        fps_ledger_reserve(reserved, &((const fps_server_entry *)usable->pdata[i])->limits,
                           stored_bytes / usable->len + STAGING_BYTES);
    for (guint i = 0; i < registry->servers->len; i++) {
        const fps_server_entry *server = registry->servers->pdata[i];
        if (member_of(registry, server)->load.client_bytes > 0)
            fps_ledger_reserve(reserved, &server->limits, STAGING_BYTES);
    }
    for (guint i = 0; i < registry->servers->len; i++) {
        fps_server_entry *server = registry->servers->pdata[i];
        server->free_bytes = fps_ledger_share(reserved, &server->limits, FPS_SERVERS);
    }
}

void fps_server_registry_count_memory(struct fps_server_registry *registry, const fps_ledger *idle,
                                      fps_ledger *reserved)
{
    fps_server *coordinator = registry->heartbeats.server;
    registry->own.load.client_bytes = fps_shard_registry_client_bytes(coordinator->shards);
    for (guint i = 0; i < registry->servers->len; i++) {
        fps_server_entry *server = registry->servers->pdata[i];
        struct fps_worker_entry *member = member_of(registry, server);
        member->reserved_bytes = reserved_on(registry, server, member->load.client_bytes);
        fps_ledger_reserve(reserved, &server->limits, member->reserved_bytes);
    }
    for (guint i = 0; i < registry->servers->len; i++) {
        fps_server_entry *server = registry->servers->pdata[i];
        struct fps_worker_entry *member = member_of(registry, server);
        server->capacity_bytes = fps_ledger_share(idle, &server->limits, FPS_SERVERS);
        member->memory_bytes = server->capacity_bytes + FPS_IDLE_SERVER_BYTES;
        member->available_bytes =
            member->reserved_bytes + fps_ledger_share(reserved, &server->limits, FPS_SERVERS);
    }
    count_free_bytes(registry, reserved);
    fps_shard_registry_set_available(coordinator->shards, registry->own.available_bytes);
    coordinator->job_memory_bytes = fps_server_registry_memory_bytes(registry);
}
