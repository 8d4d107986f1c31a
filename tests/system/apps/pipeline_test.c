/* Pipelines as users run them. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#define TFIDF "'pipeline': [{'op': 'lowercase'}, {'op': 'tokenize'}, {'op': 'tfidf'}]"
#define MAIL                                                                                       \
    "spam\tWin a \"FREE prize now\nham\tSee you at lunch\nspam\t# Free tickets,\tcall "            \
    "now\nham \tCall me after lunch\n"

static json_t *run_locally(const char *options)
{
    return system_json(command_run(0, "flexpsctl run job.json --local --json %s", options)->out);
}

static const json_t *step_of(const json_t *summary, const char *name)
{
    return system_json_find(fps_json_at(summary, "plan.steps"), "name", name);
}

START_TEST(sms_meets_its_reference_on_any_workers)
{
    test_write("job.json",
               gaussian_blobs_job("linear",
                                  test_format("'input': {'path': '%s', 'format': 'labelled-text'}, "
                                              "'test': {'holdout_every': 10}, " TFIDF
                                              ", 'params': {'loss': 'logistic', 'l2': 0.1}",
                                              test_data_path("text/sms/SMSSpamCollection"))));
    json_t *one = run_locally("--workers 1");
    ck_assert_double_ge(round(557 * fps_json_number_at(one, "metrics.test_accuracy")), 543);
    ck_assert_str_eq(summary_digest(run_locally("--workers 3 --state-dir other")),
                     summary_digest(one));
}
END_TEST

static void write_mail_job(const char *app)
{
    test_write("mail.txt", MAIL);
    test_write("new.txt", "a FREE prize for you\nlunch?\n");
    test_write("job.json",
               gaussian_blobs_job(
                   app, "'input': {'path': 'mail.txt', 'format': 'labelled-text'}, " TFIDF));
}

START_TEST(predict_takes_raw_text)
{
    write_mail_job(_i == 0 ? "linear" : "bayes");
    run_locally("");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out new.txt")->out, "1\tspam\n2\tham\n");
    assert_contains(test_read("job-out/weights.tsv"), "\ntickets\t");
    test_write("job-out/pipeline.bin", "cut short");
    assert_refused(2, "pipeline.bin", "flexpsctl predict job-out new.txt");
}
END_TEST

START_TEST(a_csv_file_may_have_a_text_column)
{
    write_mail_job("linear");
    test_write("mail.csv", "id,body,kind\na,\"Win, win\na prize\",spam\nb,lunch at noon,ham\n");
    run_locally("--set input.path=mail.csv --set input.format=csv --set input.columns.text=body");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out mail.csv")->out,
                     "a\tspam\nb\tham\n");
    test_write("one.csv", "body\nwin a prize\nlunch at one\n");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out one.csv")->out, "1\tspam\n2\tham\n");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out new.txt")->out, "1\tspam\n2\tham\n");
}
END_TEST

START_TEST(a_folder_of_format_1_still_predicts_and_starts_a_job)
{
    const char *folder = test_source_path("tests/fixtures/pipeline-1");
    write_mail_job("linear");
    assert_contains(command_run(0, "flexpsctl predict %s new.txt --probabilities", folder)->out,
                    "1\t0.3764");
    test_write("mail.txt", "spam\tunseen prize\nham\tunseen lunch\n");
    run_locally(test_format("--set init=%s", folder));
    ck_assert_str_eq(test_read("job-out/pipeline.bin"),
                     test_read(test_format("%s/pipeline.bin", folder)));
    assert_refused(2, "has another pipeline",
                   "flexpsctl check job.json --set init=%s --set 'pipeline=[{\"op\": "
                   "\"tokenize\"}, {\"op\": \"hash\"}]'",
                   folder);
}
END_TEST

static void write_cosine_job(const char *members)
{
    test_write(
        "job.json",
        gaussian_blobs_job("linear",
                           test_format("'input': {'path': '%s'}, 'units': 16, 'pipeline': [{'op': "
                                       "'standardize'}, {'op': 'cosine', 'features': 300}], %s",
                                       gaussian_blobs_write("clouds.csv", 3000, "123"), members)));
}

START_TEST(a_quarter_size_cache_limit_is_respected_and_gives_the_same_model)
{
    write_cosine_job("'iterations': 30");
    json_t *all = run_locally("");
    double bytes = fps_json_number_at(step_of(all, "cosine"), "bytes");
    json_t *some = run_locally(test_format("--state-dir other --set cache_bytes=%.0f", bytes / 4));
    double cached_bytes =
        fps_json_number_at(json_array_get(fps_json_at(some, "workers"), 0), "cached_bytes");
    ck_assert_double_ge(
        fps_json_number_at(json_array_get(fps_json_at(all, "workers"), 0), "cached_bytes"), bytes);
    ck_assert(cached_bytes > bytes / 8 && cached_bytes <= bytes / 4);
    ck_assert_str_eq(summary_digest(some), summary_digest(all));
}
END_TEST

static bool reuses(const json_t *summary, const char *step)
{
    return json_is_true(fps_json_at(step_of(summary, step), "reused"));
}

START_TEST(a_later_job_reuses_only_the_steps_that_match)
{
    write_cosine_job("'params': {'loss': 'squared', 'solver': 'exact'}");
    ck_assert(!reuses(run_locally(""), "linear"));
    json_t *again = run_locally("--set params.l2=3");
    ck_assert(reuses(again, "standardize"));
    ck_assert(reuses(again, "linear"));
    json_t *afresh = run_locally("--set params.l2=3 --state-dir other");
    ck_assert_double_lt(fps_json_number_at(again, "rounds"), fps_json_number_at(afresh, "rounds"));
    ck_assert_str_eq(summary_digest(again), summary_digest(afresh));
    ck_assert(!reuses(run_locally("--set test.holdout_every=9"), "standardize"));
}
END_TEST

START_TEST(reusing_a_fitted_step_changes_no_random_choice_of_sgd)
{
    write_cosine_job("'params': {'solver': 'sgd'}, 'iterations': 3");
    json_t *first = run_locally(""), *again = run_locally("");
    ck_assert(reuses(again, "standardize"));
    ck_assert_str_eq(summary_digest(again), summary_digest(first));
}
END_TEST

START_TEST(the_plan_is_printed_reported_and_reproduced)
{
    struct cluster cluster = cluster_start(2, NULL);
    write_cosine_job("'params': {'loss': 'squared'}");
    const char *plan = ctl_run(&cluster, 0, "check job.json")->out;
    assert_contains(plan, "for 2 workers");
    assert_contains(plan, "dense 300");
    assert_contains(plan, "; not ");
    json_t *summary = ctl_json(&cluster, "run job.json");
    ck_assert(json_is_false(fps_json_at(summary, "bit_identical")));
    ck_assert_double_gt(fps_json_number_at(step_of(summary, "cosine"), "measured_seconds"), 0);
    command_run(0, "flexpsctl report job-out");
    assert_contains(test_read("job-out/report.html"), "<td>cosine</td><td>dense 300</td>");
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "reproduce job")), summary_digest(summary));
}
END_TEST

/* Four workers can cache all the features, and one cannot. */
START_TEST(the_cache_is_planned_again_when_workers_leave)
{
    struct cluster cluster = cluster_start(4, NULL);
    write_cosine_job("'iterations': 1000000, 'balance': 'static', 'cache_bytes': 1500000, "
                     "'params': {'solver': 'sgd'}");
    const char *id = cluster_submit(&cluster, "job.json");
    cluster_await_rounds(&cluster, id, 5);
    ck_assert_ptr_null(cluster_event(&cluster, id, "job_replanned"));
    for (size_t w = 1; w < 4; w++)
        command_stop(cluster.workers[w]);
    AWAIT(cluster_event(&cluster, id, "job_replanned") != NULL);
    ctl_run(&cluster, 0, "cancel %s", id);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pipeline");
    TCase *tcase = system_case(suite, "pipeline");
    test_add_unless(test_lacks_data(), tcase, sms_meets_its_reference_on_any_workers);
    tcase_add_loop_test(tcase, predict_takes_raw_text, 0, 2);
    tcase_add_test(tcase, a_csv_file_may_have_a_text_column);
    tcase_add_test(tcase, a_folder_of_format_1_still_predicts_and_starts_a_job);
    tcase_add_test(tcase, a_quarter_size_cache_limit_is_respected_and_gives_the_same_model);
    tcase_add_test(tcase, reusing_a_fitted_step_changes_no_random_choice_of_sgd);
    tcase_add_test(tcase, a_later_job_reuses_only_the_steps_that_match);
    tcase_add_test(tcase, the_plan_is_printed_reported_and_reproduced);
    tcase_add_test(tcase, the_cache_is_planned_again_when_workers_leave);
    return suite;
}
