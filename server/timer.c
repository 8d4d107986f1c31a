#include "server/timer.h"

#include <stdbool.h>

struct fps_timer {
    fps_work_queue *queue;
    fps_work_fn *callback;
    void *self;
    GThread *thread;
    GMutex lock;
    GCond changed;
    int64_t when_us; /* 0 while it is not set */
    bool stopped;
};

static void *run_timer(void *data)
{
    fps_timer *timer = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timer->lock);
    while (!timer->stopped) {
        if (timer->when_us == 0) {
            g_cond_wait(&timer->changed, &timer->lock);
        } else if (!g_cond_wait_until(&timer->changed, &timer->lock, timer->when_us)) {
            timer->when_us = 0;
            fps_work_queue_post(timer->queue, timer->callback, timer->self, NULL);
        }
    }
    return NULL;
}

fps_timer *fps_timer_new(fps_work_queue *queue, fps_work_fn *callback, void *self)
{
    fps_timer *timer = g_new(fps_timer, 1);
    *timer = (fps_timer){queue, callback, .self = self};
    timer->thread = g_thread_new("timer", run_timer, timer);
    return timer;
}

void fps_timer_set(fps_timer *timer, int64_t when_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&timer->lock);
    if (timer->when_us != 0 && timer->when_us <= when_us)
        return;
    timer->when_us = when_us;
    g_cond_signal(&timer->changed);
}

void fps_timer_stop(fps_timer *timer)
{
    g_mutex_lock(&timer->lock);
    timer->stopped = true;
    g_cond_signal(&timer->changed);
    g_mutex_unlock(&timer->lock);
    g_thread_join(timer->thread);
}

void fps_timer_free(fps_timer *timer)
{
    g_free(timer);
}
