/* linear and mlp as users run them: reference results, divergence, and keys that cannot apply. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <math.h>

static json_t *run_locally(const char *job, unsigned workers)
{
    return system_json(
        command_run(0, "flexpsctl run %s --local --workers %u --json", job, workers)->out);
}

/* From LIBLINEAR and scikit-learn. */
static const struct reference {
    const char *input, *test, *params;
    double objective;
    const char *metric;
    double value, tolerance;
} references[] = {
    {"a9a'", "tables/a9a.t", "'intercept': false", 10529.5626, "test_log_loss", 0.324059, 2e-5},
    {"a9a'", "tables/a9a.t", "'loss': 'logistic'", 10528.5724, "test_accuracy", 0.8499, 3e-4},
    {"digits.csv.gz', 'scale': 0.0625", NULL, "'loss': 'softmax'", 333.2761, "test_accuracy",
     170 / 179.0, 1e-9},
    {"winequality-red.csv'", NULL, "'loss': 'squared'", NAN, "test_rmse", 0.735455, 1e-5},
};

START_TEST(the_references_are_met_with_one_digest_on_1_and_3_workers)
{
    const struct reference *reference = &references[_i];
    const char *test = reference->test != NULL
                           ? test_format("'path': '%s'", test_data_path(reference->test))
                           : "'holdout_every': 10";
    const char *job = test_write(
        "job.json",
        gaussian_blobs_job(
            "linear",
            test_format(
                "'input': {'path': '%s/%s}, 'test': {%s}, 'params': {'solver': 'lbfgs', %s}",
                test_data_path("tables"), reference->input, test, reference->params)));
    json_t *one = run_locally(job, 1), *three = run_locally(job, 3),
           *metrics = fps_json_at(one, "metrics");
    assert_member(one, "stop_reason", "converged");
    ck_assert_str_eq(summary_digest(one), summary_digest(three));
    ck_assert(json_is_true(fps_json_at(three, "bit_identical")));
    if (!isnan(reference->objective))
        ck_assert_double_eq_tol(fps_json_number_at(metrics, "objective") / reference->objective, 1,
                                1e-5);
    ck_assert_double_eq_tol(fps_json_number_at(metrics, reference->metric), reference->value,
                            reference->tolerance);
}
END_TEST

static const char *job_on_blobs(const char *app, const char *members)
{
    return test_write(
        "job.json",
        gaussian_blobs_job(app,
                           test_format("'input': {'path': '%s'}, 'test': {'holdout_every': 5}, %s",
                                       gaussian_blobs_write("clouds.csv", 2000, "123"), members)));
}

START_TEST(an_mlp_learns_and_is_the_same_on_any_workers)
{
    const char *job = job_on_blobs("mlp", "'params': {'hidden': [16, 8]}");
    json_t *one = run_locally(job, 1);
    ck_assert_double_gt(fps_json_number_at(one, "metrics.test_accuracy"), 0.9);
    ck_assert_str_eq(summary_digest(run_locally(job, 3)), summary_digest(one));
}
END_TEST

START_TEST(the_defaults_of_sgd_suit_labels_of_any_size)
{
    static const double offsets[] = {0, 100, 3e5}, sizes[] = {1, 1, 1e5};
    g_autoptr(GString) text = g_string_new("a,b,price\n");
    struct fps_random random = {1};
    for (int r = 0; r < 3000; r++) {
        double a = fps_random_normal(&random), b = fps_random_normal(&random);
        g_string_append_printf(text, "%g,%g,%.9g\n", a, b,
                               offsets[_i / 2] +
                                   sizes[_i / 2] * (a - b / 2 + fps_random_normal(&random) / 4));
    }
    const char *job = test_write(
        "job.json",
        gaussian_blobs_job(_i % 2 ? "mlp" : "linear",
                           test_format("'input': {'path': '%s'}, 'test': {'holdout_every': 5}, "
                                       "'params': {'loss': 'squared', 'batch': 32}",
                                       test_write("prices.csv", text->str))));
    ck_assert_double_lt(
        fps_json_number_at(run_locally(job, 1), "metrics.test_rmse") / sizes[_i / 2], 0.3);
}
END_TEST

START_TEST(ftrl_reaches_the_optimum_that_lbfgs_finds)
{
    static const char *const penalties[] = {"'l2': 100", "'l2': 1, 'l1': 50"};
    double objectives[2];
    for (int ftrl = 0; ftrl <= 1; ftrl++) {
        const char *members = test_format("'iterations': 200, 'params': {%s, %s}", penalties[_i],
                                          ftrl ? "'optimizer': 'ftrl'" : "'solver': 'lbfgs'");
        objectives[ftrl] = fps_json_number_at(run_locally(job_on_blobs("linear", members), 1),
                                              "metrics.objective");
    }
    ck_assert_double_eq_tol(objectives[1] / objectives[0], 1, 1e-3);
}
END_TEST

static const char *const diverging_params[] = {
    "'optimizer': 'sgd', 'learning_rate': 1e20", /* a unit's own steps reach NaN */
    "'optimizer': 'sgd', 'learning_rate': 1e30, 'local_rate': 0.01",
    "'optimizer': 'sgd', 'learning_rate': 1.2, 'local_steps': 1",
};

START_TEST(a_job_that_diverges_says_so_and_leaves_no_output)
{
    struct cluster cluster = cluster_start(2, NULL);
    const char *job = job_on_blobs(
        "linear", test_format("'checkpoint_seconds': 0.001, 'params': {'loss': 'squared', %s}",
                              diverging_params[_i]));
    const char *message = ctl_run(&cluster, 1, "run %s", job)->err;
    assert_contains(message, "the job has diverged");
    assert_contains(message, "lower its learning rate");
    ck_assert_uint_eq(folder_count("job-out"), 0);
    if (_i < 2)
        ck_assert_ptr_null(cluster_event(&cluster, "job", "checkpoint"));
}
END_TEST

START_TEST(a_coded_job_ends_while_a_worker_is_frozen)
{
    struct cluster cluster = cluster_start(3, "\"lease_seconds\": 3600");
    const char *job = job_on_blobs("linear", "'min_workers': 3, 'iterations': 300, 'sync': "
                                             "{'mode': 'coded'}, 'params': {'solver': 'sgd'}");
    const char *id = cluster_submit(&cluster, job);
    cluster_await_rounds(&cluster, id, 1);
    command_freeze(cluster.workers[0]);
    json_t *summary = ctl_json(&cluster, "wait %s", id);
    command_thaw(cluster.workers[0]);
    ck_assert_double_gt(fps_json_number_at(summary, "metrics.test_accuracy"), 0.9);
    ck_assert_double_gt(fps_json_number_at(summary, "stragglers.missed"), 0);
}
END_TEST

START_TEST(backups_end_a_job_while_a_worker_is_frozen_and_its_digest_stays)
{
    struct cluster cluster = cluster_start(3, "\"lease_seconds\": 3600");
    const char *job =
        test_format("%s --set min_workers=3 --set checkpoint_seconds=60", job_checkpointed(_i, 1));
    const char *expected = cluster_digest(&cluster, job);
    const char *id = cluster_submit(&cluster, test_format("%s --set sync.backups=2", job));
    cluster_await_rounds(&cluster, id, 1);
    command_freeze(cluster.workers[0]);
    json_t *summary = ctl_json(&cluster, "wait %s", id);
    command_thaw(cluster.workers[0]);
    ck_assert_str_eq(summary_digest(summary), expected);
}
END_TEST

static const char *const refusals[][3] = {
    {"linear", "'params': {'solver': 'lbfgs'}, 'sync': {'mode': 'async'}",
     "lbfgs needs the exact gradient"},
    {"linear", "'params': {'solver': 'lbfgs', 'batch': 8}", "params.batch"},
    {"linear", "'params': {'tolerance': 0.1, 'batch': 8}", "params.tolerance"},
    {"linear", "'params': {'optimizer': 'ftrl', 'momentum': 0.5}", "params.momentum"},
    {"mlp", "'params': {'least_effort': 0.5}", "only to federated sites"},
    {"mlp", "'params': {'hidden': [8, 0]}", "params.hidden"},
    {"mlp", "'sync': {'staleness': 3}", "sync.staleness"},
    {"mlp", "'sync': {'mode': 'coded'}, 'compress': {'method': 'fp16'}", "decoding would multiply"},
    {"mlp", "'select': {'policy': 'utility', 'count': 2}", "units are all alike"},
    {"mf", "'sync': {'mode': 'deadline'}", "needs every unit's exact result"},
};

START_TEST(a_key_that_cannot_apply_is_refused_with_the_reason)
{
    assert_refused(2, refusals[_i][2], "flexpsctl check %s",
                   job_on_blobs(refusals[_i][0], refusals[_i][1]));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gradient training");
    TCase *all = system_case(suite, "all");
    test_add_loop_unless(test_lacks_data(), all,
                         the_references_are_met_with_one_digest_on_1_and_3_workers, 0,
                         G_N_ELEMENTS(references));
    tcase_add_test(all, an_mlp_learns_and_is_the_same_on_any_workers);
    tcase_add_loop_test(all, the_defaults_of_sgd_suit_labels_of_any_size, 0, 6);
    tcase_add_loop_test(all, ftrl_reaches_the_optimum_that_lbfgs_finds, 0, 2);
    tcase_add_loop_test(all, a_job_that_diverges_says_so_and_leaves_no_output, 0,
                        G_N_ELEMENTS(diverging_params));
    tcase_add_test(all, a_coded_job_ends_while_a_worker_is_frozen);
    tcase_add_loop_test(all, backups_end_a_job_while_a_worker_is_frozen_and_its_digest_stays, 0,
                        JOB_APPS);
    tcase_add_loop_test(all, a_key_that_cannot_apply_is_refused_with_the_reason, 0,
                        G_N_ELEMENTS(refusals));
    return suite;
}
