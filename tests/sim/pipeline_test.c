/* Tests that faults, caching and merged steps do not change a pipeline's model, on virtual time. */
#include "tests/sim/sim.h"
#include "tests/support/data/gaussian_blobs.h"

#define STEPS                                                                                      \
    "'units': 12, 'pipeline': [{'op': 'standardize'}, {'op': 'concat', 'branches': ["              \
    "[{'op': 'cosine', 'features': 40}, {'op': 'pca', 'components': 9, 'method': 'randomized', "   \
    "'passes': 3}], "                                                                              \
    "[{'op': 'cosine', 'features': 40}, {'op': 'relu'}]]}, {'op': 'relu'}]"

static const char *const jobs[][2] = {
    {"linear", "'iterations': 6"},
    {"linear", "'params': {'loss': 'squared', 'classify': true, 'solver': 'exact', 'l2': [1, 10]}"},
    {"linear", "'iterations': 5, 'params': {'loss': 'squared', 'solver': 'block', 'block': 16}"},
    {"mlp", "'iterations': 2, 'params': {'hidden': 8}, 'sync': {'backups': 1}"},
    {"bayes", "'seed': 2"},
    {"kmeans", "'iterations': 4"},
};

static app_runner *prepare(size_t job, const char *more)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(
        gaussian_blobs_job(
            jobs[job][0],
            test_format("'input': {'path': '%s'}, " STEPS ", %s%s%s",
                        gaussian_blobs_write("clouds.csv", 900, "123"), jobs[job][1],
                        strcmp(jobs[job][0], "kmeans") != 0 ? ", 'test': {'holdout_every': 5}" : "",
                        more)),
        &error);
    assert_ok(run != NULL && app_runner_prepare(run, &error), error);
    return run;
}

static sim *cluster_of(app_runner *job, size_t workers, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t w = 0; w < workers; w++)
        sim_add_worker(cluster, w == 0 ? 0.3 : 1, 1);
    return cluster;
}

/* The crash comes while steps are fitted, or later. */
START_TEST(faults_crashes_and_cache_size_leave_the_model_unchanged)
{
    size_t index = (size_t)_i % G_N_ELEMENTS(jobs);
    g_autoptr(app_runner) plain = prepare(index, ", 'cache_bytes': 0");
    g_autoptr(sim) undisturbed = cluster_of(plain, 1, (struct sim_options){0});
    sim_run_to_end(undisturbed);
    g_autoptr(app_runner) job = prepare(index, _i % 4 < 2 ? ", 'cache_bytes': 30000" : "");
    g_autoptr(sim) cluster = cluster_of(
        job, 4,
        (struct sim_options){(uint64_t)_i, 0.02, 0.02, 0.02, .noise = 0.3, .checkpoint_rounds = 2});
    sim_run_through_crashes(cluster, 1 + (uint64_t)_i / 2, (size_t)_i % 2);
    ck_assert_uint_gt(sim_history(cluster)->restores, 0);
    ck_assert_str_eq(sim_model_digest(cluster), sim_model_digest(undisturbed));
}
END_TEST

START_TEST(merging_changes_no_weight)
{
    g_autoptr(app_runner) merged = prepare(0, "");
    g_autoptr(app_runner) written = prepare(0, ", 'optimize': 'none'");
    ck_assert_uint_lt(merged->builder->plan.tables.count, written->builder->plan.tables.count);
    g_autoptr(sim) one = cluster_of(merged, 2, (struct sim_options){0});
    g_autoptr(sim) other = cluster_of(written, 2, (struct sim_options){0});
    sim_run_to_end(one);
    sim_run_to_end(other);
    g_autoptr(GBytes) ours = sim_table(one, 0);
    g_autoptr(GBytes) theirs = sim_table(other, 0);
    ck_assert(g_bytes_equal(ours, theirs));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pipeline");
    TCase *tcase = test_case(suite, "pipeline");
    tcase_add_loop_test(tcase, faults_crashes_and_cache_size_leave_the_model_unchanged, 0,
                        2 * G_N_ELEMENTS(jobs));
    tcase_add_test(tcase, merging_changes_no_weight);
    return suite;
}
