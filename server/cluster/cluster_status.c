#include <config.h>

#include "server/cluster/cluster_status.h"

#include "common/base/clock.h"
#include "proto/tls/tls.h"
#include "server/backup/backup_service.h"
#include "server/verify/verify_service.h"

#include <math.h>
#include <string.h>

#define SLOW_BELOW 0.5 /* of the median worker's speed */

static const char *state_of(const struct fps_worker_entry *entry, const char *if_serving)
{
    if (entry->health != FPS_ALIVE)
        return entry->health == FPS_DEAD ? "dead" : "suspect";
    return entry->drain_state == FPS_SERVING    ? if_serving
           : entry->drain_state == FPS_DRAINING ? "draining"
                                                : "drained";
}

static json_t *backup_age_json(const fps_server *server)
{
    double seconds = server->backup_service != NULL
                         ? fps_backup_service_age_seconds(server->backup_service)
                         : -1;
    return seconds >= 0 ? fps_json_seconds(seconds) : json_null();
}

json_t *fps_cluster_status(const struct fps_job_owner *owner, const GPtrArray *jobs)
{
    const fps_server *server = owner->server;
    const struct fps_membership *membership = owner->membership;
    json_t *urls = json_array();
    for (guint i = 0; i < server->urls->len; i++)
        json_array_append_new(urls, fps_json_text(server->urls->pdata[i]));
    int workers = 0;
    int threads = 0;
    FPS_EACH (worker, membership->workers) {
        workers += worker->health != FPS_DEAD;
        threads += worker->health != FPS_DEAD ? (int)worker->threads : 0;
    }
    int running = 0;
    for (guint i = 0; i < jobs->len; i++)
        running += fps_live_job_is_running(jobs->pdata[i]);
    return json_pack("{ss si so so so so so si si s{si si} s{so so} so so so so}", "version",
                     PACKAGE_VERSION, "protocol", FPS_PROTOCOL_VERSION, "uptime_seconds",
                     fps_json_seconds(fps_seconds(g_get_monotonic_time() - server->started_us)),
                     "memory_bytes", fps_json_count(server->job_memory_bytes), "servers",
                     fps_server_registry_json(owner->servers), "listen", urls, "events_listen",
                     fps_json_text(server->events_url), "workers", workers, "threads", threads,
                     "jobs", "running", running, "queued", (int)jobs->len - running, "disk",
                     "free_bytes", fps_json_count(server->disk_free_bytes), "size_bytes",
                     fps_json_count(server->disk_size_bytes), "term", fps_json_count(server->term),
                     "storage", fps_verify_service_json(server->verify_service),
                     "backup_age_seconds", backup_age_json(server), "certificate",
                     fps_tls_listener_json(server->config->tls_dir));
}

struct usage {
    const struct fps_worker_entry *worker;
    uint64_t units, jobs;
    double speed; /* this and the times are from the newest job that has measured them */
    double predicted_seconds, measured_seconds;
};

static void add_job(GHashTable *usages, const fps_live_job *job)
{
    const fps_run *run = job->run;
    for (size_t i = 0; job->stage == FPS_JOB_ACTIVE && i < fps_run_worker_count(run); i++) {
        struct fps_run_worker_info info = fps_run_worker(run, i);
        struct usage *usage = g_hash_table_lookup(usages, &info.worker);
        if (usage == NULL || !info.present)
            continue;
        usage->units += info.units;
        usage->jobs += info.units > 0;
        if (!isnan(info.speed) && info.busy_seconds > 0)
            usage->speed = info.speed;
        if (info.last.measured_seconds > 0) {
            usage->predicted_seconds = info.last.predicted_seconds;
            usage->measured_seconds = info.last.measured_seconds;
        }
    }
}

static json_t *calibration_json(const struct fps_calibration *calibration)
{
    return calibration->flops > 0
               ? json_pack("{so so so so}", "flops", fps_json_real(round(calibration->flops)),
                           "steps", fps_json_real(round(calibration->scatter_rate)), "link_bytes",
                           fps_json_real(round(calibration->link_bytes_per_second)),
                           "round_trip_seconds", fps_json_seconds(calibration->round_trip_seconds))
               : json_null();
}

static json_t *worker_json(const struct usage *usage)
{
    const struct fps_worker_entry *worker = usage->worker;
    const char *state = state_of(worker, usage->speed < SLOW_BELOW ? "slow" : "ready");
    json_t *datasets = json_array();
    for (char **name = worker->datasets; *name != NULL; name++)
        json_array_append_new(datasets, fps_json_text(*name));
    return json_pack(
        "{ss ss so so so so so so so so so so so so so}", "name", worker->name, "state", state,
        "datasets", datasets, "threads", fps_json_count(worker->threads), "jobs",
        fps_json_count(usage->jobs), "units", fps_json_count(usage->units), "speed",
        fps_json_real(round(usage->speed * 100) / 100), "predicted_seconds",
        fps_json_seconds(usage->predicted_seconds), "measured_seconds",
        fps_json_seconds(usage->measured_seconds), "silent_seconds",
        fps_json_seconds(fps_seconds(g_get_monotonic_time() - worker->last_heartbeat_us)),
        "version", fps_json_text(worker->platform.version), "cpu",
        fps_json_text(worker->platform.cpu), "memory_bytes", fps_json_count(worker->memory_bytes),
        "reserved_bytes", fps_json_count(worker->reserved_bytes), "gauge",
        calibration_json(&worker->calibration));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct usage *)a)->worker->name, ((const struct usage *)b)->worker->name);
}

json_t *fps_cluster_status_workers(const struct fps_membership *membership, const GPtrArray *jobs)
{
    size_t count = membership->workers.count;
    g_autofree struct usage *usages = g_new0(struct usage, count + 1);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++) {
        usages[i] = (struct usage){.worker = &membership->workers.at[i],
                                   .speed = NAN,
                                   .predicted_seconds = NAN,
                                   .measured_seconds = NAN};
        g_hash_table_insert(by_id, &membership->workers.at[i].id, &usages[i]);
    }
    for (guint i = 0; i < jobs->len; i++)
        add_job(by_id, jobs->pdata[i]);
    qsort(usages, count, sizeof *usages, by_name);
    json_t *workers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(workers, worker_json(&usages[i]));
    return workers;
}
