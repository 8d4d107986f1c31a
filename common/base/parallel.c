#include "common/base/parallel.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

struct loop {
    fps_parallel_fn *body;
    void *context;
    size_t count;
    atomic_size_t next;
};

struct loop_thread {
    struct loop *loop;
    GThread *thread;
    unsigned number;
    size_t failed_index;
    GError *error;
};

static void *run_loop_thread(void *data)
{
    struct loop_thread *self = data;
    struct loop *loop = self->loop;
    for (size_t i = loop->next++; i < loop->count; i = loop->next++) {
        if (!loop->body(loop->context, i, self->number, &self->error)) {
            self->failed_index = i;
            loop->next = loop->count;
        }
    }
    return NULL;
}

bool fps_parallel_for(size_t count, unsigned threads, fps_parallel_fn *body, void *context,
                      GError **error)
{
    struct loop loop = {.body = body, .context = context, .count = count};
    size_t used = MAX(MIN(threads, count), 1);
    g_autofree struct loop_thread *loop_threads = g_new0(struct loop_thread, used);
    for (unsigned t = 0; t < used; t++) {
        loop_threads[t] =
            (struct loop_thread){.loop = &loop, .number = t, .failed_index = SIZE_MAX};
        if (t > 0)
            loop_threads[t].thread = g_thread_new("parallel", run_loop_thread, &loop_threads[t]);
    }
    run_loop_thread(&loop_threads[0]);

    struct loop_thread *first = &loop_threads[0];
    for (size_t t = 1; t < used; t++) {
        g_thread_join(loop_threads[t].thread);
        if (loop_threads[t].failed_index < first->failed_index)
            first = &loop_threads[t];
    }
    bool failed = first->failed_index != SIZE_MAX;
    if (failed)
        g_propagate_error(error, g_steal_pointer(&first->error));
    for (size_t t = 0; t < used; t++)
        g_clear_error(&loop_threads[t].error);
    return !failed;
}

unsigned fps_core_count(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return g_get_num_processors();
    return (unsigned)CPU_COUNT(&allowed);
}
