/* A one-shot timer, for deadlines that are finer than the server's ticks. */
#pragma once

#include "common/base/work_queue.h"

#include <stdint.h>

typedef struct fps_timer fps_timer;

/* The timer fires by posting `callback` to `queue`. */
fps_timer *fps_timer_new(fps_work_queue *queue, fps_work_fn *callback, void *self);

/* The timer fires once, at the earliest monotonic time that it has been set to. Any thread. */
void fps_timer_set(fps_timer *timer, int64_t when_us);

/* The timer posts nothing afterwards, but may still be set. */
void fps_timer_stop(fps_timer *timer);

/* The timer must have been stopped. */
void fps_timer_free(fps_timer *timer);
