#include <config.h>

#include "server/overview.h"

#include "common/clock.h"
#include "server/job.h"

#include <math.h>
#include <string.h>

#define SLOW_BELOW 0.5 /* of the median worker's speed */

json_t *fps_overview_status(const fps_server *server, const struct fps_roster *roster,
                            const GPtrArray *jobs)
{
    json_t *urls = json_array();
    for (guint i = 0; i < server->urls->len; i++)
        json_array_append_new(urls, fps_json_text(server->urls->pdata[i]));
    int workers = 0;
    int threads = 0;
    FPS_EACH (worker, roster->workers) {
        workers += worker->health != FPS_DEAD;
        threads += worker->health != FPS_DEAD ? (int)worker->threads : 0;
    }
    int running = 0;
    for (guint i = 0; i < jobs->len; i++)
        running += ((const fps_live_job *)jobs->pdata[i])->announced;
    return json_pack("{ss si so so so so si si s{si si}}", "version", PACKAGE_VERSION, "protocol",
                     FPS_PROTOCOL_VERSION, "uptime_seconds",
                     fps_json_seconds(fps_seconds(g_get_monotonic_time() - server->started_us)),
                     "memory_bytes", fps_json_count(fps_machine_memory_bytes()), "listen", urls,
                     "events_listen", fps_json_text(server->events_url), "workers", workers,
                     "threads", threads, "jobs", "running", running, "queued",
                     (int)jobs->len - running);
}

struct share {
    const struct fps_worker_entry *worker;
    uint64_t units, jobs;
    double speed; /* and the times: in the newest job that has measured it */
    double predicted_seconds, measured_seconds;
};

static void add_job(GHashTable *shares, const fps_run *run)
{
    for (size_t i = 0; run != NULL && i < fps_run_member_count(run); i++) {
        struct fps_member_info member = fps_run_member(run, i);
        struct share *share = g_hash_table_lookup(shares, &member.worker);
        if (share == NULL || !member.present)
            continue;
        share->units += member.units;
        share->jobs += member.units > 0;
        if (!isnan(member.speed) && member.busy_seconds > 0)
            share->speed = member.speed;
        if (member.last.measured_seconds > 0) {
            share->predicted_seconds = member.last.predicted_seconds;
            share->measured_seconds = member.last.measured_seconds;
        }
    }
}

static json_t *share_json(const struct share *share)
{
    const struct fps_worker_entry *worker = share->worker;
    const char *state = worker->health == FPS_DEAD      ? "dead"
                        : worker->health == FPS_SUSPECT ? "suspect"
                        : share->speed < SLOW_BELOW     ? "slow"
                                                        : "ready";
    return json_pack("{ss ss so so so so so so so}", "name", worker->name, "state", state,
                     "threads", fps_json_count(worker->threads), "jobs",
                     fps_json_count(share->jobs), "units", fps_json_count(share->units), "speed",
                     fps_json_real(round(share->speed * 100) / 100), "predicted_seconds",
                     fps_json_seconds(share->predicted_seconds), "measured_seconds",
                     fps_json_seconds(share->measured_seconds), "silent_seconds",
                     fps_json_seconds(fps_seconds(g_get_monotonic_time() - worker->heard_us)));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct share *)a)->worker->name, ((const struct share *)b)->worker->name);
}

json_t *fps_overview_workers(const struct fps_roster *roster, const GPtrArray *jobs)
{
    size_t count = roster->workers.count;
    g_autofree struct share *shares = g_new0(struct share, count + 1);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++) {
        shares[i] = (struct share){.worker = &roster->workers.at[i],
                                   .speed = NAN,
                                   .predicted_seconds = NAN,
                                   .measured_seconds = NAN};
        g_hash_table_insert(by_id, &roster->workers.at[i].id, &shares[i]);
    }
    for (guint i = 0; i < jobs->len; i++)
        add_job(by_id, ((const fps_live_job *)jobs->pdata[i])->run);
    qsort(shares, count, sizeof *shares, by_name);
    json_t *workers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(workers, share_json(&shares[i]));
    return workers;
}
