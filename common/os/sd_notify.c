#include "common/os/sd_notify.h"

#include <glib.h>
#include <systemd/sd-daemon.h>

enum {
    PINGS_PER_PERIOD = 4,
    EXIT_SECONDS = 30, /* allowed after the graceful shutdown */
};

struct fps_watchdog fps_sd_notify_ready(void)
{
    uint64_t period_us = 0;
    sd_watchdog_enabled(0, &period_us);
    sd_notify(0, "READY=1");
    return (struct fps_watchdog){.period_us = (int64_t)MIN(period_us, INT64_MAX)};
}

void fps_sd_notify_watchdog(struct fps_watchdog *watchdog)
{
    int64_t now_us = g_get_monotonic_time();
    if (watchdog->period_us > 0 &&
        now_us - watchdog->notified_us >= watchdog->period_us / PINGS_PER_PERIOD) {
        watchdog->notified_us = now_us;
        sd_notify(0, "WATCHDOG=1");
    }
}

void fps_sd_notify_stopping(double seconds)
{
    sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%.0f", (seconds + EXIT_SECONDS) * 1e6);
}
