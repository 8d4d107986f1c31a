/* Calibration: a worker benchmarks itself and its network link when the coordinator asks, on a
 * thread of its own. */
#pragma once

#include "proto/rpc/client.h"

/* Starts as zeros. */
struct fps_calibrator {
    uint64_t worker, epoch; /* as in the last heartbeat's reply */
    GThread *thread;
    atomic_bool is_busy;
    fps_client *client;
    struct fps_heartbeat_request identity;
    unsigned threads;
};

/* Starts to measure if the reply asks for that. */
void fps_calibrator_on_reply(struct fps_calibrator *calibrator,
                             const struct fps_heartbeat_reply *reply,
                             struct fps_heartbeat_request identity);

/* Waits for a running calibration to end. */
void fps_calibrator_clear(struct fps_calibrator *calibrator);
