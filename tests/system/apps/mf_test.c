/* Matrix factorization with the real programs. */
#include "tests/support/data/ratings.h"
#include "tests/support/system/cluster.h"

static const char *digest_on(unsigned workers, unsigned threads)
{
    return summary_digest(system_json(
        command_run(0, "flexpsctl run job.json --local --json --workers %u --threads %u", workers,
                    threads)
            ->out));
}

START_TEST(the_model_is_the_same_on_any_workers_and_threads)
{
    const char *rest =
        test_format(HOLDOUT ", 'iterations': 3, 'params': {'implicit': %s}", _i ? "true" : "false");
    test_write("job.json", ratings_job(ratings_generate("r", 500, 300, 20000), rest));
    const char *digest = digest_on(1, 1);
    ck_assert_str_eq(digest_on(1, 2), digest);
    ck_assert_str_eq(digest_on(3, 1), digest);
    ck_assert_str_eq(digest_on(3, 2), digest);
}
END_TEST

START_TEST(the_example_runs_on_a_cluster_and_recommends)
{
    struct cluster cluster = cluster_start(2, NULL);
    g_autofree char *job = g_shell_quote(test_source_path("conf/examples/films.json"));
    ctl_run(&cluster, 0, "run %s --output out", job);
    test_write("who.txt", "ada\n");
    assert_contains(command_run(0, "flexpsctl predict out who.txt --top 2 --header")->out,
                    "user\trank\titem\tscore\nada\t1\t");
    test_write("pairs.csv", "ada,Signal Nine\nbo,Signal Nine\n");
    json_t *answers = system_json(command_run(0, "flexpsctl predict out pairs.csv --json")->out);
    ck_assert_double_gt(fps_json_number_at(json_array_get(answers, 0), "prediction"),
                        fps_json_number_at(json_array_get(answers, 1), "prediction") + 1);
}
END_TEST

START_TEST(unknown_test_ids_are_in_the_result_and_the_summary)
{
    const char *test = test_write("test", "1 1 3\n2 2 3\nnew 1 3\nnew 2 3\n");
    test_write("job.json", ratings_job(ratings_generate("r", 20, 20, 300),
                                       test_format("'test': {'path': '%s'}", test)));
    assert_contains(command_run(0, "flexpsctl run job.json --local --output out")->out,
                    "2 of 4 users not in training");
    json_t *summary = system_json(test_read(test_path("out/summary.json")));
    ck_assert_double_eq(fps_json_number_at(summary, "unknown_in_test.users"), 2);
    ck_assert_ptr_null(fps_json_at(summary, "unknown_in_test.items"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mf");
    TCase *all = system_case(suite, "all");
    tcase_add_loop_test(all, the_model_is_the_same_on_any_workers_and_threads, 0, 2);
    tcase_add_test(all, the_example_runs_on_a_cluster_and_recommends);
    tcase_add_test(all, unknown_test_ids_are_in_the_result_and_the_summary);
    return suite;
}
