/* What a daemon tells systemd. Without $NOTIFY_SOCKET these do nothing. Main thread only. */
#pragma once

#include <stdint.h>

struct fps_watchdog {
    int64_t period_us; /* of the watchdog; 0 if there is none */
    int64_t notified_us;
};

struct fps_watchdog fps_sd_notify_ready(void);

/* Call on each turn of the main loop, unless the daemon is stuck. */
void fps_sd_notify_watchdog(struct fps_watchdog *supervisor);

/* Asks for this long to wind down. */
void fps_sd_notify_stopping(double seconds);
