/* A lane runs posted calls on threads of its own. With one thread it runs them
 * in order, so state that only its calls touch needs no lock. */
#pragma once

#include <glib.h>

typedef struct fps_lane fps_lane;
typedef void fps_lane_fn(void *self, void *data);

/* Lanes that post to each other, and so must stop together. Starts as zeros. */
struct fps_lanes {
    GPtrArray *all;
    gint unfinished;
};

/* With 0 threads it has as many as there are calls, which may then block for long.
 * They show under `name` in top and in a debugger. */
fps_lane *fps_lane_new(struct fps_lanes *lanes, const char *name, unsigned threads);

/* Any thread. */
void fps_lane_post(fps_lane *lane, fps_lane_fn *call, void *self, void *data);

/* Waits until no lane has anything left to run, then frees them all. Nothing but
 * the lanes themselves may still be posting. */
void fps_lanes_finish(struct fps_lanes *lanes);
