#include "worker/calibrator.h"

#include "apps/api/cluster_capacity.h"
#include "common/base/clock.h"

#include <math.h>

#define GAUGE_SECONDS 0.06 /* several periods of a CPU quota */

enum {
    PADDING_BYTES = 256 << 10,
    TRIES = 3,
};

static double time_call(const struct fps_calibrator *gauger, size_t padding_bytes)
{
    g_autoptr(GBytes) padding = g_bytes_new_take(g_malloc0(padding_bytes), padding_bytes);
    double least = INFINITY, spent = 0;
    for (int tries = 0; tries < TRIES && spent < GAUGE_SECONDS; tries++) {
        double began = fps_wall_seconds();
        fps_client_call(gauger->client, FPS_WORKER_CALIBRATED,
                        &(struct fps_calibration_report){gauger->who, .padding = padding}, NULL,
                        FPS_QUICK_MS, NULL);
        spent += fps_wall_seconds() - began;
        least = fmin(least, fps_wall_seconds() - began);
    }
    return least;
}

static void *measure(void *data)
{
    struct fps_calibrator *gauger = data;
    struct fps_calibration_report result = {gauger->who,
                                            .gauge = fps_calibrate(gauger->threads, GAUGE_SECONDS)};
    result.gauge.round_trip_seconds = time_call(gauger, 0);
    result.gauge.link_bytes =
        PADDING_BYTES / fmax(time_call(gauger, PADDING_BYTES) - result.gauge.round_trip_seconds,
                             PADDING_BYTES / result.gauge.link_bytes);
    fps_client_call(gauger->client, FPS_WORKER_CALIBRATED, &result, NULL, FPS_QUICK_MS, NULL);
    gauger->is_busy = false;
    return NULL;
}

void fps_calibrator_on_reply(struct fps_calibrator *gauger, const struct fps_heartbeat_reply *reply,
                             struct fps_heartbeat_request who)
{
    bool is_new = reply->gaugings != 0 &&
                  (reply->gaugings != gauger->gaugings || reply->id != gauger->worker);
    if (!is_new || gauger->is_busy)
        return;
    fps_calibrator_clear(gauger);
    gauger->worker = reply->id;
    gauger->gaugings = reply->gaugings;
    gauger->who = who;
    gauger->is_busy = true;
    gauger->thread = g_thread_new("gauge", measure, gauger);
}

void fps_calibrator_clear(struct fps_calibrator *gauger)
{
    g_clear_pointer(&gauger->thread, g_thread_join);
}
