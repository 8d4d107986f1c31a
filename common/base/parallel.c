/* Loops borrow their threads from one pool, which grows when all its threads are busy and lets a
 * thread go once it has been idle for long. A caller never waits for a thread that has not begun.
 */
#include "common/base/parallel.h"

#include "common/os/machine.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/prctl.h>

enum {
    IDLE_SECONDS = 30
};

struct loop {
    fps_parallel_fn *body;
    void *context;
    size_t count;
    atomic_size_t next;

    /* Under the pool's lock: */
    GList link;
    unsigned threads, joined, running;
    pthread_cond_t finished;
    size_t failed_index;
    GError *error;
};

static struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_loops;
    GQueue loops;          /* that want more threads */
    unsigned idle, wanted; /* threads */
} pool = {PTHREAD_MUTEX_INITIALIZER, .has_loops = PTHREAD_COND_INITIALIZER};

/* Called and returns with the lock held, unless the loop has only one thread. */
static void take_part(struct loop *loop, unsigned thread)
{
    GError *error = NULL;
    if (loop->threads > 1)
        pthread_mutex_unlock(&pool.lock);
    size_t index = loop->next++;
    while (index < loop->count && loop->body(loop->context, index, thread, &error))
        index = loop->next++;
    loop->next = loop->count;
    if (loop->threads > 1)
        pthread_mutex_lock(&pool.lock);
    if (index < MIN(loop->count, loop->failed_index)) {
        g_clear_error(&loop->error);
        loop->error = g_steal_pointer(&error);
        loop->failed_index = index;
    }
    g_clear_error(&error);
}

static struct loop *await_loop(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += IDLE_SECONDS;
    while (pool.loops.head == NULL &&
           pthread_cond_timedwait(&pool.has_loops, &pool.lock, &until) == 0)
        ;
    pool.idle--;
    return g_queue_peek_head(&pool.loops);
}

static void *serve_loops(G_GNUC_UNUSED void *unused)
{
    prctl(PR_SET_NAME, "parallel");
    pthread_mutex_lock(&pool.lock);
    for (struct loop *loop; (loop = await_loop()) != NULL; pool.idle++) {
        pool.wanted--;
        loop->running++;
        if (++loop->joined == loop->threads)
            g_queue_unlink(&pool.loops, &loop->link);
        take_part(loop, loop->joined - 1);
        if (--loop->running == 0)
            pthread_cond_signal(&loop->finished);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

static void forget_threads(void)
{
    pool = (struct pool){PTHREAD_MUTEX_INITIALIZER, .has_loops = PTHREAD_COND_INITIALIZER};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
}

/* The thread outlives its first loop, so it must not take signals that the program later awaits. */
static bool add_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGWINCH, SIGTSTP};
    pthread_once(&once, watch_forks);
    sigset_t signals, former;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(blocked); i++)
        sigaddset(&signals, blocked[i]);
    pthread_sigmask(SIG_BLOCK, &signals, &former);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, serve_loops, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return started && pthread_detach(thread) == 0;
}

static void run_on_pool(struct loop *loop)
{
    pthread_mutex_lock(&pool.lock);
    loop->link.data = loop;
    g_queue_push_tail_link(&pool.loops, &loop->link);
    pool.wanted += loop->threads - 1;
    while (pool.idle < pool.wanted && add_thread())
        pool.idle++;
    if (loop->threads - 1 >= pool.idle)
        pthread_cond_broadcast(&pool.has_loops);
    for (unsigned t = 1; loop->threads - 1 < pool.idle && t < loop->threads; t++)
        pthread_cond_signal(&pool.has_loops);
    take_part(loop, 0);
    if (loop->joined < loop->threads)
        g_queue_unlink(&pool.loops, &loop->link);
    pool.wanted -= loop->threads - loop->joined;
    while (loop->running > 0)
        pthread_cond_wait(&loop->finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

bool fps_parallel_for(size_t count, unsigned threads, fps_parallel_fn *body, void *context,
                      GError **error)
{
    struct loop loop = {body,
                        context,
                        count,
                        .threads = (unsigned)MIN(threads, count),
                        .joined = 1,
                        .finished = PTHREAD_COND_INITIALIZER,
                        .failed_index = SIZE_MAX};
    if (loop.threads > 1)
        run_on_pool(&loop);
    else
        take_part(&loop, 0);
    if (loop.error != NULL)
        g_propagate_error(error, loop.error);
    return loop.failed_index == SIZE_MAX;
}

unsigned fps_core_count(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (unsigned)CPU_COUNT(&allowed)
                         : g_get_num_processors();
    return (unsigned)MIN(cores, fps_machine_quota_cores());
}
