/* Tests the pipeline planner: type checks, merging of steps, the cache policy and the choice of
 * solver. */
#include "apps/learn/pipeline/cache_policy.h"
#include "tests/support/data/gaussian_blobs.h"

#define TEXT "'input': {'path': 'x', 'format': 'labelled-text'}"
#define TABLE "'input': {'path': 'x.csv'}"

static const char *const refusals[][3] = {
    {"linear", TEXT ", 'pipeline': [{'op': 'tokenize'}, {'op': 'pca'}]",
     "pipeline[1]: pca takes vectors, but pipeline[0] (tokenize) gives tokens"},
    {"linear", TABLE ", 'pipeline': [{'op': 'lowercase'}]",
     "pipeline[0]: lowercase takes text, but the input is a table"},
    {"bayes", TEXT, "bayes takes vectors, but the input is text"},
    {"mlp",
     TABLE ", 'pipeline': [{'op': 'concat', 'branches': [[], [{'op': 'relu'}, {'op': 'pool'}]]}]",
     "pipeline[0].branches[1][1]: pool takes images, but pipeline[0].branches[1][0] (relu) gives "
     "vectors"},
    {"linear", TABLE ", 'pipeline': [{'op': 'standardise'}]", "standardize"},
    {"linear", TABLE ", 'pipeline': [{'op': 'pca', 'n': 2}]", "pipeline[0].n"},
    {"linear", TABLE ", 'pipeline': ['relu']", "expected a step"},
    {"pagerank", TABLE ", 'pipeline': [{'op': 'relu'}]", "pipeline: does not apply"},
    {"linear", TABLE ", 'cache_bytes': 1", "there is no pipeline"},
    {"linear", TABLE ", 'pipeline': [{'op': 'relu'}], 'optimize': 'none', 'cache_bytes': 1",
     "cache_bytes: does not apply"},
    {"linear", TABLE ", 'params': {'solver': 'exact'}", "it needs the loss squared"},
    {"linear", TABLE ", 'params': {'l2': [1, 2]}", "it needs `test`"},
};

START_TEST(a_job_is_refused_before_its_input_is_opened)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(fps_job_parse(gaussian_blobs_job(refusals[_i][0], refusals[_i][1]), &error));
    assert_error(error, FPS_INVALID, refusals[_i][2]);
}
END_TEST

START_TEST(the_examples_on_images_are_valid_jobs)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) job =
        fps_job_load(test_source_path(test_format("conf/examples/fashion/%s.json",
                                                  _i == 0 ? "cosine" : "convolve")),
                     NULL, &error);
    assert_ok(job != NULL && job->pipeline != NULL, error);
}
END_TEST

static fps_pipeline *parse(const char *steps, bool merges)
{
    g_autoptr(json_t) json =
        json_loads(g_strdelimit((char *)test_format("%s", steps), "'", '"'), 0, NULL);
    return fps_pipeline_parse(json, FPS_RECORD_VECTORS, merges, NULL);
}

START_TEST(steps_merge_if_they_and_their_inputs_are_equal)
{
    const char *steps = "[{'op': 'concat', 'branches': [[{'op': 'cosine'}, {'op': 'relu'}], "
                        "[{'features': 1024, 'op': 'cosine'}, {'op': 'normalize'}], "
                        "[{'op': 'cosine', 'seed': 1}, {'op': 'relu'}]]}]";
    g_autoptr(fps_pipeline) merged = parse(steps, true);
    g_autoptr(fps_pipeline) written = parse(steps, false);
    ck_assert_uint_eq(written->count, 8);
    ck_assert_uint_eq(merged->count, 7);
    ck_assert_uint_eq(merged->nodes[1].steps->len, 2);
}
END_TEST

/* The first step is expensive with a small output, and the second cheap with a large one. */
START_TEST(the_cache_keeps_what_saves_most_within_its_budget)
{
    g_autoptr(fps_pipeline) pipeline = parse("[{'op': 'pca'}, {'op': 'cosine'}]", true);
    struct fps_workload load = {pipeline, {0, 10, 1}, {0, 100, 1000}, .learner_passes = 20};
    struct fps_cache_policy none = fps_cache_policy_choose(&load, 0),
                            tight = fps_cache_policy_choose(&load, 210),
                            ample = fps_cache_policy_choose(&load, 1e6);
    ck_assert(none.runs[1] == 20 && none.runs[2] == 20);
    ck_assert(tight.runs[1] == 1 && tight.shares[1] == 1);
    ck_assert_double_eq_tol(tight.shares[2], 0.1, 1e-9);
    ck_assert(ample.shares[1] == 0 && ample.shares[2] == 1 && ample.seconds == 11);
}
END_TEST

static void add_worker(void *self, struct fps_cluster_capacity *cluster)
{
    const double *worker = self;
    fps_cluster_capacity_add(cluster, 1, (uint64_t)worker[0],
                             (struct fps_calibration){1e13, 1e9, worker[1], 1e-4});
}

/* The features are so correlated, and the arithmetic so fast, that the exact solver wins unless
 * memory or bandwidth rules it out. */
START_TEST(the_solver_depends_on_the_workers)
{
    double workers[][2] = {{1e10, 1e10}, {2e7, 1e10}, {1e10, 1e3}};
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(
        gaussian_blobs_job(
            "linear",
            test_format("'input': {'path': '%s'}, 'units': 8, 'pipeline': [{'op': 'cosine', "
                        "'features': 1000, 'gamma': 0.01}], "
                        "'params': {'loss': 'squared', 'tolerance': %g}",
                        gaussian_blobs_write("clouds.csv", 4000, "123"), _i == 2 ? 0.5 : 1e-7)),
        NULL);
    run->builder->cluster_info = (struct fps_cluster_info){workers[_i], .add_workers = add_worker};
    assert_ok(app_runner_prepare(run, &error), error);
    const char *explain = run->builder->plan.explain;
    ck_assert_msg((strstr(explain, "\"choice\":\"exact\",\"rejected\"") != NULL) == (_i == 0), "%s",
                  explain);
    ck_assert((strstr(explain, "does not fit in a worker's memory") != NULL) == (_i == 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("planner");
    TCase *tcase = test_case(suite, "planner");
    tcase_add_loop_test(tcase, a_job_is_refused_before_its_input_is_opened, 0,
                        G_N_ELEMENTS(refusals));
    tcase_add_loop_test(tcase, the_examples_on_images_are_valid_jobs, 0, 2);
    tcase_add_test(tcase, steps_merge_if_they_and_their_inputs_are_equal);
    tcase_add_test(tcase, the_cache_keeps_what_saves_most_within_its_budget);
    tcase_add_loop_test(tcase, the_solver_depends_on_the_workers, 0, 3);
    return suite;
}
