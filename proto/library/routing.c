/* A table's routing: which servers have its shards. Calls hold a reference to it, so that another
 * thread can replace it when shards move. */
#include "proto/library/library.h"

fps_routing *fps_table_routing(flexps_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    return g_atomic_rc_box_acquire(table->routing);
}

static void clear_routing(void *routing)
{
    fps_wire_clear(&fps_shard_map_schema, &((fps_routing *)routing)->map);
}

void fps_routing_unref(fps_routing *routing)
{
    g_atomic_rc_box_release_full(routing, clear_routing);
}

bool fps_table_set_routing(flexps_table *table, const fps_routing *former,
                           struct fps_table_description *description, GError **error)
{
    if (!fps_shard_map_check(&description->map, &table->shardings, error))
        return false;
    g_autoptr(fps_routing) routing = g_atomic_rc_box_new0(fps_routing);
    routing->run = description->run;
    routing->lease_ms = (int)CLAMP(description->lease_ms, 100, INT_MAX / 4);
    routing->map = description->map;
    description->map = (struct fps_shard_map){0};
    for (size_t server = 0; server < routing->map.servers.count; server++)
        if ((routing->clients[server] = fps_cluster_client(
                 table->cluster, routing->map.servers.at[server].url, error)) == NULL)
            return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    if (former == NULL || table->routing == former) {
        g_clear_pointer(&table->routing, fps_routing_unref);
        table->routing = g_steal_pointer(&routing);
    }
    return true;
}
