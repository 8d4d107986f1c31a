#include "common/base/work_queue.h"

#include <sys/prctl.h>

struct fps_work_queue {
    struct fps_work_queues *group;
    const char *name;
    GThreadPool *pool;
};

struct work_item {
    fps_work_fn *call;
    void *self;
    void *data;
};

static void run_item(void *data, void *owner)
{
    g_autofree struct work_item *item = data;
    fps_work_queue *queue = owner;
    static _Thread_local const char *name;
    if (name != queue->name)
        prctl(PR_SET_NAME, name = queue->name);
    item->call(item->self, item->data);
    g_atomic_int_add(&queue->group->unfinished, -1);
}

static void free_queue(void *data)
{
    fps_work_queue *queue = data;
    g_thread_pool_free(queue->pool, FALSE, TRUE);
    g_free(queue);
}

fps_work_queue *fps_work_queue_new(struct fps_work_queues *queues, const char *name,
                                   unsigned threads)
{
    fps_work_queue *queue = g_new(fps_work_queue, 1);
    *queue = (fps_work_queue){
        queues, name,
        g_thread_pool_new(run_item, queue, threads > 0 ? (int)threads : -1, threads > 0, NULL)};
    if (queues->all == NULL)
        queues->all = g_ptr_array_new_with_free_func(free_queue);
    g_ptr_array_add(queues->all, queue);
    return queue;
}

void fps_work_queue_post(fps_work_queue *queue, fps_work_fn *call, void *self, void *data)
{
    struct work_item *item = g_new(struct work_item, 1);
    *item = (struct work_item){call, self, data};
    g_atomic_int_inc(&queue->group->unfinished);
    g_thread_pool_push(queue->pool, item, NULL);
}

void fps_work_queues_finish(struct fps_work_queues *queues)
{
    while (g_atomic_int_get(&queues->unfinished) > 0)
        g_usleep(1000);
    g_clear_pointer(&queues->all, g_ptr_array_unref);
}
