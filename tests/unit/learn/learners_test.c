/* Tests the least-squares solvers, regularization sweeps, k-means and naive Bayes. */
#include "tests/support/data/gaussian_blobs.h"

#include <math.h>

static app_runner *train(const char *app, const char *path, const char *members)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(
        gaussian_blobs_job(app, test_format("'input': {'path': '%s'}, %s", path, members)), &error);
    assert_ok(run != NULL && app_runner_run(run, test_path("out"), &error), error);
    return run;
}

static double metric_of(const char *app, const char *path, const char *members, size_t metric)
{
    g_autoptr(app_runner) run = train(app, path, members);
    ck_assert_str_eq(run->driver.stop_reason, "converged");
    return run->driver.metrics[metric];
}

static const char *write_sparse(void)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_random random = {1};
    for (int r = 0; r < 500; r++) {
        uint64_t a = fps_random_below(&random, 50), b = fps_random_below(&random, 70);
        g_string_append_printf(text, "%.3f %d:1 %d:%.3f\n",
                               100 + (double)a + fps_random_normal(&random), (int)a, 50 + (int)b,
                               fps_random_real(&random));
    }
    return test_write("sparse.svm", text->str);
}

static const struct problem {
    bool is_sparse;
    const char *members, *params;
    unsigned block;
} problems[] = {
    {false, "'units': 1", "'l2': 1", 3},
    {false, "'units': 5", "'classify': true, 'intercept': false", 3},
    {false, "'pipeline': [{'op': 'concat', 'branches': [[], []]}]", "'l2': 0", 8}, /* singular */
    {false, "'units': 2, 'pipeline': [{'op': 'cosine', 'features': 1100}]", "'classify': true",
     600},
    {true, "'units': 7", "'l2': 0.5", 50},
};

START_TEST(every_solver_reaches_one_objective)
{
    const struct problem *p = &problems[_i];
    const char *path = p->is_sparse
                           ? write_sparse()
                           : gaussian_blobs_write("clouds.csv", _i == 0 ? 2500 : 300, "123");
    const char *solvers[] = {"'lbfgs'", "'exact'", test_format("'block', 'block': %u", p->block),
                             "'auto'"};
    double objectives[G_N_ELEMENTS(solvers)];
    for (size_t s = 0; s < G_N_ELEMENTS(solvers); s++) {
        objectives[s] = metric_of("linear", path,
                                  test_format("%s, 'params': {'loss': 'squared', %s, 'solver': %s}",
                                              p->members, p->params, solvers[s]),
                                  0);
        ck_assert_double_eq_tol(objectives[s] / objectives[0], 1, 3e-6);
    }
}
END_TEST

START_TEST(a_constant_column_gets_no_weight)
{
    const char *path = test_write("flat.csv", "c,x,label\n5.1,0.1,1.3\n5.1,0.7,2.9\n5.1,1.9,4.7\n");
    g_autoptr(app_runner) run =
        train("linear", path, "'params': {'loss': 'squared', 'l2': 0, 'solver': 'exact'}");
    g_autoptr(GBytes) table = app_runner_table(run, 0);
    ck_assert_double_eq_tol(*(const double *)g_bytes_get_data(table, NULL), 0, 1e-6);
}
END_TEST

START_TEST(badly_scaled_features_of_a_pipeline_are_refused)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(
        gaussian_blobs_job(
            "linear",
            test_format(
                "'input': {'path': '%s'}, %s",
                test_write("large.csv", "a,b,label\n1e7,1,1\n2e7,0,2\n"),
                _i == 0 ? "'pipeline': [{'op': 'relu'}], 'params': {'loss': 'squared', 'solver': "
                          "'exact'}"
                        : "'pipeline': [{'op': 'pca', 'components': 1, 'method': 'randomized'}]")),
        NULL);
    ck_assert(!app_runner_prepare(run, &error));
    assert_error(error, FPS_INVALID, "unless they are standardized");
}
END_TEST

START_TEST(a_sweep_ends_on_its_best_value)
{
    const char *path = write_sparse(),
               *job = test_format(
                   "'test': {'holdout_every': 4}, 'params': {'loss': 'squared', 'solver': '%s'",
                   _i == 0 ? "exact" : "lbfgs");
    double rmse = metric_of("linear", path, test_format("%s, 'l2': 0.01}", job), 3);
    ck_assert_double_eq_tol(
        metric_of("linear", path, test_format("%s, 'l2': [0.01, 1e4, 10]}", job), 3), rmse, 1e-2);
    const char *table = test_read(test_path("out/sweep.tsv"));
    assert_contains(table, "l2\tbest\tobjective\ttest_rmse\n10000\tno\t");
    assert_contains(table, "\n0.01\tyes\t");
}
END_TEST

/* The held-out record goes against the trend, so the first value is best. */
START_TEST(a_sweep_returns_to_the_weights_of_an_earlier_value)
{
    const char *path = test_write("line.csv", "x,label\n-1,-3\n1,3\n1,-1\n");
    metric_of("linear", path,
              "'test': {'holdout_every': 3}, 'params': {'loss': 'squared', 'l2': [10, 1, 0]}", 3);
    const char *line = strstr(test_read(test_path("out/weights.tsv")), "\nx\t");
    ck_assert_double_eq_tol(g_ascii_strtod(line + 3, NULL), 6.0 / (2 + 10), 1e-5);
}
END_TEST

START_TEST(kmeans_finds_the_means_of_clusters)
{
    const char *path = test_write("points.csv", "p,q\n0,0\n100,1\n0,2\n104,1\n50,50\n102,1\n");
    ck_assert_double_eq_tol(metric_of("kmeans", path, "'params': {'clusters': 3}", 0), 2 + 8, 1e-6);
    const char *centres = test_read(test_path("out/centers.tsv"));
    assert_contains(centres, "cluster\tp\tq\n");
    assert_contains(centres, "\t0.00000000e+00\t1.00000000e+00\n");
    assert_contains(centres, "\t1.02000000e+02\t1.00000000e+00\n");
    assert_contains(centres, "\t5.00000000e+01\t5.00000000e+01\n");
}
END_TEST

START_TEST(bayes_gives_the_logarithms_of_smoothed_shares)
{
    const char *path = test_write("counts.svm", "a 1:3 2:1\na 1:1\nb 2:2\n");
    g_autoptr(app_runner) run = train("bayes", path, "'params': {'smoothing': 0.5}");
    g_autoptr(GBytes) table = app_runner_table(run, 0);
    const double *weights = g_bytes_get_data(table, NULL),
                 shares[] = {4.5 / 6, 0.5 / 3, 1.5 / 6, 2.5 / 3, 2.0 / 3, 1.0 / 3};
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        ck_assert_double_eq_tol(exp(weights[i]), shares[i], 1e-9);
}
END_TEST

START_TEST(bayes_refuses_negative_counts)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run =
        gaussian_blobs_prepare("bayes", gaussian_blobs_write("clouds.csv", 50, "ab"), "");
    ck_assert(!app_runner_round(run, &error));
    assert_error(error, FPS_FAILED, "one is negative");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("learners");
    TCase *tcase = test_case(suite, "learners");
    tcase_add_loop_test(tcase, every_solver_reaches_one_objective, 0, G_N_ELEMENTS(problems));
    tcase_add_test(tcase, a_constant_column_gets_no_weight);
    tcase_add_loop_test(tcase, badly_scaled_features_of_a_pipeline_are_refused, 0, 2);
    tcase_add_loop_test(tcase, a_sweep_ends_on_its_best_value, 0, 2);
    tcase_add_test(tcase, a_sweep_returns_to_the_weights_of_an_earlier_value);
    tcase_add_test(tcase, kmeans_finds_the_means_of_clusters);
    tcase_add_test(tcase, bayes_gives_the_logarithms_of_smoothed_shares);
    tcase_add_test(tcase, bayes_refuses_negative_counts);
    return suite;
}
