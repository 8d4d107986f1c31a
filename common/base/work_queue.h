/* A lane runs posted calls on threads of its own. With one thread it runs them
 * in order, so state that only its calls touch needs no lock. */
#pragma once

#include <glib.h>

typedef struct fps_work_queue fps_work_queue;
typedef void fps_work_fn(void *self, void *data);

/* Lanes that post to each other, and so must stop together. Starts as zeros. */
struct fps_work_queues {
    GPtrArray *all;
    gint unfinished;
};

/* With 0 threads it has as many as there are calls, which may then block for long.
 * They show under `name` in top and in a debugger. */
fps_work_queue *fps_work_queue_new(struct fps_work_queues *queues, const char *name,
                                   unsigned threads);

/* Any thread. */
void fps_work_queue_post(fps_work_queue *queue, fps_work_fn *call, void *self, void *data);

/* Waits until no lane has anything left to run, then frees them all. Nothing but
 * the lanes themselves may still be posting. */
void fps_work_queues_finish(struct fps_work_queues *queues);
