#include "ctl/job/cluster_info.h"

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/os/daemon.h"
#include "proto/rpc/blobs.h"

#include <math.h>

#define GAUGE_SECONDS 0.008
#define PATIENCE_SECONDS 2.0 /* with workers that do not measure themselves */

enum {
    LOOK_MS = 10
};

static bool follow(void *self, const struct fps_digest *key, struct fps_digest *digest)
{
    const fps_ctl *ctl = self;
    struct fps_ref found = {0};
    bool present = false;
    if (ctl->caller.client != NULL &&
        fps_call(&ctl->caller, FPS_STORE_GET_REF, &(struct fps_ref){.key = *key}, &found,
                 FPS_BULK_MS, NULL) &&
        fps_digest_is_set(&found.digest))
        fps_blobs_present(&ctl->caller,
                          &(struct fps_blob_query){{&found.digest, 1}, .verify = true}, &present,
                          NULL);
    *digest = found.digest;
    return present;
}

static double speed_at(const json_t *gauge, const char *key)
{
    return fmin(fmax(fps_json_number_at(gauge, key), 1), 1e18);
}

/* Returns whether all have answered. */
static bool add_workers(const json_t *workers, struct fps_cluster_capacity *force)
{
    bool complete = true;
    *force = (struct fps_cluster_capacity){0};
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i), *gauge = fps_json_at(worker, "gauge");
        if (!g_strv_contains((const char *const[]){"ready", "slow", NULL},
                             fps_json_text_at(worker, "state")))
            continue;
        complete &= json_is_object(gauge);
        if (json_is_object(gauge))
            fps_cluster_capacity_add(
                force, (unsigned)fps_json_number_at(worker, "threads"),
                (uint64_t)fps_json_number_at(worker, "memory_bytes"),
                (struct fps_calibration){
                    speed_at(gauge, "flops"), speed_at(gauge, "steps"),
                    speed_at(gauge, "link_bytes"),
                    fmin(fmax(fps_json_number_at(gauge, "round_trip_seconds"), 0), 10)});
    }
    return complete;
}

static void ask_workers(fps_ctl *ctl, struct fps_cluster_capacity *force)
{
    double until = fps_wall_seconds() + PATIENCE_SECONDS;
    while (fps_call(&ctl->caller, FPS_WORKER_CALIBRATE, NULL, NULL, FPS_QUICK_MS, NULL)) {
        g_autoptr(json_t) workers = fps_ctl_call_json(ctl, FPS_WORKER_LIST, NULL);
        if (add_workers(workers, force) || fps_wall_seconds() > until)
            return;
        g_usleep(LOOK_MS * G_TIME_SPAN_MILLISECOND);
    }
}

/* Local workers share its cores and its memory. */
static void measure_here(const fps_ctl *ctl, struct fps_cluster_capacity *force)
{
    unsigned workers = MAX(ctl->local_workers, 1);
    unsigned threads = ctl->local_threads > 0 ? ctl->local_threads : fps_core_count();
    struct fps_calibration gauge =
        fps_calibrate(MIN(workers * threads, fps_core_count()), GAUGE_SECONDS);
    gauge.flops /= workers;
    gauge.steps /= workers;
    for (unsigned w = 0; w < workers; w++)
        fps_cluster_capacity_add(force, threads, fps_machine_memory_bytes() / workers, gauge);
    force->is_stand_in = ctl->local_workers == 0;
}

static void muster(void *self, struct fps_cluster_capacity *force)
{
    fps_ctl *ctl = self;
    if (ctl->caller.client != NULL && ctl->daemons == NULL)
        ask_workers(ctl, force);
    if (force->workers == 0)
        measure_here(ctl, force);
}

struct fps_cluster_info fps_ctl_cluster_info(fps_ctl *ctl)
{
    return (struct fps_cluster_info){ctl, follow, muster};
}
