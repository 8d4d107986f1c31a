/* A thread computes only while it holds one of `threads` slots. The caller of
 * fps_executor_run takes a slot itself when it can, so a worker with one thread
 * and one job never waits for another thread to wake.
 *
 * A call that gives its slot up at a yield point keeps its thread, so there may be more threads
 * than slots. */
#include "worker/run/executor.h"

#include "common/base/clock.h"
#include "common/base/yield.h"
#include "worker/run/anticipation.h"

#include <stdatomic.h>

/* How often a call looks for a job that is ahead of it, while no batch arrives. */
#define CHECK_SECONDS 0.0005

struct batch {
    struct fps_cpu_share *share;
    fps_parallel_fn *body;
    void *context;
    size_t count, started;
    unsigned threads, running; /* paused calls count as running */
    unsigned *numbers;         /* of threads; those from `running` on are free */
    GQueue paused;             /* calls */
    double ends_at_seconds;
    double (*meter)(void); /* the clock by which it is charged */
    bool is_prompt;        /* it came soon after its job's last */
    bool failed;
    GError *error;
    GCond ended;
};

struct fps_executor {
    GMutex lock;
    GCond work;
    GPtrArray *threads;
    GPtrArray *batches;
    atomic_uint batch_count, arrivals; /* also read without the lock */
    unsigned free_count, idle_threads;
    fps_cpu_shares shares;
    struct fps_anticipation anticipation;
    bool stopping;
};

/* One call of a batch's body. */
struct call {
    fps_executor *executor;
    struct batch *batch;
    double checked_at_seconds; /* by the wall clock */
    unsigned checked_arrivals;
    double charged_at_seconds; /* by the batch's meter */
    bool is_paused;
    GCond resumed;
};

static bool wants_slot(const struct batch *batch)
{
    return batch->paused.length > 0 ||
           (batch->started < batch->count && batch->running < batch->threads);
}

static bool is_slot_wanted(const fps_executor *executor)
{
    bool wanted = false;
    for (guint i = 0; !wanted && i < executor->batches->len; i++)
        wanted = wants_slot(executor->batches->pdata[i]);
    return wanted;
}

/* Call before the number of free slots or the awaited job changes. It also ends an anticipation
 * whose time is up. */
static void charge_idle_slots(fps_executor *executor)
{
    if (executor->anticipation.share != NULL)
        fps_anticipation_charge(&executor->anticipation, &executor->shares,
                                is_slot_wanted(executor) ? executor->free_count : 0,
                                fps_wall_seconds());
}

static void take_slot(fps_executor *executor)
{
    charge_idle_slots(executor);
    executor->free_count--;
}

static void release_slot(fps_executor *executor)
{
    charge_idle_slots(executor);
    executor->free_count++;
}

static struct batch *next_batch(const fps_executor *executor)
{
    struct batch *best = NULL;
    for (guint i = 0; i < executor->batches->len; i++) {
        struct batch *batch = executor->batches->pdata[i];
        if (wants_slot(batch) &&
            !fps_anticipation_blocks(&executor->anticipation, batch->share, executor->free_count) &&
            (best == NULL || fps_cpu_share_precedes(batch->share, best->share, 0)))
            best = batch;
    }
    return best;
}

static void charge(struct call *call, double now_seconds)
{
    fps_cpu_shares_charge(&call->executor->shares, call->batch->share,
                          now_seconds - call->charged_at_seconds);
    call->charged_at_seconds = now_seconds;
}

static bool is_yield_due(void *self)
{
    struct call *call = self;
    fps_executor *executor = call->executor;
    if (atomic_load_explicit(&executor->batch_count, memory_order_relaxed) < 2)
        return false;
    double now_seconds = fps_wall_seconds();
    unsigned arrivals = atomic_load_explicit(&executor->arrivals, memory_order_relaxed);
    if (arrivals == call->checked_arrivals &&
        now_seconds - call->checked_at_seconds < CHECK_SECONDS)
        return false;
    call->checked_arrivals = arrivals;
    call->checked_at_seconds = now_seconds;
    double metered_seconds = call->batch->meter();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&executor->lock);
    charge(call, metered_seconds);
    charge_idle_slots(executor);
    const struct batch *next = executor->free_count == 0 ? next_batch(executor) : NULL;
    return next != NULL &&
           fps_cpu_share_precedes(next->share, call->batch->share, FPS_CPU_MARGIN_SECONDS);
}

static void *serve(void *data);

/* Has another thread take a free slot. */
static void wake_thread(fps_executor *executor)
{
    if (executor->idle_threads > 0) {
        g_cond_signal(&executor->work);
        return;
    }
    executor->idle_threads++;
    g_ptr_array_add(executor->threads, g_thread_new("compute", serve, executor));
}

static void pause_call(void *self)
{
    struct call *call = self;
    fps_executor *executor = call->executor;
    g_mutex_lock(&executor->lock);
    call->is_paused = true;
    g_queue_push_tail(&call->batch->paused, call);
    release_slot(executor);
    wake_thread(executor);
    while (call->is_paused)
        g_cond_wait(&call->resumed, &executor->lock);
    g_mutex_unlock(&executor->lock);
    call->charged_at_seconds = call->batch->meter();
}

/* Called and returns with the lock held. */
static void run_one(fps_executor *executor, struct batch *batch)
{
    size_t index = batch->started++;
    unsigned number = batch->numbers[batch->running++];
    g_mutex_unlock(&executor->lock);
    GError *error = NULL;
    struct call call = {executor, batch, .charged_at_seconds = batch->meter()};
    struct fps_yielder yielder = {is_yield_due, pause_call, &call};
    fps_yield_set(&yielder);
    bool ok = batch->body(batch->context, index, number, &error);
    fps_yield_set(NULL);
    double now_seconds = fps_wall_seconds(), metered_seconds = batch->meter();
    g_mutex_lock(&executor->lock);
    charge(&call, metered_seconds);
    if (!ok && !batch->failed) {
        batch->failed = true;
        batch->error = g_steal_pointer(&error);
        batch->count = batch->started;
    }
    g_clear_error(&error);
    if (now_seconds > batch->ends_at_seconds)
        batch->count = batch->started;
    batch->numbers[--batch->running] = number;
    if (batch->is_prompt && batch->started == batch->count && executor->batches->len > 1) {
        charge_idle_slots(executor);
        fps_anticipation_begin(&executor->anticipation, batch->share,
                               (unsigned)MIN(batch->threads, batch->count), fps_wall_seconds());
    }
    if (batch->running == 0 && batch->started == batch->count)
        g_cond_signal(&batch->ended);
}

/* Takes a slot and runs units while there are any, or until the slot goes to a paused call. With
 * `only`, stops when it is another batch's turn. */
static void work(fps_executor *executor, const struct batch *only)
{
    for (struct batch *batch;
         (batch = next_batch(executor)) != NULL && (only == NULL || batch == only);) {
        struct call *paused = g_queue_pop_head(&batch->paused);
        take_slot(executor);
        if (executor->free_count > 0)
            wake_thread(executor); /* each thread that joins in wakes the next */
        if (paused != NULL) {
            paused->is_paused = false;
            g_cond_signal(&paused->resumed);
            return;
        }
        run_one(executor, batch);
        release_slot(executor);
    }
    if (only != NULL && is_slot_wanted(executor))
        wake_thread(executor);
}

static void wait_for_work(fps_executor *executor)
{
    double left_seconds = executor->anticipation.ends_at_seconds - fps_wall_seconds();
    if (executor->anticipation.share != NULL && executor->free_count > 0)
        g_cond_wait_until(&executor->work, &executor->lock,
                          g_get_monotonic_time() + (gint64)(left_seconds * FPS_US_PER_SECOND) + 1);
    else
        g_cond_wait(&executor->work, &executor->lock);
    charge_idle_slots(executor);
}

static void *serve(void *data)
{
    fps_executor *executor = data;
    g_mutex_lock(&executor->lock);
    while (!executor->stopping) {
        if (executor->free_count == 0 || next_batch(executor) == NULL) {
            wait_for_work(executor);
            continue;
        }
        executor->idle_threads--;
        work(executor, NULL);
        executor->idle_threads++;
    }
    g_mutex_unlock(&executor->lock);
    return NULL;
}

fps_executor *fps_executor_new(unsigned threads)
{
    fps_executor *executor = g_new0(fps_executor, 1);
    executor->threads = g_ptr_array_new();
    executor->batches = g_ptr_array_new();
    executor->free_count = executor->idle_threads = threads;
    fps_cpu_shares_init(&executor->shares, threads);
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
    fps_cpu_shares_clear(&executor->shares);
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
                          .meter = request->counts_cpu_time ? fps_thread_seconds : fps_wall_seconds,
                          .numbers = numbers,
                          .body = request->body,
                          .context = request->context,
                          .count = request->count};
    batch.ends_at_seconds =
        request->budget_seconds > 0 ? fps_wall_seconds() + request->budget_seconds : G_MAXDOUBLE;
    batch.is_prompt = fps_wall_seconds() - share->ended_at_seconds < FPS_ANTICIPATION_SECONDS;
    g_cond_init(&batch.ended);
    g_mutex_lock(&executor->lock);
    charge_idle_slots(executor);
    fps_anticipation_end(&executor->anticipation, share);
    fps_cpu_shares_wake(&executor->shares, share);
    g_ptr_array_add(executor->batches, &batch);
    executor->batch_count++;
    executor->arrivals++;
    if (executor->free_count > 0)
        work(executor, &batch);
    while (batch.started < batch.count || batch.running > 0)
        g_cond_wait(&batch.ended, &executor->lock);
    g_ptr_array_remove(executor->batches, &batch);
    executor->batch_count--;
    share->ended_at_seconds = fps_wall_seconds();
    g_mutex_unlock(&executor->lock);
    g_cond_clear(&batch.ended);
    request->count = batch.count;
    if (batch.failed)
        g_propagate_error(error, batch.error);
    return !batch.failed;
}

void fps_executor_forget(fps_executor *executor, const struct fps_cpu_share *share)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&executor->lock);
    fps_anticipation_end(&executor->anticipation, share);
}
