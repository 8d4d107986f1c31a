/* Tests the sync policies (barrier, deadline, bounded staleness, async, gradient coding and
 * backups) on units that may move, on virtual time. */
#include "tests/sim/sim.h"
#include "tests/support/data/gaussian_blobs.h"

enum {
    WORKERS = 4,
    ACCURACY = 1, /* among the metrics */
};

static const struct sim_options reliable, stalling = {.stall = 0.05, .stall_seconds = 1};

static app_runner *job_with(const char *members)
{
    return gaussian_blobs_prepare("linear", gaussian_blobs_write("clouds.csv", 1500, "abc"),
                                  test_format("'units': 24, %s", members));
}

static sim *cluster_of(app_runner *job, size_t workers, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t w = 0; w < workers; w++)
        sim_add_worker(cluster, 1, 1);
    return cluster;
}

static sim *run_to_end(app_runner *job, size_t workers, struct sim_options options)
{
    sim *cluster = cluster_of(job, workers, options);
    sim_run_to_end(cluster);
    return cluster;
}

static struct sim_options unreliable(uint64_t seed)
{
    return (struct sim_options){
        seed, 0.02, 0.02, 0.02, .noise = 0.3, .stall = 0.05, .stall_seconds = 1};
}

static const char *const exact_jobs[] = {
    "'iterations': 25",
    "'iterations': 25, 'params': {'l1': 5, 'loss': 'hinge'}",
    "'iterations': 8, 'params': {'optimizer': 'adam'}",
    "'iterations': 8, 'params': {'optimizer': 'ftrl'}, 'sync': {'backups': 2}",
    "'iterations': 25, 'sync': {'mode': 'coded', 'code': 'fractional'}",
};

/* The optimizer's slots and the solver state must be restored from the checkpoint too. */
START_TEST(exact_policies_give_one_model_through_faults_and_crashes)
{
    g_autoptr(app_runner) job = job_with(exact_jobs[(size_t)_i % G_N_ELEMENTS(exact_jobs)]);
    g_autoptr(sim) undisturbed = run_to_end(job, 2, reliable);
    struct sim_options options = unreliable((uint64_t)_i);
    options.checkpoint_rounds = 5;
    g_autoptr(sim) cluster = cluster_of(job, WORKERS, options);
    sim_run_through_crashes(cluster, 3 + (uint64_t)_i % 4, (size_t)_i % 2);
    ck_assert_uint_gt(sim_history(cluster)->restores, 0);
    ck_assert_str_eq(sim_model_digest(cluster), sim_model_digest(undisturbed));
}
END_TEST

/* The most steps by which one worker's commits have ever led another's. */
static uint64_t largest_lead(const sim *cluster)
{
    uint64_t steps[WORKERS] = {0}, largest = 0;
    FPS_EACH (round, sim_history(cluster)->rounds) {
        FPS_EACH (attempt, round->attempts)
            steps[attempt->worker[1] - '0']++;
        for (size_t a = 0; a < WORKERS; a++)
            for (size_t b = 0; b < WORKERS; b++)
                largest = MAX(largest, steps[a] - MIN(steps[a], steps[b]));
    }
    return largest;
}

/* A worker may begin a step while it leads by the bound, so its lead can reach the bound + 1. */
START_TEST(the_bound_on_staleness_is_reached_and_never_broken)
{
    unsigned staleness = (unsigned)_i % 5;
    g_autoptr(app_runner) job = job_with(test_format(
        "'balance': 'static', 'min_workers': 4, 'sync': {'mode': 'stale', 'staleness': %u}",
        staleness));
    g_autoptr(sim) cluster = cluster_of(job, WORKERS, unreliable((uint64_t)_i));
    sim_set_speed(cluster, (size_t)_i % WORKERS, 0.2);
    sim_run_to_end(cluster);
    ck_assert_msg(largest_lead(cluster) == staleness + 1, "seed %d: a lead of %d", _i,
                  (int)largest_lead(cluster));
    ck_assert_double_gt(sim_metric(cluster, ACCURACY), 0.9);
}
END_TEST

START_TEST(async_fills_its_buffer_and_weights_by_staleness)
{
    g_autoptr(app_runner) job =
        job_with("'min_workers': 4, 'balance': 'static', 'sync': {'mode': 'async', 'buffer': 2}");
    g_autoptr(sim) cluster = run_to_end(job, WORKERS, stalling);
    const struct sim_history *history = sim_history(cluster);
    uint64_t oldest = 0;
    for (size_t r = 0; r + 1 < history->rounds.count; r++) {
        size_t units = 0;
        FPS_EACH (attempt, history->rounds.at[r].attempts) {
            if (attempt->units == 1) /* otherwise the record is of two attempts */
                ck_assert_double_eq_tol(attempt->weight, pow(1 + (double)attempt->staleness, -0.5),
                                        1e-12);
            oldest = MAX(oldest, attempt->staleness);
            units += attempt->units;
        }
        ck_assert_uint_ge(units, 2);
    }
    ck_assert_uint_gt(oldest, 10);
}
END_TEST

static const char *const straggler_policies[] = {
    "{'mode': 'deadline'}",
    "{'mode': 'deadline', 'deadline_seconds': 0.02, 'quorum': 1, 'backups': 1}",
    "{'mode': 'stale', 'staleness': 100}",
    "{'mode': 'async'}",
    "{'mode': 'coded', 'stragglers': 2}",
    "{'backups': 1}",
};

START_TEST(each_policy_saves_time_under_stalls_and_keeps_the_accuracy)
{
    g_autoptr(app_runner) plain_job = job_with("'iterations': 30, 'params': {'solver': 'sgd'}");
    g_autoptr(app_runner) job = job_with(test_format(
        "'iterations': 30, 'params': {'solver': 'sgd'}, 'sync': %s", straggler_policies[_i]));
    double seconds = 0, plain_seconds = 0;
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct sim_options rare = {seed, .stall = 0.01, .stall_seconds = 0.5};
        g_autoptr(sim) plain = run_to_end(plain_job, WORKERS, rare);
        g_autoptr(sim) cluster = run_to_end(job, WORKERS, rare);
        ck_assert_double_eq_tol(sim_metric(cluster, ACCURACY), sim_metric(plain, ACCURACY), 0.011);
        seconds += sim_train_seconds(cluster);
        plain_seconds += sim_train_seconds(plain);
    }
    ck_assert_double_lt(seconds, plain_seconds * (_i == 4 ? 1.3 : 0.7));
}
END_TEST

START_TEST(no_policy_hangs_when_daemons_die_and_join)
{
    const char *compress = _i % 6 == 4  ? "'none'"
                           : _i % 4 < 2 ? "'topk', 'fraction': 0.3"
                                        : "'qsgd'";
    g_autoptr(app_runner) job =
        job_with(test_format("'params': {'solver': 'sgd'}, 'sync': %s, 'compress': {'method': %s}",
                             straggler_policies[_i % 6], compress));
    struct sim_options options = unreliable((uint64_t)_i);
    options.checkpoint_rounds = 7;
    g_autoptr(sim) cluster = cluster_of(job, WORKERS, options);
    struct fps_random random = {(uint64_t)_i};
    void (*const faults[])(sim *, size_t) = {sim_kill, sim_evict, sim_kill_server};
    for (size_t b = 0; b < G_N_ELEMENTS(faults); b++) {
        sim_run_events(cluster, 1 + fps_random_below(&random, 600));
        faults[b](cluster, b == 2 ? 0 : b);
        sim_run_events(cluster, fps_random_below(&random, 200));
        sim_add_worker(cluster, 0.5, 2);
    }
    sim_drain(cluster, 2, false);
    sim_run_to_end(cluster);
    ck_assert_msg(sim_metric(cluster, ACCURACY) > 0.9, "seed %d", _i);
}
END_TEST

START_TEST(a_coded_job_runs_on_while_its_stragglers_are_stalled)
{
    g_autoptr(app_runner) plain_job = job_with("'iterations': 15");
    g_autoptr(app_runner) job = job_with(
        test_format("'iterations': 15, 'sync': {'mode': 'coded', 'stragglers': 2, 'code': '%s'}",
                    _i % 2 ? "cyclic" : "fractional"));
    g_autoptr(sim) plain = run_to_end(plain_job, 1, reliable);
    g_autoptr(sim) cluster = cluster_of(job, 6, reliable);
    sim_set_speed(cluster, (size_t)_i / 2, 1e-5);
    sim_set_speed(cluster, 5, 1e-5);
    sim_run_to_end(cluster);
    ck_assert_double_lt(sim_train_seconds(cluster), 5);
    ck_assert_double_eq_tol(sim_metric(cluster, 0) / sim_metric(plain, 0), 1, 1e-9);
    if (_i % 2 == 0)
        ck_assert_str_eq(sim_model_digest(cluster), sim_model_digest(plain));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated policies");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, exact_policies_give_one_model_through_faults_and_crashes, 0, 20);
    tcase_add_loop_test(all, the_bound_on_staleness_is_reached_and_never_broken, 0, 30);
    tcase_add_test(all, async_fills_its_buffer_and_weights_by_staleness);
    tcase_add_loop_test(all, each_policy_saves_time_under_stalls_and_keeps_the_accuracy, 0,
                        G_N_ELEMENTS(straggler_policies));
    tcase_add_loop_test(all, no_policy_hangs_when_daemons_die_and_join, 0, 60);
    tcase_add_loop_test(all, a_coded_job_runs_on_while_its_stragglers_are_stalled, 0, 10);
    return suite;
}
