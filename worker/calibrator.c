#include "worker/calibrator.h"

#include "apps/api/cluster_capacity.h"
#include "common/base/clock.h"

#include <math.h>

#define CALIBRATION_SECONDS 0.06 /* several periods of a CPU quota */

enum {
    PADDING_BYTES = 256 << 10,
    TRIES = 3,
};

static double time_call(const struct fps_calibrator *calibrator, size_t padding_bytes)
{
    g_autoptr(GBytes) padding = g_bytes_new_take(g_malloc0(padding_bytes), padding_bytes);
    double min = INFINITY, spent = 0;
    for (int tries = 0; tries < TRIES && spent < CALIBRATION_SECONDS; tries++) {
        double began = fps_wall_seconds();
        fps_client_call(calibrator->client, FPS_WORKER_CALIBRATED,
                        &(struct fps_calibration_report){calibrator->identity, .padding = padding},
                        NULL, FPS_QUICK_MS, NULL);
        spent += fps_wall_seconds() - began;
        min = fmin(min, fps_wall_seconds() - began);
    }
    return min;
}

static void *measure(void *data)
{
    struct fps_calibrator *calibrator = data;
    struct fps_calibration_report result = {
        calibrator->identity,
        .calibration = fps_calibrate(calibrator->threads, CALIBRATION_SECONDS)};
    result.calibration.round_trip_seconds = time_call(calibrator, 0);
    result.calibration.link_bytes_per_second =
        PADDING_BYTES /
        fmax(time_call(calibrator, PADDING_BYTES) - result.calibration.round_trip_seconds,
             PADDING_BYTES / result.calibration.link_bytes_per_second);
    fps_client_call(calibrator->client, FPS_WORKER_CALIBRATED, &result, NULL, FPS_QUICK_MS, NULL);
    calibrator->is_busy = false;
    return NULL;
}

void fps_calibrator_on_reply(struct fps_calibrator *calibrator,
                             const struct fps_heartbeat_reply *reply,
                             struct fps_heartbeat_request identity)
{
    bool is_new = reply->calibration_epoch != 0 && (reply->calibration_epoch != calibrator->epoch ||
                                                    reply->id != calibrator->worker);
    if (!is_new || calibrator->is_busy)
        return;
    fps_calibrator_clear(calibrator);
    calibrator->worker = reply->id;
    calibrator->epoch = reply->calibration_epoch;
    calibrator->identity = identity;
    calibrator->is_busy = true;
    calibrator->thread = g_thread_new("calibrate", measure, calibrator);
}

void fps_calibrator_clear(struct fps_calibrator *calibrator)
{
    g_clear_pointer(&calibrator->thread, g_thread_join);
}
