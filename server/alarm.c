#include "server/alarm.h"

#include <stdbool.h>

struct fps_alarm {
    fps_lane *lane;
    fps_lane_fn *ring;
    void *self;
    GThread *thread;
    GMutex lock;
    GCond changed;
    int64_t when_us; /* 0 while it is not set */
    bool silenced;
};

static void *keep_time(void *data)
{
    fps_alarm *alarm = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&alarm->lock);
    while (!alarm->silenced) {
        if (alarm->when_us == 0) {
            g_cond_wait(&alarm->changed, &alarm->lock);
        } else if (!g_cond_wait_until(&alarm->changed, &alarm->lock, alarm->when_us)) {
            alarm->when_us = 0;
            fps_lane_post(alarm->lane, alarm->ring, alarm->self, NULL);
        }
    }
    return NULL;
}

fps_alarm *fps_alarm_new(fps_lane *lane, fps_lane_fn *ring, void *self)
{
    fps_alarm *alarm = g_new(fps_alarm, 1);
    *alarm = (fps_alarm){lane, ring, .self = self};
    alarm->thread = g_thread_new("alarm", keep_time, alarm);
    return alarm;
}

void fps_alarm_set(fps_alarm *alarm, int64_t when_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&alarm->lock);
    if (alarm->when_us != 0 && alarm->when_us <= when_us)
        return;
    alarm->when_us = when_us;
    g_cond_signal(&alarm->changed);
}

void fps_alarm_silence(fps_alarm *alarm)
{
    g_mutex_lock(&alarm->lock);
    alarm->silenced = true;
    g_cond_signal(&alarm->changed);
    g_mutex_unlock(&alarm->lock);
    g_thread_join(alarm->thread);
}

void fps_alarm_free(fps_alarm *alarm)
{
    g_free(alarm);
}
