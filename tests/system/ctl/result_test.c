/* What flexpsctl says of a result: how the run ended, and how its input was read. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "common/base/text.h"

#include <string.h>

static const char *first_line(const char *text)
{
    return test_format("%.*s", (int)strcspn(text, "\n"), text);
}

enum converged {
    NOT_CONVERGED,
    CONVERGED,
    FIXED_PASSES,
};

static const struct {
    const char *app, *members;
    enum converged converged;
} endings[] = {
    {"pagerank", "'iterations': 2", NOT_CONVERGED},
    {"pagerank", "'iterations': 2, 'params': {'tolerance': 0}", FIXED_PASSES},
    {"pagerank", "'iterations': 200", CONVERGED},
    {"linear", "'iterations': 2", NOT_CONVERGED},
    {"linear", "'iterations': 2, 'params': {'tolerance': 0}", FIXED_PASSES},
    {"linear", "'iterations': 2, 'params': {'solver': 'sgd'}", FIXED_PASSES},
    {"linear", "'iterations': 1, 'params': {'loss': 'squared', 'solver': 'exact'}", CONVERGED},
    {"mlp", "'iterations': 2", FIXED_PASSES},
    {"kmeans", "'iterations': 2, 'params': {'clusters': 20}", NOT_CONVERGED},
    {"mf", "'iterations': 2", FIXED_PASSES},
    {"mf", "'iterations': 2, 'params': {'tolerance': 1e-9, 'l2': 0.1}", NOT_CONVERGED},
    {"lda", "'iterations': 2", FIXED_PASSES},
};

static const char *write_input(const char *app)
{
    if (strcmp(app, "pagerank") == 0)
        return test_write("edges.txt", TINY_EDGES);
    if (strcmp(app, "mf") == 0)
        return test_write("ratings.txt", "a x 1\na y 5\nb x 2\nb z 4\nc y 3\nc z 1\n");
    if (strcmp(app, "lda") == 0)
        return test_write("documents.txt",
                          "red green\nred blue\ngreen blue\nplum pear\nplum pear\n");
    return gaussian_blobs_write("clouds.csv", 400, "123");
}

START_TEST(only_a_run_that_was_meant_to_converge_says_that_it_has_not)
{
    static const char *const words[] = {[NOT_CONVERGED] = "job: not converged at its limit of 2 ",
                                        [CONVERGED] = "job: converged after ",
                                        [FIXED_PASSES] = "job: ran 2 iterations "};
    const json_t *values[] = {json_false(), json_true(), json_null()};
    const char *app = endings[_i].app;
    test_write("job.json",
               gaussian_blobs_job(app, test_format("'input': {'path': '%s'}, %s", write_input(app),
                                                   endings[_i].members)));
    assert_contains(first_line(command_run(0, "flexpsctl run job.json --local")->out),
                    words[endings[_i].converged]);
    ck_assert_ptr_eq(fps_json_at(system_json(test_read("job-out/summary.json")), "converged"),
                     values[endings[_i].converged]);
}
END_TEST

START_TEST(every_view_of_a_run_says_that_it_has_not_converged)
{
    const char *advice = "not converged at its limit of 3 iterations (raise \"iterations\")";
    struct cluster cluster = cluster_start(1, NULL);
    cluster_submit(&cluster, test_format("%s --set iterations=3", job_tiny()));
    assert_contains(first_line(ctl_run(&cluster, 0, "wait tiny")->out), advice);
    assert_contains(first_line(ctl_run(&cluster, 0, "fetch tiny")->out), advice);
    assert_contains(ctl_run(&cluster, 0, "jobs")->out, advice);
    assert_contains(ctl_run(&cluster, 0, "show tiny")->out, advice);
    assert_contains(first_line(ctl_run(&cluster, 0, "show tiny")->out), "not converged");
    assert_contains(ctl_run(&cluster, 0, "history")->out, "not converged");
    assert_contains(fps_json_text_at(cluster_event(&cluster, "tiny", "job_succeeded"), "message"),
                    "not converged");
    command_run(0, "flexpsctl report tiny-out");
    assert_contains(test_read("tiny-out/report.html"),
                    "</h1><p class='c3'><b>This run has not converged");
}
END_TEST

/* A decision names the classes that differ only in letter case. */
static void write_job_with_decisions(void)
{
    g_autoptr(GString) table = g_string_new("x,label\n");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(table, "%d,%s\n%s", i % 2 * 10 + i % 3,
                               i % 2 == 0 ? "<b>\x1b[2Jgood" : "<b>\x1b[2JGood",
                               i == 5 ? "\n" : "");
    test_write("table.csv", table->str);
    test_write("job.json", gaussian_blobs_job("linear", "'input': {'path': 'table.csv'}"));
}

START_TEST(run_prints_the_decisions_that_check_does_also_from_a_stored_preparation)
{
    write_job_with_decisions();
    const json_t *decisions = fps_json_at(
        system_json(command_run(0, "flexpsctl check job.json --json")->out), "decisions");
    const char *checked = command_run(0, "flexpsctl check job.json")->out;
    ck_assert_uint_gt(json_array_size(decisions), 0);
    for (int run = 0; run < 2; run++) {
        const char *out = command_run(0, "flexpsctl run job.json --local")->out;
        assert_contains(first_line(out), "job: converged");
        for (size_t i = 0; i < json_array_size(decisions); i++) {
            g_autofree char *text =
                fps_text_printable(json_string_value(json_array_get(decisions, i)));
            assert_contains(checked, test_format(" %s\n", text));
            assert_contains(out, test_format(" %s\n", text));
        }
    }
    const json_t *summary =
        system_json(command_run(0, "flexpsctl run job.json --local --json")->out);
    ck_assert(json_equal(fps_json_at(summary, "decisions"), decisions));
    ck_assert(json_equal(fps_json_at(system_json(test_read("job-out/summary.json")), "decisions"),
                         decisions));
}
END_TEST

START_TEST(text_from_the_input_stays_text_in_a_decision)
{
    write_job_with_decisions();
    struct cluster cluster = cluster_start(1, NULL);
    const char *texts[] = {ctl_run(&cluster, 0, "run job.json")->out,
                           ctl_run(&cluster, 0, "show job")->out,
                           ctl_run(&cluster, 0, "run job.json --detach")->err};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        assert_contains(texts[i], "ood\" differs from another only in letter case");
        ck_assert_ptr_null(strchr(texts[i], '\x1b'));
    }
    command_run(0, "flexpsctl report job-out");
    assert_contains(test_read("job-out/report.html"), "&quot;&lt;b&gt;");
}
END_TEST

START_TEST(check_prints_no_number_that_stands_for_unset)
{
    test_write("lda.json", gaussian_blobs_job(
                               "lda", test_format("'input': {'path': '%s'}", write_input("lda"))));
    const char *out = command_run(0, "flexpsctl check lda.json")->out;
    ck_assert_ptr_null(strstr(out, "exchanges"));
    assert_contains(out, " 1 row of ");
    assert_contains(command_run(0, "flexpsctl check lda.json --set params.exchanges=2")->out,
                    "exchanges 2");
    test_write("job.json", gaussian_blobs_job("kmeans", test_format("'input': {'path': '%s'}",
                                                                    write_input("kmeans"))));
    ck_assert_ptr_null(strstr(command_run(0, "flexpsctl check job.json")->out, "classes 0"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("result");
    TCase *ending = system_case(suite, "ending");
    tcase_add_loop_test(ending, only_a_run_that_was_meant_to_converge_says_that_it_has_not, 0,
                        G_N_ELEMENTS(endings));
    tcase_add_test(ending, every_view_of_a_run_says_that_it_has_not_converged);

    TCase *input = system_case(suite, "input");
    tcase_add_test(input, run_prints_the_decisions_that_check_does_also_from_a_stored_preparation);
    tcase_add_test(input, text_from_the_input_stays_text_in_a_decision);
    tcase_add_test(input, check_prints_no_number_that_stands_for_unset);
    return suite;
}
