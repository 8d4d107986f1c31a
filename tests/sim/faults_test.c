/* Tests that network faults, stragglers and lost workers leave the model unchanged, on virtual
 * time. */
#include "apps/pagerank/generate.h"
#include "tests/sim/sim.h"
#include "tests/sim/toy.h"
#include "tests/support/support.h"

#include <math.h>

enum {
    SEEDS = 90
};

static const char *const apps[] = {"pagerank", "toy", "stateless-toy"};
static const char *const policies[] = {"adaptive", "static",   "adaptive",
                                       "linear",   "adaptive", "queue"};

static app_runner *job_of(const char *app)
{
    if (strcmp(app, "pagerank") != 0)
        return toy_job(app, "\"units\": 24, \"params\": {\"groups\": 2}");
    FILE *file = fopen(test_path("input.txt"), "w");
    uint64_t arcs = 0;
    ck_assert(fps_generate_graph(
        &(struct fps_graph_generator){.scale = 8, .degree = 6, .seed = 1, .directed = true}, file,
        &arcs, NULL));
    fclose(file);
    return toy_job(app, "\"units\": 24, \"iterations\": 20, \"params\": {\"tolerance\": 0}");
}

static sim *cluster_of(app_runner *job, size_t workers, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t w = 0; w < workers; w++)
        sim_add_worker(cluster, 1, 1);
    return cluster;
}

static const char *undisturbed_digest(app_runner *job)
{
    g_autoptr(sim) cluster = cluster_of(job, 1, (struct sim_options){0});
    sim_run_to_end(cluster);
    return sim_model_digest(cluster);
}

static int32_t visits(const sim *cluster)
{
    g_autoptr(GBytes) table = sim_table(cluster, TOY_VISITS);
    return *(const int32_t *)g_bytes_get_data(table, NULL);
}

START_TEST(sums_and_state_match_a_plain_loop)
{
    g_autoptr(app_runner) job = toy_job(apps[_i], "");
    g_autoptr(sim) cluster = cluster_of(job, 3, (struct sim_options){0});
    sim_run_to_end(cluster);
    g_autofree double *expected = toy_reference(job);
    g_autoptr(GBytes) table = sim_table(cluster, TOY_WEIGHTS);
    const float *weights = g_bytes_get_data(table, NULL);
    ck_assert_double_gt(fabs(expected[8]), 1e-3);
    for (size_t i = 0; i < g_bytes_get_size(table) / sizeof *weights; i++)
        ck_assert_double_eq_tol(weights[i], expected[i], 1e-5);
    ck_assert_int_eq(visits(cluster), (intmax_t)64 * 12);
}
END_TEST

/* Changes speeds, and adds or loses workers, at random moments. Then runs the job to its end. */
static void run_with_random_changes(sim *cluster, struct fps_random *random, size_t workers,
                                    bool lose_workers)
{
    for (size_t lost = 0, turn = 0; turn < 8; turn++) {
        sim_run_events(cluster, 1 + fps_random_below(random, 250));
        uint64_t choice = fps_random_below(random, lose_workers ? 4 : 2);
        if (choice == 0)
            sim_set_speed(cluster, fps_random_below(random, workers),
                          pow(10, -fps_random_real(random)));
        else if (choice == 1 || lost + 1 == workers)
            workers = sim_add_worker(cluster, 1, 1 + (unsigned)fps_random_below(random, 3)) + 1;
        else if (choice == 2)
            sim_kill(cluster, lost++);
        else
            sim_evict(cluster, lost++);
    }
    sim_run_to_end(cluster);
}

static struct sim_history run_seeds(const char *app, bool lose_workers)
{
    g_autoptr(app_runner) job = job_of(app);
    const char *expected = undisturbed_digest(job);
    struct sim_history all = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        g_free(job->job->balance);
        job->job->balance = g_strdup(policies[seed % G_N_ELEMENTS(policies)]);
        struct fps_random random = fps_random_stream(seed, 1, 0);
        double fault_rate = 0.1 * fps_random_real(&random) * fps_random_real(&random);
        size_t workers = 1 + seed % 5;
        g_autoptr(sim) cluster =
            sim_new(job, (struct sim_options){.seed = seed,
                                              .drop = fault_rate,
                                              .repeat = 3 * fault_rate,
                                              .delay = fault_rate,
                                              .noise = 0.1,
                                              .checkpoint_rounds = (unsigned)(seed % 4)});
        for (size_t s = 0; s < seed / 4 % 3; s++)
            sim_add_server(cluster);
        for (size_t w = 0; w < workers; w++)
            sim_add_worker(cluster, w == 1 ? 0.2 : 1, 1 + (unsigned)fps_random_below(&random, 3));
        run_with_random_changes(cluster, &random, workers, lose_workers);
        ck_assert_msg(strcmp(sim_model_digest(cluster), expected) == 0,
                      "%s, seed %" G_GUINT64_FORMAT ": another model", app, seed);
        const struct sim_history *history = sim_history(cluster);
        all.dropped += history->dropped;
        all.repeated += history->repeated;
        all.delayed += history->delayed;
        all.restarts += history->restarts;
        all.states_pulled += history->states_pulled;
        all.notices.count += history->notices.count;
    }
    return all;
}

START_TEST(dropped_repeated_and_delayed_messages_change_nothing)
{
    struct sim_history all = run_seeds(apps[_i], false);
    ck_assert(all.dropped > SEEDS && all.repeated > SEEDS && all.delayed > SEEDS &&
              all.notices.count > SEEDS);
    ck_assert_int_eq(all.states_pulled > SEEDS, strcmp(apps[_i], "toy") == 0);
    ck_assert_uint_eq(all.restarts, 0);
}
END_TEST

START_TEST(dead_and_evicted_workers_change_nothing)
{
    /* Only the loss of unit state makes a job restart. */
    ck_assert_int_eq(run_seeds(apps[_i], true).restarts > 0, strcmp(apps[_i], "toy") == 0);
}
END_TEST

static const enum fps_method calls[] = {FPS_TASK_NEXT,  FPS_UNIT_NEXT,    FPS_TABLE_PULL,
                                        FPS_TABLE_PUSH, FPS_TABLE_COMMIT, FPS_TABLE_OPEN,
                                        FPS_RUN_MAP};

START_TEST(a_resent_call_counts_once)
{
    g_autoptr(app_runner) job = toy_job("toy", "");
    g_autoptr(sim) cluster = cluster_of(job, 2, (struct sim_options){0});
    sim_drop_next(cluster, calls[_i / 2], _i % 2);
    sim_run_to_end(cluster);
    ck_assert_uint_eq(sim_history(cluster)->dropped, 1);
    ck_assert_int_eq(visits(cluster), (intmax_t)64 * 12);
    ck_assert_str_eq(sim_model_digest(cluster), undisturbed_digest(job));
}
END_TEST

START_TEST(tables_and_states_larger_than_a_message_travel_in_chunks)
{
    g_autoptr(app_runner) job = toy_job("toy", "\"units\": 4, \"iterations\": 5, \"params\": "
                                               "{\"width\": 700001, \"state_bytes\": 5000003}");
    g_autoptr(sim) cluster =
        sim_new(job, (struct sim_options){.seed = 1, .repeat = 0.2, .checkpoint_rounds = 1});
    sim_add_server(cluster);
    sim_add_worker(cluster, 1, 2);
    sim_add_worker(cluster, 0.01, 1);
    sim_run_rounds(cluster, 4);
    sim_kill_server(cluster, 1);
    sim_run_to_end(cluster);
    ck_assert_uint_eq(sim_history(cluster)->restores, 1);
    ck_assert_uint_gt(sim_history(cluster)->states_pulled, 2);
    ck_assert_str_eq(sim_model_digest(cluster), undisturbed_digest(job));
}
END_TEST

START_TEST(a_term_that_would_overflow_fails_the_job_on_any_cluster)
{
    g_autoptr(app_runner) job = toy_job("toy", "\"params\": {\"scale\": 1e9}");
    g_autoptr(sim) cluster = cluster_of(job, (size_t)_i, (struct sim_options){0});
    sim_run_to_end(cluster);
    ck_assert_int_eq(fps_run_progress(sim_run(cluster))->phase, FPS_RUN_FAILED);
    assert_contains(fps_run_progress(sim_run(cluster))->error,
                    "cannot be summed in table \"weights\"");
}
END_TEST

START_TEST(a_job_without_workers_says_so_and_goes_on_when_one_comes)
{
    g_autoptr(app_runner) job = toy_job("stateless-toy", "");
    g_autoptr(sim) cluster = cluster_of(job, 1, (struct sim_options){0});
    sim_run_rounds(cluster, 3);
    sim_evict(cluster, 0);
    g_autofree char *reason = fps_run_wait_reason(sim_run(cluster));
    ck_assert_str_eq(reason, "a worker: none is connected");
    sim_add_worker(cluster, 1, 1);
    sim_run_to_end(cluster);
    ck_assert_str_eq(sim_model_digest(cluster), undisturbed_digest(job));
}
END_TEST

static double slowest_round_seconds(const sim *cluster)
{
    double seconds = 0;
    for (size_t r = 2; r < sim_history(cluster)->rounds.count; r++)
        seconds = fmax(seconds, sim_history(cluster)->rounds.at[r].seconds);
    return seconds;
}

START_TEST(backups_win_against_stalls_and_leave_the_model_as_it_is)
{
    g_autoptr(app_runner) job = job_of(apps[_i % 3]);
    const char *expected = undisturbed_digest(job);
    job->job->sync.backups = 2;
    bool lossy = _i >= 3;
    struct sim_options options = {(uint64_t)_i, 0.02 * lossy,  0.02 * lossy,
                                  0.02 * lossy, .stall = 0.04, .stall_seconds = 0.4};
    g_autoptr(sim) cluster = cluster_of(job, 8, options);
    sim_run_to_end(cluster);
    ck_assert_str_eq(sim_model_digest(cluster), expected);
    ck_assert_uint_gt(fps_run_progress(sim_run(cluster))->stragglers.backups_won, 0);
    ck_assert(lossy || slowest_round_seconds(cluster) < 0.25);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated faults");
    TCase *tcase = test_case(suite, "faults");
    tcase_add_loop_test(tcase, sums_and_state_match_a_plain_loop, 1, G_N_ELEMENTS(apps));
    tcase_add_loop_test(tcase, dropped_repeated_and_delayed_messages_change_nothing, 0,
                        G_N_ELEMENTS(apps));
    tcase_add_loop_test(tcase, dead_and_evicted_workers_change_nothing, 0, G_N_ELEMENTS(apps));
    tcase_add_loop_test(tcase, a_resent_call_counts_once, 0, 2 * G_N_ELEMENTS(calls));
    tcase_add_test(tcase, tables_and_states_larger_than_a_message_travel_in_chunks);
    tcase_add_loop_test(tcase, a_term_that_would_overflow_fails_the_job_on_any_cluster, 1, 4);
    tcase_add_test(tcase, a_job_without_workers_says_so_and_goes_on_when_one_comes);
    tcase_add_loop_test(tcase, backups_win_against_stalls_and_leave_the_model_as_it_is, 0, 45);
    return suite;
}
