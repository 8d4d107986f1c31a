#include "server/monitor/monitor.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "proto/tls/tls.h"
#include "server/cluster/cluster_status.h"
#include "server/cluster/shard_server.h"
#include "server/monitor/event_counts.h"
#include "server/monitor/metrics.h"
#include "server/table/clients/table_service.h"
#include "server/table/shard_registry.h"

#include <unistd.h>

enum {
    REFRESH_US = 500000,
    STUCK_SECONDS = 10,
    HTTP_UNAVAILABLE = 503,
};

/* The part of the metrics that one thread writes. */
struct section {
    char *text;
    int64_t written_us;
};

struct fps_monitor {
    fps_server *server;
    fps_http_server *http;
    struct fps_http_route routes[4];
    double started_unix;

    GMutex lock; /* guards the rest */
    struct section process, cluster;
    char *details; /* JSON, for /health/details */
    uint64_t damaged;

    int64_t responsive_us;
    const char *problem; /* NULL while all is well */
};

/* nng may still be answering a request when its server has been stopped, so this is never freed. */
static fps_monitor the_monitor;

static char *write_metrics(void *self, G_GNUC_UNUSED uint16_t *status)
{
    fps_monitor *monitor = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    return g_strconcat(monitor->process.text, monitor->cluster.text, NULL);
}

static char *write_health(void *self, uint16_t *status)
{
    fps_monitor *monitor = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    bool stuck = fps_seconds(g_get_monotonic_time() - monitor->responsive_us) > STUCK_SECONDS;
    const char *problem = stuck ? "the main loop is stuck" : monitor->problem;
    if (problem != NULL || monitor->damaged > 0)
        *status = HTTP_UNAVAILABLE;
    if (problem == NULL && monitor->damaged > 0)
        return g_strdup_printf("stored data is damaged; /health/details and flexpsctl verify name "
                               "the %" G_GUINT64_FORMAT " problem%s\n",
                               monitor->damaged, fps_plural(monitor->damaged));
    return g_strconcat(problem != NULL ? problem : "ok", "\n", NULL);
}

static char *write_details(void *self, G_GNUC_UNUSED uint16_t *status)
{
    fps_monitor *monitor = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    return g_strconcat(monitor->details != NULL ? monitor->details : "{}", "\n", NULL);
}

static bool is_due(const struct section *section)
{
    return section->text == NULL || g_get_monotonic_time() - section->written_us >= REFRESH_US;
}

/* Takes `status`. */
static void rewrite(fps_monitor *monitor, struct section *section, json_t *status)
{
    char *text = fps_metrics_text(status);
    json_decref(status);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    g_free(section->text);
    *section = (struct section){text, g_get_monotonic_time()};
}

static uint64_t resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    const char *resident =
        g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
    return resident != NULL ? g_ascii_strtoull(resident, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static uint64_t open_descriptors(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    uint64_t count = 0;
    while (folder != NULL && g_dir_read_name(folder) != NULL)
        count++;
    return count;
}

static json_t *process_json(const fps_monitor *monitor)
{
    const fps_server *server = monitor->server;
    return json_pack("{s{ss ss sf sf so so so so}}", "process", "version", server->platform.version,
                     "role", server->config->join != NULL ? "shards" : "coordinator", "started",
                     monitor->started_unix, "cpu_seconds", fps_process_seconds(), "resident_bytes",
                     fps_json_count(resident_bytes()), "descriptors",
                     fps_json_count(open_descriptors()), "runs",
                     fps_json_count(fps_shard_registry_count(server->shards)), "certificate",
                     fps_tls_listener_json(server->config->tls_dir));
}

static const char *problem_of(const fps_server *server)
{
    if (server->shard_server != NULL)
        return fps_shard_server_is_connected(server->shard_server)
                   ? NULL
                   : "the coordinator does not answer";
    bool full = server->disk_size_bytes > 0 && server->disk_free_bytes < FPS_MAX_PAYLOAD_BYTES;
    return full ? "the disk of the state folder is full" : NULL;
}

void fps_monitor_tick(fps_monitor *monitor, bool responsive)
{
    if (is_due(&monitor->process))
        rewrite(monitor, &monitor->process, process_json(monitor));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    monitor->problem = problem_of(monitor->server);
    if (responsive)
        monitor->responsive_us = g_get_monotonic_time();
}

static json_t *jobs_json(const GPtrArray *jobs)
{
    json_t *summaries = json_array();
    for (guint i = 0; i < jobs->len; i++) {
        const fps_live_job *job = jobs->pdata[i];
        if (!job->announced)
            continue;
        json_t *summary = fps_live_job_summary(job);
        double age_seconds = fps_seconds(g_get_monotonic_time() - job->checkpoints.saved_us);
        json_object_set_new(summary, "checkpoint_age_seconds",
                            fps_json_seconds(job->stage >= FPS_JOB_ACTIVE ? age_seconds : 0));
        json_array_append_new(summaries, summary);
    }
    return summaries;
}

/* Each object of the array, with only these members. */
static json_t *pick(const json_t *array, const char *const *keys)
{
    json_t *picked = json_array();
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *object = json_object();
        for (const char *const *key = keys; *key != NULL; key++)
            json_object_set(object, *key, json_object_get(json_array_get(array, i), *key));
        json_array_append_new(picked, object);
    }
    return picked;
}

static void rewrite_details(fps_monitor *monitor, const json_t *all)
{
    const char *const *memory = FPS_WORDS("name", "memory_bytes", "reserved_bytes");
    char *details = fps_json_line(
        json_pack("{sO sO so so so sO}", "storage", fps_json_at(all, "status.storage"),
                  "backup_age_seconds", fps_json_at(all, "status.backup_age_seconds"), "servers",
                  pick(fps_json_at(all, "status.servers"), memory), "workers",
                  pick(fps_json_at(all, "workers"), memory), "jobs",
                  pick(fps_json_at(all, "jobs"), FPS_WORDS("id", "name", "checkpoint_age_seconds")),
                  "tables", fps_json_at(all, "tables")));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    g_free(monitor->details);
    monitor->details = details;
    monitor->damaged = (uint64_t)fps_json_number_at(all, "status.storage.damaged");
}

void fps_monitor_observe(fps_monitor *monitor, const struct fps_job_owner *owner)
{
    fps_table_service *tables = monitor->server->table_service;
    if (!is_due(&monitor->cluster))
        return;
    json_t *all = json_pack("{so so so so so}", "status", fps_cluster_status(owner, owner->jobs),
                            "workers", fps_cluster_status_workers(owner->membership, owner->jobs),
                            "jobs", jobs_json(owner->jobs), "tables",
                            tables != NULL ? fps_table_service_json(tables) : json_array(),
                            "events", fps_event_counts_json(monitor->server->event_counts));
    rewrite_details(monitor, all);
    rewrite(monitor, &monitor->cluster, all);
}

fps_monitor *fps_monitor_start(fps_server *server, GError **error)
{
    fps_monitor *monitor = &the_monitor;
    *monitor = (fps_monitor){
        server,
        .routes = {{"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics, monitor},
                   {"/health", "text/plain; charset=utf-8", write_health, monitor},
                   {"/health/details", "application/json", write_details, monitor}},
        .started_unix = fps_seconds(g_get_real_time()),

        .responsive_us = g_get_monotonic_time(),
        .problem = "it is starting",
    };
    rewrite(monitor, &monitor->process, process_json(monitor));
    const char *address = server->config->metrics;
    if ((monitor->http = fps_http_server_open(address, monitor->routes, error)) == NULL) {
        g_prefix_error(error, "metrics: ");
        return NULL;
    }
    fps_log("metrics are at http://%.*s:%d/metrics", (int)(strrchr(address, ':') - address),
            address, fps_http_server_port(monitor->http));
    return monitor;
}

void fps_monitor_stop(fps_monitor *monitor)
{
    fps_http_server_close(monitor->http);
}
