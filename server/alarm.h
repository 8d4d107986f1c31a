/* An alarm clock, for deadlines that are finer than the server's ticks. */
#pragma once

#include "common/lane.h"

#include <stdint.h>

typedef struct fps_alarm fps_alarm;

/* It rings by posting `ring` to `lane`. */
fps_alarm *fps_alarm_new(fps_lane *lane, fps_lane_fn *ring, void *self);

/* It rings once, at the earliest monotonic time that it has been set to. Any thread. */
void fps_alarm_set(fps_alarm *alarm, int64_t when_us);

/* It posts nothing afterwards, but may still be set. */
void fps_alarm_silence(fps_alarm *alarm);

/* It must have been silenced. */
void fps_alarm_free(fps_alarm *alarm);
