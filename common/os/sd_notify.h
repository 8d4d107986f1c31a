/* systemd notifications: readiness, watchdog pings and stopping. Without $NOTIFY_SOCKET these
 * functions do nothing. Main thread only. */
#pragma once

#include <stdint.h>

struct fps_watchdog {
    int64_t period_us; /* of the watchdog; 0 if there is none */
    int64_t notified_us;
};

struct fps_watchdog fps_sd_notify_ready(void);

/* Call on each iteration of the main loop, unless the daemon is stuck. */
void fps_sd_notify_watchdog(struct fps_watchdog *watchdog);

/* Reports that the daemon is stopping, and asks for `seconds` to shut down gracefully. */
void fps_sd_notify_stopping(double seconds);
