/* A table's routing: which servers own its rows during one run. Calls hold a reference to it, so
 * that another thread can replace it when the table moves. */
#include "proto/library/library.h"

fps_routing *fps_table_routing(flexps_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    return g_atomic_rc_box_acquire(table->routing);
}

void fps_routing_unref(fps_routing *routing)
{
    g_atomic_rc_box_release(routing);
}

bool fps_table_set_routing(flexps_table *table, const struct fps_table_description *description,
                           GError **error)
{
    size_t servers = description->servers.count;
    if (servers == 0 || servers > FPS_MAX_SERVERS)
        return fps_fail(error, FPS_FAILED, "the coordinator names %zu servers", servers);
    g_autoptr(fps_routing) routing = g_atomic_rc_box_new0(fps_routing);
    routing->run = description->run;
    routing->partitioner = fps_partitioner_of(&table->spec, servers);
    routing->lease_ms = (int)CLAMP(description->lease_ms, 100, INT_MAX / 4);
    for (size_t i = 0; i < servers; i++) {
        routing->clients[i] =
            fps_cluster_client(table->cluster, description->servers.at[i].url, error);
        if (routing->clients[i] == NULL)
            return false;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    g_autoptr(fps_routing) former = table->routing;
    table->routing = g_steal_pointer(&routing);
    return true;
}
