#include "tests/support/system/events.h"

static bool matches(const json_t *event, const char *type, const char *part)
{
    return strcmp(fps_json_text_at(event, "type"), type) == 0 &&
           strstr(fps_json_text_at(event, "message"), part) != NULL;
}

unsigned events_count(const struct cluster *cluster, const char *type, const char *part)
{
    const json_t *events = ctl_json(cluster, "events");
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += matches(json_array_get(events, i), type, part);
    return count;
}

const char *events_await(const struct cluster *cluster, const char *type, const char *part)
{
    for (double since_seconds = fps_wall_seconds();;) {
        const json_t *events = ctl_json(cluster, "events");
        for (size_t i = 0; i < json_array_size(events); i++)
            if (matches(json_array_get(events, i), type, part))
                return fps_json_text_at(json_array_get(events, i), "message");
        system_pause(since_seconds, test_format("%s with \"%s\"", type, part), __FILE__, __LINE__);
    }
}
