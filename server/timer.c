#include "server/timer.h"

#include <stdbool.h>

struct fps_timer {
    fps_work_queue *lane;
    fps_work_fn *ring;
    void *self;
    GThread *thread;
    GMutex lock;
    GCond changed;
    int64_t when_us; /* 0 while it is not set */
    bool silenced;
};

static void *keep_time(void *data)
{
    fps_timer *alarm = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&alarm->lock);
    while (!alarm->silenced) {
        if (alarm->when_us == 0) {
            g_cond_wait(&alarm->changed, &alarm->lock);
        } else if (!g_cond_wait_until(&alarm->changed, &alarm->lock, alarm->when_us)) {
            alarm->when_us = 0;
            fps_work_queue_post(alarm->lane, alarm->ring, alarm->self, NULL);
        }
    }
    return NULL;
}

fps_timer *fps_timer_new(fps_work_queue *queue, fps_work_fn *ring, void *self)
{
    fps_timer *alarm = g_new(fps_timer, 1);
    *alarm = (fps_timer){queue, ring, .self = self};
    alarm->thread = g_thread_new("alarm", keep_time, alarm);
    return alarm;
}

void fps_timer_set(fps_timer *alarm, int64_t when_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&alarm->lock);
    if (alarm->when_us != 0 && alarm->when_us <= when_us)
        return;
    alarm->when_us = when_us;
    g_cond_signal(&alarm->changed);
}

void fps_timer_stop(fps_timer *alarm)
{
    g_mutex_lock(&alarm->lock);
    alarm->silenced = true;
    g_cond_signal(&alarm->changed);
    g_mutex_unlock(&alarm->lock);
    g_thread_join(alarm->thread);
}

void fps_timer_free(fps_timer *alarm)
{
    g_free(alarm);
}
