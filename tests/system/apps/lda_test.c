/* LDA with the real programs. */
#include "tests/support/data/corpora.h"
#include "tests/support/system/cluster.h"

static const char *job_of(unsigned topics, unsigned iterations)
{
    const char *members =
        test_format("\"iterations\": %u, \"params\": {\"topics\": %u}", iterations, topics);
    return test_write("planted.json", planted_job(members));
}

static const char *local_digest(const char *job, unsigned workers, unsigned threads)
{
    struct command *run = command_run(
        0, "flexpsctl run %s --local --workers %u --threads %u --json", job, workers, threads);
    return summary_digest(system_json(run->out));
}

START_TEST(workers_and_threads_do_not_change_the_model)
{
    const char *job = job_of(_i == 0 ? 5 : 300, 5);
    const char *digest = local_digest(job, 1, 1);
    ck_assert_str_eq(local_digest(job, 1, 2), digest);
    ck_assert_str_eq(local_digest(job, 3, 1), digest);
}
END_TEST

/* A job may end before the worker is killed, so the test lengthens it until one was caught
 * running. */
START_TEST(a_job_that_loses_a_worker_starts_over_and_ends_on_the_same_model)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 1.5");
    bool caught = false;
    for (unsigned iterations = 60; !caught; iterations *= 2) {
        struct command *victim = cluster_start_worker(&cluster, 1, NULL);
        command_await_text(victim, "joined");
        const char *job = job_of(5, iterations);
        const char *id = cluster_submit(&cluster, test_format("%s --set balance=static", job));
        cluster_await_rounds(&cluster, id, 2);
        command_kill(victim);
        const char *digest = summary_digest(ctl_json(&cluster, "wait %s", id));
        ck_assert_str_eq(digest, local_digest(job, 1, 1));
        caught = cluster_event(&cluster, id, "job_restarted") != NULL;
    }
}
END_TEST

START_TEST(the_example_trains_and_predicts)
{
    const char *job = test_source_path("conf/examples/notes.json");
    assert_contains(command_run(0, "flexpsctl run %s --local", job)->out, "topic  3");
    test_write("new.txt", "Knead the dough and bake the bread.\n");
    json_t *lines = system_json(command_run(0, "flexpsctl predict notes-out new.txt --json")->out);
    assert_member(json_array_get(lines, 0), "id", "1");
    ck_assert_uint_eq(json_object_size(json_array_get(lines, 0)), 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda system");
    TCase *tests = system_case(suite, "lda");
    tcase_add_loop_test(tests, workers_and_threads_do_not_change_the_model, 0, 2);
    tcase_add_test(tests, a_job_that_loses_a_worker_starts_over_and_ends_on_the_same_model);
    tcase_add_test(tests, the_example_trains_and_predicts);
    return suite;
}
