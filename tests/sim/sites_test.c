/* Tests federated jobs on virtual time: weighting, site selection, and sites that come and go. */
#include "tests/sim/sim.h"
#include "tests/support/data/gaussian_blobs.h"

enum {
    MAX_SITES = 12,
    OBJECTIVE = 0,
    ACCURACY,
};

/* `site_classes` has the classes of each site, separated by spaces. Site s has (s % 3 + 1) × 100
 * records. */
static app_runner *federation(const char *site_classes, const char *members)
{
    g_auto(GStrv) classes = g_strsplit(site_classes, " ", MAX_SITES);
    const char *paths[MAX_SITES + 1] = {0};
    for (unsigned s = 0; classes[s] != NULL; s++)
        paths[s] =
            gaussian_blobs_write(test_format("site%u.csv", s), (s % 3 + 1) * 100, classes[s]);
    g_autoptr(GError) error = NULL;
    app_runner *job = app_runner_new(
        gaussian_blobs_job(
            "linear",
            test_format("'input': {'dataset': 'd', 'format': 'csv'}, 'test': {'path': '%s'}, %s",
                        gaussian_blobs_write("test.csv", 1000, "abcd"), members)),
        &error);
    assert_ok(job != NULL && app_runner_prepare_federated(job, paths, &error), error);
    return job;
}

/* The last `slow` sites have a tenth of the others' speed. */
static sim *cluster_of(app_runner *job, size_t slow, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t s = 0; s < job->sites.count; s++)
        sim_add_site(cluster, s + slow < job->sites.count ? 1 : 0.1, &job->sites.at[s]);
    return cluster;
}

static sim *run_to_end(app_runner *job, size_t slow, struct sim_options options)
{
    sim *cluster = cluster_of(job, slow, options);
    sim_run_to_end(cluster);
    return cluster;
}

static const char *const pooled_params[] = {
    "'iterations': 200, 'params': {'solver': 'lbfgs'}",
    "'iterations': 3, 'params': {'optimizer': 'sgd', 'local_steps': 1, 'batch': 1000, "
    "'learning_rate': 0.5}",
};

/* Each site takes one full-batch step. The result equals a step on the pooled records only if the
 * sites are weighted by size. */
START_TEST(sites_train_as_if_their_records_were_in_one_place)
{
    g_autoptr(app_runner) job = federation("ab bcd acd", pooled_params[_i]);
    g_autoptr(sim) cluster = run_to_end(job, 0, (struct sim_options){0});
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) pooled = app_runner_new(
        gaussian_blobs_job("linear",
                           test_format("'input': {'path': '%s', 'format': 'csv'}, 'units': 1, %s",
                                       test_path("site*.csv"), pooled_params[_i])),
        &error);
    assert_ok(pooled != NULL && app_runner_run(pooled, test_path("out"), &error), error);
    ck_assert_double_eq_tol(sim_metric(cluster, OBJECTIVE) / pooled->driver.metrics[OBJECTIVE], 1,
                            1e-5);
    ck_assert(!fps_run_progress(sim_run(cluster))->timing_matters);
}
END_TEST

START_TEST(a_site_that_is_not_named_takes_part_too)
{
    g_autoptr(app_runner) job = federation("ab cd", "'iterations': 2");
    job->job->input.sites = g_strsplit("w0", " ", 1);
    g_autoptr(sim) cluster = run_to_end(job, 0, (struct sim_options){0});
    ck_assert_uint_gt(fps_run_worker(sim_run(cluster), 1).counted, 0);
}
END_TEST

static const char *const modes[] = {
    "'sync': {'mode': 'barrier'}",
    "'sync': {'mode': 'deadline'}, 'select': {'count': 2}",
    "'sync': {'mode': 'stale'}",
    "'sync': {'mode': 'async', 'buffer': 2}, 'select': {'policy': 'utility', 'count': 3}",
    "'params': {'solver': 'lbfgs'}",
};

START_TEST(sites_may_come_and_go_even_all_at_once)
{
    g_autoptr(app_runner) job =
        federation("abcd abcd abcd",
                   test_format("'iterations': 40, %s", modes[(size_t)_i % G_N_ELEMENTS(modes)]));
    struct sim_options options = {(uint64_t)_i, 0.02, 0.02, 0.02, .checkpoint_rounds = 6};
    g_autoptr(sim) cluster = cluster_of(job, 1, options);
    struct fps_random random = {(uint64_t)_i};
    sim_run_rounds(cluster, 2);
    for (size_t s = 0; s < 3; s++) {
        sim_run_events(cluster, fps_random_below(&random, 40));
        sim_kill(cluster, s);
    }
    for (size_t s = 0; s < 3; s++) {
        sim_add_site(cluster, 1, &job->sites.at[s]);
        sim_run_events(cluster, fps_random_below(&random, 40));
    }
    if (_i % 2)
        sim_kill_server(cluster, 0);
    sim_run_to_end(cluster);
    ck_assert_msg(sim_metric(cluster, ACCURACY) > 0.9, "seed %d", _i);
    ck_assert_uint_gt(
        fps_run_worker(sim_run(cluster), fps_run_worker_count(sim_run(cluster)) - 1).counted, 0);
}
END_TEST

static double objective_under(const char *sync)
{
    g_autoptr(app_runner) job = federation(
        "ab ab ab ab ab cd",
        test_format("'iterations': 60, 'params': {'local_steps': 2, 'batch': 100}, 'sync': %s",
                    sync));
    g_autoptr(sim) cluster = run_to_end(job, 1, (struct sim_options){0});
    return sim_metric(cluster, OBJECTIVE);
}

START_TEST(weights_make_up_for_a_slow_site_with_classes_of_its_own)
{
    double with_barrier = objective_under("{'mode': 'barrier'}");
    double dropping = objective_under("{'mode': 'deadline', 'correct_bias': false}");
    double corrected = objective_under("{'mode': 'deadline'}");
    ck_assert_double_gt(dropping, 1.1 * with_barrier);
    ck_assert_double_lt(corrected - with_barrier, (dropping - with_barrier) / 2);
}
END_TEST

START_TEST(a_deadline_waits_for_its_quorum)
{
    g_autoptr(app_runner) job = federation(
        "ab ab cd cd", "'sync': {'mode': 'deadline', 'deadline_seconds': 0.001, 'quorum': 3}");
    g_autoptr(sim) cluster = cluster_of(job, 2, (struct sim_options){0});
    sim_set_speed(cluster, 3, 0.01);
    sim_run_rounds(cluster, 8);
    FPS_EACH (round, sim_history(cluster)->rounds)
        ck_assert_uint_eq(round->attempts.count, 3);
    ck_assert_uint_gt(sim_history(cluster)->aborted, 0);
}
END_TEST

#define NON_IID_SITES "a b c d ab bc cd ad ac bd abc bcd"

static size_t longest_wait(const sim *cluster)
{
    size_t last[MAX_SITES] = {0}, longest = 0;
    for (size_t r = 0; r < sim_history(cluster)->rounds.count; r++) {
        FPS_EACH (attempt, sim_history(cluster)->rounds.at[r].attempts) {
            size_t site = g_ascii_strtoull(attempt->worker + 1, NULL, 10);
            longest = MAX(longest, r - last[site]);
            last[site] = r;
        }
    }
    return longest;
}

START_TEST(utility_prefers_quick_sites_and_starves_none)
{
    g_autoptr(app_runner) random_job =
        federation(NON_IID_SITES, "'iterations': 40, 'select': {'policy': 'random', 'count': 3}");
    g_autoptr(app_runner) job =
        federation(NON_IID_SITES, "'iterations': 40, 'select': {'policy': 'utility', 'count': 3}");
    g_autoptr(sim) random = run_to_end(random_job, 4, (struct sim_options){0});
    g_autoptr(sim) cluster = run_to_end(job, 4, (struct sim_options){0});
    ck_assert_double_lt(2 * sim_train_seconds(cluster), sim_train_seconds(random));
    ck_assert_double_gt(sim_metric(cluster, ACCURACY), sim_metric(random, ACCURACY) - 0.01);
    ck_assert_uint_le(longest_wait(cluster), 6 * 4 + 2); /* six turns, each of four rounds */
}
END_TEST

static struct fps_replay_log replay_log_of(const sim *cluster)
{
    struct fps_replay_log replay_log = {0};
    FPS_EACH (round, sim_history(cluster)->rounds)
        FPS_EACH (attempt, round->attempts)
            *fps_list_add(replay_log.entries) = (struct fps_replay_entry){
                round->round, (char *)attempt->worker, attempt->work_fraction};
    return replay_log;
}

START_TEST(slow_sites_take_fewer_steps_and_a_replay_repeats_that_at_other_speeds)
{
    g_autoptr(app_runner) job = federation(
        NON_IID_SITES,
        "'params': {'proximal': 0.1, 'batch': 8}, 'select': {'policy': 'utility', 'count': 6}");
    g_autoptr(sim) first = run_to_end(job, 4, (struct sim_options){0});
    struct fps_replay_log replay_log = replay_log_of(first);
    size_t reduced = 0;
    FPS_EACH (entry, replay_log.entries) {
        ck_assert(entry->work_fraction == 0 || g_ascii_strtoull(entry->site + 1, NULL, 10) >= 8);
        reduced += entry->work_fraction > 0 && entry->work_fraction < 0.2;
    }
    ck_assert_uint_gt(reduced, 0);
    g_autoptr(sim) free_run = run_to_end(job, 0, (struct sim_options){0});
    g_autoptr(sim) replay = run_to_end(job, 0, (struct sim_options){.replay_log = &replay_log});
    ck_assert_str_ne(sim_model_digest(free_run), sim_model_digest(first));
    ck_assert_str_eq(sim_model_digest(replay), sim_model_digest(first));
    fps_list_clear(replay_log.entries);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated sites");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, sites_train_as_if_their_records_were_in_one_place, 0, 2);
    tcase_add_loop_test(all, sites_may_come_and_go_even_all_at_once, 0, 40);
    tcase_add_test(all, weights_make_up_for_a_slow_site_with_classes_of_its_own);
    tcase_add_test(all, a_site_that_is_not_named_takes_part_too);
    tcase_add_test(all, a_deadline_waits_for_its_quorum);
    tcase_add_test(all, utility_prefers_quick_sites_and_starves_none);
    tcase_add_test(all, slow_sites_take_fewer_steps_and_a_replay_repeats_that_at_other_speeds);
    return suite;
}
