/* An alarm clock, for deadlines that are finer than the server's ticks. */
#pragma once

#include "common/base/work_queue.h"

#include <stdint.h>

typedef struct fps_timer fps_timer;

/* It rings by posting `ring` to `lane`. */
fps_timer *fps_timer_new(fps_work_queue *queue, fps_work_fn *ring, void *self);

/* It rings once, at the earliest monotonic time that it has been set to. Any thread. */
void fps_timer_set(fps_timer *alarm, int64_t when_us);

/* It posts nothing afterwards, but may still be set. */
void fps_timer_stop(fps_timer *alarm);

/* It must have been silenced. */
void fps_timer_free(fps_timer *alarm);
