/* Work queues (thread pools). A queue runs posted calls on its own threads. With one thread it runs
 * them in order, so state that only its calls touch needs no lock. */
#pragma once

#include <glib.h>

typedef struct fps_work_queue fps_work_queue;
typedef void fps_work_fn(void *self, void *data);

/* A group of queues that post to each other, and so must stop together. Starts as zeros. */
struct fps_work_queues {
    GPtrArray *all;
    gint unfinished;
};

/* With `threads` 0, every pending call gets a thread, and so may block for long. The threads show
 * under `name` in top and in a debugger. */
fps_work_queue *fps_work_queue_new(struct fps_work_queues *queues, const char *name,
                                   unsigned threads);

/* Any thread. */
void fps_work_queue_post(fps_work_queue *queue, fps_work_fn *call, void *self, void *data);

/* Waits until no queue has anything left to run, then frees them all. Only calls that run on these
 * queues may still be posting. */
void fps_work_queues_finish(struct fps_work_queues *queues);
