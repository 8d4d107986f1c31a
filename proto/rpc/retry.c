/* Calls that are repeated while the server cannot be reached. */
#include "common/base/clock.h"
#include "proto/rpc/client.h"

enum {
    RETRY_MS = 50,
    STATUS_TRIES = 3,
    STATUS_REDIAL_MS = 500,
};

/* A server with too many unauthenticated connections drops some, which may redial at once. */
bool fps_client_get_status(fps_client *client, struct fps_json_reply *status, GError **error)
{
    for (int tries = 1;
         !fps_client_call(client, FPS_SERVER_STATUS, NULL, status, FPS_QUICK_MS, error); tries++) {
        if (fps_error_status(*error) != FPS_UNREACHABLE || tries == STATUS_TRIES ||
            !fps_client_await(client, STATUS_REDIAL_MS))
            return false;
        g_clear_error(error);
    }
    return true;
}

bool fps_call(const struct fps_caller *caller, enum fps_method method, const void *request,
              void *reply, int deadline_ms, GError **error)
{
    int64_t until_us = 0;
    while (caller->cancelled == NULL || !*caller->cancelled) {
        g_autoptr(GError) cause = NULL;
        if (fps_client_call(caller->client, method, request, reply, deadline_ms, &cause))
            return true;
        /* The retry timeout starts now, because the call's time may have been a pause of this
         * process. */
        if (until_us == 0)
            until_us = g_get_monotonic_time() + caller->retry_timeout_ms * FPS_US_PER_MS;
        if (fps_error_status(cause) != FPS_UNREACHABLE ||
            (caller->retry_timeout_ms >= 0 && g_get_monotonic_time() >= until_us)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        g_usleep(RETRY_MS * FPS_US_PER_MS);
    }
    return fps_fail(error, FPS_CANCELLED, "interrupted");
}
