/* Tests parallel loops and their pool of threads. */
#include "common/base/parallel.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4
};

static atomic_uint threads_seen;

/* Returns only once THREADS threads are in the loop, so a pool that lacks one times out. */
static bool meet(void *barrier, G_GNUC_UNUSED size_t index, unsigned thread,
                 G_GNUC_UNUSED GError **error)
{
    static _Thread_local bool is_seen;
    threads_seen += !is_seen;
    is_seen = true;
    pthread_barrier_wait(barrier);
    return thread < THREADS;
}

static bool run_on_all_threads(void)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    bool ok = fps_parallel_for(THREADS, THREADS, meet, &barrier, NULL);
    pthread_barrier_destroy(&barrier);
    return ok;
}

START_TEST(later_loops_use_the_threads_of_the_first)
{
    for (int loops = 0; loops < 100; loops++)
        ck_assert(run_on_all_threads());
    ck_assert_uint_eq(threads_seen, THREADS);
}
END_TEST

static bool nest(void *barrier, size_t index, unsigned thread, GError **error)
{
    return meet(barrier, index, thread, error) && run_on_all_threads();
}

START_TEST(a_loop_within_a_loop_gets_threads_of_its_own)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int loops = 0; loops < 20; loops++)
        ck_assert(fps_parallel_for(THREADS, THREADS, nest, &barrier, NULL));
    ck_assert_uint_le(threads_seen, (uintmax_t)THREADS * THREADS);
}
END_TEST

START_TEST(a_forked_child_starts_a_pool_of_its_own)
{
    ck_assert(run_on_all_threads());
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(!run_on_all_threads());
    }
    int status = 1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert(run_on_all_threads());
}
END_TEST

static bool count_or_fail(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                          GError **error)
{
    ((atomic_int *)context)[index]++;
    return index < 500 || fps_fail(error, FPS_FAILED, "index %zu", index);
}

START_TEST(each_index_runs_once_and_the_lowest_failure_is_reported)
{
    for (unsigned threads = 1; threads <= 16; threads++) {
        atomic_int calls[1000] = {0};
        g_autoptr(GError) error = NULL;
        ck_assert(!fps_parallel_for(G_N_ELEMENTS(calls), threads, count_or_fail, calls, &error));
        assert_error(error, FPS_FAILED, "index 500");
        for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
            g_assert(i <= 500 ? calls[i] == 1 : calls[i] <= (i < 500 + threads));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("parallel loops");
    TCase *all = test_case(suite, "all");
    tcase_add_test(all, later_loops_use_the_threads_of_the_first);
    tcase_add_test(all, a_loop_within_a_loop_gets_threads_of_its_own);
    tcase_add_test(all, a_forked_child_starts_a_pool_of_its_own);
    tcase_add_test(all, each_index_runs_once_and_the_lowest_failure_is_reported);
    return suite;
}
