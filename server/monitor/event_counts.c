#include "server/monitor/event_counts.h"

#include "server/monitor/metrics.h"

struct fps_event_counts {
    GMutex lock;
    json_t *by_type;
};

fps_event_counts *fps_event_counts_new(void)
{
    fps_event_counts *counts = g_new0(fps_event_counts, 1);
    counts->by_type = json_object();
    /* A counter that first appears at 1 would hide that event from alerts on its increase. */
    for (const char *const *type = fps_alert_events; *type != NULL; type++)
        json_object_set_new(counts->by_type, *type, json_integer(0));
    return counts;
}

void fps_event_counts_free(fps_event_counts *counts)
{
    json_decref(counts->by_type);
    g_free(counts);
}

void fps_event_counts_add(fps_event_counts *counts, const char *type)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&counts->lock);
    json_int_t count = json_integer_value(json_object_get(counts->by_type, type));
    json_object_set_new(counts->by_type, type, json_integer(count + 1));
}

json_t *fps_event_counts_json(fps_event_counts *counts)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&counts->lock);
    json_t *events = json_array(), *count = NULL;
    const char *type = NULL;
    json_object_foreach (counts->by_type, type, count)
        json_array_append_new(
            events, json_pack("{ss sI}", "type", type, "count", json_integer_value(count)));
    return events;
}
