#include "ctl/job/cluster_info.h"

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/os/daemon.h"
#include "ctl/connect.h"
#include "proto/rpc/blobs.h"

#include <math.h>

#define CALIBRATION_SECONDS 0.008
#define CALIBRATION_TIMEOUT_SECONDS 2.0 /* for workers that never answer */

enum {
    POLL_MS = 10
};

static bool get_ref(void *self, const struct fps_digest *key, struct fps_digest *digest)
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

static double speed_at(const json_t *calibration, const char *key)
{
    return fmin(fmax(fps_json_number_at(calibration, key), 1), 1e18);
}

/* Returns whether every live worker has reported its calibration. */
static bool add_workers(const json_t *workers, struct fps_cluster_capacity *cluster)
{
    bool complete = true;
    *cluster = (struct fps_cluster_capacity){0};
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i),
                     *calibration = fps_json_at(worker, "gauge");
        if (!g_strv_contains((const char *const[]){"ready", "slow", NULL},
                             fps_json_text_at(worker, "state")))
            continue;
        complete &= json_is_object(calibration);
        if (json_is_object(calibration))
            fps_cluster_capacity_add(
                cluster, (unsigned)fps_json_number_at(worker, "threads"),
                (uint64_t)fps_json_number_at(worker, "memory_bytes"),
                (struct fps_calibration){
                    speed_at(calibration, "flops"), speed_at(calibration, "steps"),
                    speed_at(calibration, "link_bytes"),
                    fmin(fmax(fps_json_number_at(calibration, "round_trip_seconds"), 0), 10)});
    }
    return complete;
}

static void calibrate_workers(fps_ctl *ctl, struct fps_cluster_capacity *cluster)
{
    double until = fps_wall_seconds() + CALIBRATION_TIMEOUT_SECONDS;
    while (fps_call(&ctl->caller, FPS_WORKER_CALIBRATE, NULL, NULL, FPS_QUICK_MS, NULL)) {
        g_autoptr(json_t) workers = fps_ctl_call_json(ctl, FPS_WORKER_LIST, NULL);
        if (add_workers(workers, cluster) || fps_wall_seconds() > until)
            return;
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
}

/* Local workers share this machine's cores and memory. */
static void calibrate_locally(const fps_ctl *ctl, struct fps_cluster_capacity *cluster)
{
    unsigned workers = MAX(ctl->local_workers, 1);
    unsigned threads = ctl->local_threads > 0 ? ctl->local_threads : fps_core_count();
    struct fps_calibration calibration =
        fps_calibrate(MIN(workers * threads, fps_core_count()), CALIBRATION_SECONDS);
    calibration.flops /= workers;
    calibration.scatter_rate /= workers;
    for (unsigned w = 0; w < workers; w++)
        fps_cluster_capacity_add(cluster, threads, fps_machine_memory_bytes() / workers,
                                 calibration);
    cluster->is_local_estimate = ctl->local_workers == 0;
}

static void get_capacity(void *self, struct fps_cluster_capacity *cluster)
{
    fps_ctl *ctl = self;
    if (ctl->caller.client != NULL && ctl->daemons == NULL)
        calibrate_workers(ctl, cluster);
    if (cluster->workers == 0)
        calibrate_locally(ctl, cluster);
}

struct fps_cluster_info fps_ctl_cluster_info(fps_ctl *ctl)
{
    return (struct fps_cluster_info){ctl, get_ref, get_capacity};
}
