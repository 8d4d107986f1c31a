/* A thread computes only while it holds one of `threads` slots. The caller of
 * fps_executor_run takes a slot itself when it can, so a worker with one thread
 * and one job never waits for another thread to wake. */
#include "worker/run/executor.h"

#include "common/base/clock.h"

/* How far a job that was idle may lag, and so how long it may then go first. */
#define MAX_CREDIT_SECONDS 0.1

struct batch {
    struct fps_cpu_share *share;
    fps_parallel_fn *body;
    void *context;
    size_t count, started;
    unsigned threads, running;
    unsigned *numbers; /* of threads; those from `running` on are free */
    double ends_at_seconds;
    bool failed;
    GError *error;
    GCond ended;
};

struct fps_executor {
    GMutex lock;
    GCond work;
    GPtrArray *threads;
    GPtrArray *batches;
    unsigned free_count;
    double clock_seconds; /* the share of the job that was served last */
    bool stopping;
};

static struct batch *least_served(const fps_executor *executor)
{
    struct batch *best = NULL;
    for (guint i = 0; i < executor->batches->len; i++) {
        struct batch *batch = executor->batches->pdata[i];
        if (batch->started < batch->count && batch->running < batch->threads &&
            (best == NULL || batch->share->seconds < best->share->seconds))
            best = batch;
    }
    return best;
}

/* Called and returns with the lock held. */
static void run_one(fps_executor *executor, struct batch *batch)
{
    size_t index = batch->started++;
    unsigned number = batch->numbers[batch->running++];
    executor->clock_seconds = MAX(executor->clock_seconds, batch->share->seconds);
    g_mutex_unlock(&executor->lock);
    GError *error = NULL;
    double began = fps_wall_seconds();
    bool ok = batch->body(batch->context, index, number, &error);
    double seconds = fps_wall_seconds() - began;
    g_mutex_lock(&executor->lock);
    batch->share->seconds += seconds;
    if (!ok && !batch->failed) {
        batch->failed = true;
        batch->error = g_steal_pointer(&error);
        batch->count = batch->started;
    }
    g_clear_error(&error);
    if (began + seconds > batch->ends_at_seconds)
        batch->count = batch->started;
    batch->numbers[--batch->running] = number;
    if (batch->running == 0 && batch->started == batch->count)
        g_cond_signal(&batch->ended);
}

/* Takes a slot and runs units while there are any. With `only`, stops when it is another batch's
 * turn. */
static void work(fps_executor *executor, const struct batch *only)
{
    if (--executor->free_count > 0)
        g_cond_signal(&executor->work); /* each thread that joins in wakes the next */
    struct batch *batch;
    while ((batch = least_served(executor)) != NULL && (only == NULL || batch == only))
        run_one(executor, batch);
    executor->free_count++;
    if (batch != NULL)
        g_cond_signal(&executor->work);
}

static void *serve(void *data)
{
    fps_executor *executor = data;
    g_mutex_lock(&executor->lock);
    while (!executor->stopping) {
        if (executor->free_count > 0 && least_served(executor) != NULL)
            work(executor, NULL);
        else
            g_cond_wait(&executor->work, &executor->lock);
    }
    g_mutex_unlock(&executor->lock);
    return NULL;
}

fps_executor *fps_executor_new(unsigned threads)
{
    fps_executor *executor = g_new0(fps_executor, 1);
    executor->threads = g_ptr_array_new();
    executor->batches = g_ptr_array_new();
    executor->free_count = threads;
    for (unsigned t = 0; t < threads; t++)
        g_ptr_array_add(executor->threads, g_thread_new("compute", serve, executor));
    return executor;
}

void fps_executor_free(fps_executor *executor)
{
    g_mutex_lock(&executor->lock);
    executor->stopping = true;
    g_cond_broadcast(&executor->work);
    g_mutex_unlock(&executor->lock);
    for (guint t = 0; t < executor->threads->len; t++)
        g_thread_join(executor->threads->pdata[t]);
    g_ptr_array_unref(executor->threads);
    g_ptr_array_unref(executor->batches);
    g_free(executor);
}

bool fps_executor_run(fps_executor *executor, struct fps_cpu_share *share,
                      struct fps_executor_batch *request, GError **error)
{
    g_autofree unsigned *numbers = g_new(unsigned, request->threads);
    for (unsigned t = 0; t < request->threads; t++)
        numbers[t] = t;
    struct batch batch = {.share = share,
                          .threads = request->threads,
                          .numbers = numbers,
                          .body = request->body,
                          .context = request->context,
                          .count = request->count};
    batch.ends_at_seconds =
        request->budget_seconds > 0 ? fps_wall_seconds() + request->budget_seconds : G_MAXDOUBLE;
    g_cond_init(&batch.ended);
    g_mutex_lock(&executor->lock);
    share->seconds = MAX(share->seconds, executor->clock_seconds - MAX_CREDIT_SECONDS);
    g_ptr_array_add(executor->batches, &batch);
    if (executor->free_count > 0)
        work(executor, &batch);
    while (batch.started < batch.count || batch.running > 0)
        g_cond_wait(&batch.ended, &executor->lock);
    g_ptr_array_remove(executor->batches, &batch);
    g_mutex_unlock(&executor->lock);
    g_cond_clear(&batch.ended);
    request->count = batch.count;
    if (batch.failed)
        g_propagate_error(error, batch.error);
    return !batch.failed;
}
