/* What a daemon tells systemd. Without $NOTIFY_SOCKET these do nothing. Main thread only. */
#pragma once

#include <stdint.h>

struct fps_supervisor {
    int64_t period_us; /* of the watchdog; 0 if there is none */
    int64_t fed_us;
};

struct fps_supervisor fps_supervisor_ready(void);

/* Call on each turn of the main loop, unless the daemon is stuck. */
void fps_supervisor_feed(struct fps_supervisor *supervisor);

/* Asks for this long to wind down. */
void fps_supervisor_stopping(double seconds);
