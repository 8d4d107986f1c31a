/* A recorded run gives the same model again, wherever it runs and whatever became of its files. */
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"

#include <stdio.h>
#include <unistd.h>

#define MATCHED "The digest matched"

/* Between them, they have every key that names files. Those are all under data/. */
static const char *job_with_files(int index)
{
    test_write("data/parts/b/_SUCCESS", "");
    test_write("data/parts/b/part 0", "ada bo 1\nada cy 5\nbo cy 2\n");
    test_write("data/parts/a\xff.txt", "cy ada 4\ndee cy 3\ncy eli 1\n");
    test_write("data/parts/empty", "");
    test_write("data/test.txt", "ada eli 2\n");
    test_write("data/docword.txt", "2\n3\n3\n1 1 2\n1 2 1\n2 3 4\n");
    test_write("data/vocab.txt", "kitten\npuppy\ncalf\n");
    static const char *const jobs[] = {
        "{\"app\": \"pagerank\", \"input\": {\"path\": \"data/parts\"}, \"iterations\": 2}",
        "{\"app\": \"mf\", \"input\": {\"path\": \"data/parts/*\"}, \"test\": {\"path\": "
        "\"data/test.txt\"}, \"iterations\": 2}",
        "{\"app\": \"plugin\", \"input\": {\"path\": \"data/parts\"}, \"params\": {\"name\": "
        "\"labels\"}, \"iterations\": 1}",
        "{\"app\": \"lda\", \"input\": {\"path\": \"data/docword.txt\", \"format\": \"uci\", "
        "\"vocabulary_file\": \"data/vocab.txt\"}, \"params\": {\"topics\": 2}, \"iterations\": 3}",
    };
    test_write("job.json", jobs[index]);
    if (index == 3)
        return "job.json";
    command_run(0, "flexpsctl run job.json --local --plugin-dir plugins --output data/earlier");
    return "job.json --set init=data/earlier";
}

static void assert_reproduced(const char *line, const json_t *original)
{
    const json_t *summary = system_json(command_run(0, "%s --json", line)->out);
    ck_assert_str_eq(summary_digest(summary), summary_digest(original));
    assert_member(summary, "reproduces", fps_json_text_at(original, "id"));
    ck_assert(json_is_true(fps_json_at(summary, "reproduction.digest_matched")));
    ck_assert(json_is_true(fps_json_at(summary, "reproduction.should_match")));
    ck_assert(json_equal(fps_json_at(summary, "metrics"), fps_json_at(original, "metrics")));
}

START_TEST(a_local_run_repeats_here_on_a_cluster_and_from_its_bundle)
{
    struct cluster cluster = plugins_start_cluster(2, 1);
    const json_t *original = system_json(
        command_run(0, "flexpsctl run %s --local --plugin-dir plugins --json", job_with_files(_i))
            ->out);
    const char *id = fps_json_text_at(original, "id");
    command_run(0, "flexpsctl export %s run.tar --state-dir home/state/flexps", id);
    command_run(0, "!rm -r data job.json");

    assert_reproduced(
        test_format("flexpsctl reproduce %s --local --plugin-dir plugins --workers 3", id),
        original);
    assert_reproduced(ctl_line(&cluster, "reproduce %s", id), original);
    assert_reproduced("flexpsctl reproduce run.tar --local --plugin-dir plugins --state-dir empty",
                      original);
    assert_contains(test_read("job-reproduced/job.json"), "/data/");
    if (_i == 3)
        assert_contains(test_read("job-reproduced/topics.tsv"), "kitten");
    ck_assert_uint_eq(folder_count("tmp"), 0);
}
END_TEST

START_TEST(a_run_of_a_cluster_repeats_locally)
{
    struct cluster cluster = cluster_start(1, NULL);
    const json_t *original = ctl_json(&cluster, "run %s --set min_workers=1", job_generated(15));
    assert_reproduced(ctl_line(&cluster, "reproduce generated --local"), original);
    assert_refused(4, "no job has the id or name", "%s", ctl_line(&cluster, "reproduce nothing"));
}
END_TEST

START_TEST(input_from_a_pipe_is_kept_too)
{
    job_tiny();
    command_finish(command_launch((struct test_launch){.in_path = "tiny.txt"},
                                  "flexpsctl run tiny.json --local --set input.path=-"),
                   0);
    assert_contains(command_run(0, "flexpsctl reproduce tiny --local")->out, MATCHED);
    assert_tiny_ranks("tiny-reproduced");
}
END_TEST

START_TEST(a_changed_job_or_input_is_compared_by_its_metrics)
{
    command_run(0, "flexpsctl run %s --local", job_tiny());
    const char *out =
        command_run(0, "flexpsctl reproduce tiny --local  --set params.damping=0.5")->out;
    assert_contains(out, "did not match");
    ck_assert_msg(
        g_regex_match_simple("params.damping +0.85 +0.5 (?s:.*)\nresidual +[0-9]", out, 0, 0), "%s",
        out);
    test_write("other.txt", TINY_EDGES "eli ada\n");
    const json_t *summary = system_json(
        command_run(0, "flexpsctl reproduce tiny --local --set input.path=other.txt --json")->out);
    ck_assert(json_is_false(fps_json_at(summary, "reproduction.digest_matched")));
    ck_assert_uint_eq(json_object_size(fps_json_at(summary, "reproduction.differences.input")), 1);
    assert_contains(command_run(0, "flexpsctl reproduce tiny --local")->out, MATCHED);
    assert_tiny_ranks("tiny-reproduced");
    assert_contains(command_run(0, "flexpsctl reproduce ./tiny-out --local")->out, MATCHED);
}
END_TEST

START_TEST(another_model_from_the_same_job_fails_and_names_the_likely_cause)
{
    const char *job = plugins_job("labels", TINY_EDGES);
    command_run(0, "flexpsctl run %s --local --plugin-dir %s", job, plugins_install("plugins"));
    ck_assert_int_eq(rename("plugins/medoid.so", "plugins/labels.so"), 0);
    const struct command *command =
        command_run(1, "flexpsctl reproduce labels --local --plugin-dir plugins");
    assert_contains(command->out, "did not match");
    assert_contains(command->err, "differ in plugin_digest");
}
END_TEST

START_TEST(input_that_was_not_kept_must_be_unchanged)
{
    command_run(0, "flexpsctl run %s --local --set keep_input=false", job_tiny());
    assert_contains(command_run(0, "flexpsctl reproduce tiny --local")->out, MATCHED);
    assert_contains(command_run(0, "flexpsctl export tiny run.tar --local")->err,
                    "did not keep its input");
    assert_refused(2, "--set input.path=PATH", "flexpsctl reproduce run.tar --local");
    assert_contains(
        command_run(0, "flexpsctl reproduce run.tar --local --set input.path=tiny.txt")->out,
        MATCHED);
    test_write("tiny.txt", "ada bo\n");
    assert_refused(2, "have changed", "flexpsctl reproduce tiny --local");
    ck_assert_int_eq(unlink("tiny.txt"), 0);
    assert_refused(2, "did not keep its input", "flexpsctl reproduce tiny --local");
}
END_TEST

START_TEST(a_closed_terminal_leaves_no_restored_input)
{
    command_run(0, "flexpsctl run %s --local", job_ring(2));
    struct command *again =
        command_start("flexpsctl reproduce ring --local --set iterations=1000000000");
    AWAIT(json_array_size(system_json(command_run(0, "flexpsctl history --local --json")->out)) ==
          2);
    test_process_signal(again->process, SIGHUP);
    command_finish(again, 130);
    ck_assert_uint_eq(folder_count("tmp"), 0);
}
END_TEST

START_TEST(a_damaged_copy_is_reported_and_the_next_run_repairs_it)
{
    command_run(0, "flexpsctl run %s --local --state-dir state", job_tiny());
    const char *found =
        command_run(0, "!sh -c \"grep -rlaP '^\\x28\\xb5\\x2f\\xfd' state/store\"")->out;
    test_write(test_format("%.*s", (int)strcspn(found, "\n"), found), "damaged");
    assert_refused(4, "the stored copy of input.path",
                   "flexpsctl export tiny run.tar --state-dir state");
    ck_assert(!g_file_test("run.tar", G_FILE_TEST_EXISTS));
    const char *first = fps_json_text_at(system_json(test_read("tiny-out/summary.json")), "id");
    command_run(0, "flexpsctl run tiny.json --local --state-dir state");
    assert_contains(command_run(0, "flexpsctl reproduce %s --local --state-dir state", first)->out,
                    MATCHED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reproduce");
    TCase *tcase = system_case(suite, "reproduce");
    tcase_add_loop_test(tcase, a_local_run_repeats_here_on_a_cluster_and_from_its_bundle, 0, 4);
    tcase_add_test(tcase, a_run_of_a_cluster_repeats_locally);
    tcase_add_test(tcase, input_from_a_pipe_is_kept_too);
    tcase_add_test(tcase, a_closed_terminal_leaves_no_restored_input);
    tcase_add_test(tcase, a_changed_job_or_input_is_compared_by_its_metrics);
    tcase_add_test(tcase, another_model_from_the_same_job_fails_and_names_the_likely_cause);
    tcase_add_test(tcase, input_that_was_not_kept_must_be_unchanged);
    tcase_add_test(tcase, a_damaged_copy_is_reported_and_the_next_run_repairs_it);
    return suite;
}
