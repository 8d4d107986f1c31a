/* Tests the executor, the thread pool that runs the units of all jobs on a worker. */
#include "common/base/yield.h"
#include "tests/support/support.h"
#include "worker/run/anticipation.h"
#include "worker/run/executor.h"

#include <stdatomic.h>

enum {
    THREADS = 3,
    JOBS = 4,
    UNITS = 500,
};

struct job {
    fps_executor *executor;
    struct fps_cpu_share share;
    unsigned threads;
    atomic_int runs[UNITS];
    atomic_int *busy; /* by thread number */
    atomic_int clashes;
};

static bool count_run(void *context, size_t index, unsigned thread, G_GNUC_UNUSED GError **error)
{
    struct job *job = context;
    job->clashes += thread >= job->threads || job->busy[thread % THREADS]++ != 0;
    g_thread_yield();
    job->runs[index]++;
    job->busy[thread % THREADS]--;
    return true;
}

static void *run_rounds(void *data)
{
    struct job *job = data;
    for (int round = 0; round < 10; round++)
        fps_executor_run(
            job->executor, &job->share,
            &(struct fps_executor_batch){UNITS, 0, count_run, job, .threads = job->threads}, NULL);
    return NULL;
}

START_TEST(each_unit_runs_once_on_no_more_threads_than_its_job_has)
{
    fps_executor *executor = fps_executor_new(THREADS);
    atomic_int busy[JOBS][THREADS] = {0};
    g_autofree struct job *jobs = g_new0(struct job, JOBS);
    GThread *threads[JOBS];
    for (int j = 0; j < JOBS; j++) {
        jobs[j].executor = executor;
        jobs[j].busy = busy[j];
        jobs[j].threads = THREADS - (unsigned)j % THREADS;
        threads[j] = g_thread_new("job", run_rounds, &jobs[j]);
    }
    for (int j = 0; j < JOBS; j++) {
        g_thread_join(threads[j]);
        ck_assert_int_eq(jobs[j].clashes, 0);
        for (int u = 0; u < UNITS; u++)
            ck_assert_int_eq(jobs[j].runs[u], 10);
    }
    fps_executor_free(executor);
}
END_TEST

static bool fail_at_ten(void *runs, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    ++*(int *)runs;
    return index != 10 || fps_fail(error, FPS_FAILED, "unit ten");
}

START_TEST(a_failure_stops_the_batch)
{
    fps_executor *executor = fps_executor_new(1);
    g_autoptr(GError) error = NULL;
    int runs = 0;
    ck_assert(!fps_executor_run(
        executor, &(struct fps_cpu_share){0},
        &(struct fps_executor_batch){UNITS, 0, fail_at_ten, &runs, .threads = THREADS}, &error));
    assert_error(error, FPS_FAILED, "unit ten");
    ck_assert_int_eq(runs, 11);
    fps_executor_free(executor);
}
END_TEST

START_TEST(a_spent_budget_runs_only_a_prefix_of_the_units)
{
    fps_executor *executor = fps_executor_new(THREADS);
    g_autofree struct job *job = g_new0(struct job, 1);
    job->busy = (atomic_int[THREADS]){0};
    struct fps_executor_batch batch = {UNITS, 1e-9, count_run, job, .threads = THREADS};
    ck_assert(fps_executor_run(executor, &job->share, &batch, NULL));
    ck_assert(batch.count >= 1 && batch.count <= THREADS);
    for (size_t u = 0; u < UNITS; u++)
        ck_assert_int_eq(job->runs[u], u < batch.count);
    fps_executor_free(executor);
}
END_TEST

struct two_jobs {
    fps_executor *executor;
    atomic_bool long_started, short_ended;
};

/* The long job's round ends early, by failing, only once the short job has finished. */
static bool long_unit(void *data, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED unsigned thread,
                      G_GNUC_UNUSED GError **error)
{
    struct two_jobs *two_jobs = data;
    two_jobs->long_started = true;
    g_usleep(1000);
    return !two_jobs->short_ended || fps_fail(error, FPS_CANCELLED, "overtaken");
}

static bool short_unit(G_GNUC_UNUSED void *data, G_GNUC_UNUSED size_t index,
                       G_GNUC_UNUSED unsigned thread, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void *run_short_job(void *data)
{
    struct two_jobs *two_jobs = data;
    struct fps_cpu_share share = {0};
    while (!two_jobs->long_started)
        g_thread_yield();
    for (int round = 0; round < 20; round++)
        fps_executor_run(two_jobs->executor, &share,
                         &(struct fps_executor_batch){8, 0, short_unit, NULL, .threads = THREADS},
                         NULL);
    fps_executor_forget(two_jobs->executor, &share);
    two_jobs->short_ended = true;
    return NULL;
}

START_TEST(a_job_of_short_rounds_does_not_wait_for_a_long_round_to_end)
{
    struct two_jobs two_jobs = {.executor = fps_executor_new(1)};
    GThread *short_thread = g_thread_new("short", run_short_job, &two_jobs);
    ck_assert(!fps_executor_run(
        two_jobs.executor, &(struct fps_cpu_share){0},
        &(struct fps_executor_batch){20000, 0, long_unit, &two_jobs, .threads = THREADS}, NULL));
    g_thread_join(short_thread);
    fps_executor_free(two_jobs.executor);
}
END_TEST

struct endless {
    struct two_jobs jobs;
    atomic_int computing, steps;
    atomic_bool has_overlapped;
};

/* It computes between its yield points, and ends only once the short job has. */
static bool endless_unit(void *data, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED unsigned thread,
                         G_GNUC_UNUSED GError **error)
{
    struct endless *endless = data;
    endless->jobs.long_started = true;
    while (!endless->jobs.short_ended) {
        if (++endless->computing > 1)
            endless->has_overlapped = true;
        g_usleep(200);
        endless->computing--;
        endless->steps++;
        fps_yield();
    }
    return true;
}

static void *run_endless_job(void *data)
{
    struct endless *endless = data;
    struct fps_cpu_share share = {.owner = "ada"};
    fps_executor_run(endless->jobs.executor, &share,
                     &(struct fps_executor_batch){2, 0, endless_unit, endless, .threads = THREADS},
                     NULL);
    return NULL;
}

START_TEST(a_long_unit_gives_its_thread_up_at_a_yield_point)
{
    struct endless endless = {.jobs.executor = fps_executor_new(1)};
    GThread *threads[] = {g_thread_new("long", run_endless_job, &endless),
                          g_thread_new("long", run_endless_job, &endless),
                          g_thread_new("short", run_short_job, &endless.jobs)};
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
    ck_assert(!endless.has_overlapped);
    fps_executor_free(endless.jobs.executor);
}
END_TEST

/* Each round would otherwise wait for one step of the long unit. That unit ends only if the idle
 * slot goes back to it. */
START_TEST(a_slot_stays_idle_between_short_rounds_and_not_for_ever)
{
    struct endless endless = {.jobs.executor = fps_executor_new(1)};
    GThread *thread = g_thread_new("long", run_endless_job, &endless);
    while (!endless.jobs.long_started)
        g_thread_yield();
    struct fps_cpu_share share = {.owner = "ada", .priority = 1};
    int waits = 0;
    for (int round = 0; round < UNITS; round++) {
        int steps = endless.steps;
        fps_executor_run(endless.jobs.executor, &share,
                         &(struct fps_executor_batch){1, 0, short_unit, NULL, .threads = 1}, NULL);
        g_usleep(300);
        waits += endless.steps != steps;
    }
    endless.jobs.short_ended = true;
    g_thread_join(thread);
    ck_assert_int_lt(waits, UNITS * 9 / 10);
    fps_executor_free(endless.jobs.executor);
}
END_TEST

START_TEST(the_awaited_job_pays_for_idle_slots_until_it_has_had_its_share)
{
    fps_cpu_shares shares;
    fps_cpu_shares_init(&shares, 2);
    struct fps_cpu_share awaited = {.owner = "ada"}, other = {.owner = "bo"};
    fps_cpu_shares_wake(&shares, &awaited);
    fps_cpu_shares_wake(&shares, &other);
    fps_cpu_shares_charge(&shares, &other, FPS_CPU_MARGIN_SECONDS + 0.001);
    struct fps_anticipation anticipation = {0};
    fps_anticipation_begin(&anticipation, &awaited, 2, 0);
    ck_assert(fps_anticipation_blocks(&anticipation, &other, 2));
    ck_assert(!fps_anticipation_blocks(&anticipation, &other, 3));
    fps_anticipation_charge(&anticipation, &shares, 2, 0.001);
    ck_assert(!fps_anticipation_blocks(&anticipation, &other, 2));
    double before_seconds = awaited.seconds;
    fps_anticipation_charge(&anticipation, &shares, 1, 60);
    ck_assert_double_eq_tol(awaited.seconds - before_seconds, FPS_ANTICIPATION_SECONDS - 0.001,
                            1e-9);
    ck_assert_ptr_null(anticipation.share);
    fps_cpu_shares_clear(&shares);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("executor");
    TCase *tcase = test_case(suite, "executor");
    tcase_add_test(tcase, each_unit_runs_once_on_no_more_threads_than_its_job_has);
    tcase_add_test(tcase, a_failure_stops_the_batch);
    tcase_add_test(tcase, a_job_of_short_rounds_does_not_wait_for_a_long_round_to_end);
    tcase_add_test(tcase, a_long_unit_gives_its_thread_up_at_a_yield_point);
    tcase_add_test(tcase, a_slot_stays_idle_between_short_rounds_and_not_for_ever);
    tcase_add_test(tcase, the_awaited_job_pays_for_idle_slots_until_it_has_had_its_share);
    tcase_add_test(tcase, a_spent_budget_runs_only_a_prefix_of_the_units);
    return suite;
}
