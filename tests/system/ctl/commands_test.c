/* Each command of flexpsctl against a cluster, for people and with --json. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <string.h>

START_TEST(run_prints_a_short_result_and_writes_the_folder)
{
    struct cluster cluster = cluster_start(2, NULL);
    const char *out = ctl_run(&cluster, 0, "run %s", job_tiny())->out;
    assert_contains(out, "tiny: converged after");
    assert_contains(out, "cy");
    assert_contains(out, "tiny-out");
    assert_tiny_ranks("tiny-out");

    json_t *summary = system_json(test_read("tiny-out/summary.json"));
    g_auto(GStrv) keys = g_strsplit(
        "version id name owner app state stop_reason error bit_identical records.read "
        "records.skipped iterations rounds model_digest metrics.residual seconds.prepare "
        "seconds.train seconds.total bytes.pulled bytes.pushed moves.units moves.bytes "
        "moves.refused workers",
        " ", 0);
    for (char **key = keys; *key != NULL; key++)
        ck_assert_msg(fps_json_at(summary, *key) != NULL, "the summary lacks %s", *key);
    assert_number(summary, "records.read", 6);
    g_autoptr(json_t) rounds = fps_json_from_lines(test_read("tiny-out/rounds.jsonl"));
    assert_number(summary, "rounds", (double)json_array_size(rounds));
    json_t *printed = ctl_json(&cluster, "run tiny.json --output other");
    ck_assert(json_equal(printed, system_json(test_read("other/summary.json"))));
}
END_TEST

START_TEST(a_detached_job_is_waited_for_and_fetched)
{
    struct cluster cluster = cluster_start(0, NULL);
    const char *id = fps_json_text_at(ctl_json(&cluster, "run %s --detach", job_tiny()), "id");
    assert_refused(1, "is still queued", "%s", ctl_line(&cluster, "fetch %s", id));
    assert_refused(5, "timed out", "%s", ctl_line(&cluster, "wait %s --timeout 0.1", id));
    assert_member(ctl_json(&cluster, "show %s", id), "state", "queued");

    cluster_start_worker(&cluster, 1, NULL);
    assert_contains(ctl_run(&cluster, 0, "wait %s", id)->out, "tiny: converged");
    const char *digest = summary_digest(ctl_json(&cluster, "wait %s --timeout 0", id));
    ck_assert(!g_file_test("tiny-out", G_FILE_TEST_EXISTS));
    assert_contains(ctl_run(&cluster, 0, "fetch %s", id)->out, "tiny-out");
    assert_tiny_ranks("tiny-out");
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "fetch %s --output a/b", id)), digest);
    assert_tiny_ranks("a/b");
    assert_contains(ctl_run(&cluster, 0, "show %s", id)->out, digest);
    assert_contains(ctl_run(&cluster, 0, "cancel %s", id)->out, "had already succeeded");
}
END_TEST

START_TEST(a_job_is_found_by_its_id_a_prefix_or_its_name)
{
    struct cluster cluster = cluster_start(0, NULL);
    /* Two of seventeen ids must share their first digit. */
    const char *by_digit[16] = {NULL};
    const char *older = NULL;
    const char *newer = NULL;
    while (older == NULL) {
        newer = cluster_submit(&cluster, job_tiny());
        older = by_digit[g_ascii_xdigit_value(*newer)];
        by_digit[g_ascii_xdigit_value(*newer)] = newer;
    }
    assert_member(ctl_json(&cluster, "show %s", older), "id", older);
    assert_member(ctl_json(&cluster, "show %.10s", older), "id", older);
    assert_member(ctl_json(&cluster, "show tiny"), "id", newer);
    assert_refused(2, "several jobs", "%s", ctl_line(&cluster, "cancel %.1s", older));
    assert_contains(ctl_run(&cluster, 0, "jobs")->out, older);
    ck_assert_ptr_nonnull(system_json_find(ctl_json(&cluster, "jobs"), "id", newer));
}
END_TEST

START_TEST(an_unknown_job_is_not_found_by_any_command)
{
    static const char *const commands[] = {"show", "wait", "cancel", "fetch", "events"};
    struct cluster cluster = cluster_start(0, NULL);
    cluster_submit(&cluster, job_tiny());
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        assert_refused(4, "\"tin\"", "%s", ctl_line(&cluster, "%s tin", commands[i]));
        json_t *answer = system_json(ctl_run(&cluster, 4, "--json %s ''", commands[i])->out);
        assert_number(answer, "status", 4);
        assert_contains(fps_json_text_at(answer, "error"), "no job");
    }
}
END_TEST

START_TEST(cancelling_ends_the_job_for_all_who_watch_it)
{
    struct cluster cluster = cluster_start(1, NULL);
    struct command *run = ctl_start(&cluster, "run %s --json", job_endless());
    cluster_await_rounds(&cluster, "ring", 1);
    struct command *wait = ctl_start(&cluster, "wait ring");
    assert_contains(ctl_run(&cluster, 0, "cancel ring")->out, "is cancelled");
    assert_member(system_json(command_finish(run, 1)->out), "state", "cancelled");
    command_finish_refused(wait, 1, "ring was cancelled");
    assert_member(ctl_json(&cluster, "cancel ring"), "state", "cancelled");
    assert_refused(1, "ring was cancelled", "%s", ctl_line(&cluster, "fetch ring"));
    ck_assert(!g_file_test("ring-out", G_FILE_TEST_EXISTS));
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

/* Once with no worker, and once with one. */
START_TEST(a_timeout_cancels_in_run)
{
    struct cluster cluster = cluster_start((unsigned)_i, NULL);
    assert_refused(5, "timed out after 0.5 s, waiting for ", "%s",
                   ctl_line(&cluster, "run %s --timeout 0.5", job_endless()));
    assert_member(ctl_json(&cluster, "show ring"), "state", "cancelled");
}
END_TEST

START_TEST(ctrl_c_detaches_from_a_cluster)
{
    struct cluster cluster = cluster_start(1, NULL);
    struct command *run = ctl_start(&cluster, "run %s", job_endless());
    json_t *summary = cluster_await_rounds(&cluster, "ring", 1);
    const char *err = command_interrupt(run)->err;
    assert_contains(err, "detached");
    assert_contains(err, fps_json_text_at(summary, "id"));
    double rounds = fps_json_number_at(ctl_json(&cluster, "show ring"), "rounds");
    assert_member(cluster_await_rounds(&cluster, "ring", rounds + 1), "state", "running");
}
END_TEST

START_TEST(status_and_workers_describe_the_cluster)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 600");
    cluster_start_worker(&cluster, 2, NULL);
    cluster_await_workers(&cluster, 2);
    const char *status = ctl_run(&cluster, 0, "status")->out;
    assert_contains(status, cluster.tcp_url);
    assert_contains(status, "2, with 3 threads");
    assert_contains(ctl_run(&cluster, 0, "workers")->out, "w2    ready");
    json_t *second = system_json_find(ctl_json(&cluster, "workers"), "name", "w2");
    assert_member(second, "state", "ready");
    assert_number(second, "threads", 2);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "jobs")), 0);

    command_stop(cluster.workers[0]);
    cluster_await_workers(&cluster, 1);
    command_run(0, "FLEXPS_SERVER=%s flexpsctl status", cluster.url);
    command_run(0, "flexpsctl status --server %s", cluster.url);
}
END_TEST

START_TEST(events_are_followed_until_the_job_ends)
{
    struct cluster cluster = cluster_start(0, NULL);
    const char *id = cluster_submit(&cluster, job_tiny());
    struct command *of_job = ctl_start(&cluster, "events %s --follow --json", id);
    struct command *of_all = ctl_start(&cluster, "events --follow");
    command_await_text(of_job, "job_submitted");
    command_await_text(of_all, "submitted \"tiny\"");
    cluster_start_worker(&cluster, 1, NULL);

    g_autoptr(json_t) followed = fps_json_from_lines(command_finish(of_job, 0)->out);
    ck_assert(json_equal(followed, ctl_json(&cluster, "events %s", id)));
    ck_assert_ptr_nonnull(system_json_find(followed, "type", "job_succeeded"));
    ck_assert_ptr_null(system_json_find(followed, "type", "worker_joined"));
    command_await_text(of_all, "succeeded");
    assert_contains(command_interrupt(of_all)->out, "worker w1 joined");
}
END_TEST

static void assert_plain(const char *text)
{
    ck_assert_msg(strpbrk(text, "\x1b\a\r") == NULL && strstr(text, "\xc2\x9b") == NULL &&
                      strstr(text, "\nforged") == NULL,
                  "control characters in: %.1500s", text);
}

START_TEST(control_characters_in_names_are_escaped)
{
    static const char name[] = "x\x1b[2J\x1b]0;title\a\r\xc2\x9b%s%n\nforged";
    struct cluster cluster = cluster_start(0, NULL);
    struct command *worker =
        command_start("flexps-worker --server %s --name '%s'", cluster.url, name);
    command_await_text(worker, "joined");
    const char *job = job_tiny();
    test_write("tiny.txt", TINY_EDGES "cy \x1b[31mred\a\n");
    const char *lines[] = {test_format("run %s --set 'name=%s'", job, name),
                           test_format("check %s --set 'name=%s'", job, name),
                           test_format("show '%s'", name),
                           test_format("wait '%s'", name),
                           test_format("cancel '%s'", name),
                           "jobs",
                           "events",
                           "workers"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_plain(ctl_run(&cluster, 0, "%s", lines[i])->out);
    assert_plain(ctl_run(&cluster, 4, "show 'no%s'", name)->err);
    assert_plain(test_read(cluster.server->err_path));
    assert_plain(test_read(worker->err_path));
    assert_member(json_array_get(ctl_json(&cluster, "jobs"), 0), "name", name);
}
END_TEST

START_TEST(check_needs_no_server_and_leaves_no_files)
{
    const char *out = command_run(0, "flexpsctl check %s", job_tiny())->out;
    assert_contains(out, "6 records read");
    assert_contains(out, "vertices 5");
    json_t *report = system_json(
        command_run(0, "flexpsctl check tiny.json --json --set params.damping=0.5 --set name=text")
            ->out);
    assert_number(report, "job.params.damping", 0.5);
    assert_member(report, "name", "text");
    ck_assert_uint_eq(folder_count("home") + folder_count("tmp"), 0);
    ck_assert_ptr_nonnull(
        fps_json_at(system_json(command_run(0, "flexpsctl schema")->out), "properties.input"));
}
END_TEST

START_TEST(generate_gives_one_graph_for_each_seed)
{
    const char *line = "flexpsctl generate graph --scale 6 --degree 4";
    const char *printed = command_run(0, "%s --seed 7", line)->out;
    json_t *answer = system_json(command_run(0, "%s --seed 7 --output a.txt --json", line)->out);
    assert_member(answer, "path", "a.txt");
    ck_assert(g_str_equal(test_read("a.txt"), printed));
    assert_contains(command_run(0, "%s --seed 8 --output a.txt", line)->out, "records to a.txt");
    ck_assert(!g_str_equal(test_read("a.txt"), printed));
}
END_TEST

START_TEST(every_program_has_help_and_a_version)
{
    static const char *const programs[] = {"flexpsctl", "flexps-server", "flexps-worker"};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        assert_contains(command_run(0, "%s --help", programs[i])->out, "Usage:");
        assert_contains(command_run(0, "%s --version", programs[i])->out, programs[i]);
    }
    assert_contains(command_run(0, "flexpsctl run --help")->out, "--detach");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("commands");
    TCase *jobs = system_case(suite, "jobs");
    tcase_add_test(jobs, run_prints_a_short_result_and_writes_the_folder);
    tcase_add_test(jobs, a_detached_job_is_waited_for_and_fetched);
    tcase_add_test(jobs, a_job_is_found_by_its_id_a_prefix_or_its_name);
    tcase_add_test(jobs, an_unknown_job_is_not_found_by_any_command);
    tcase_add_test(jobs, cancelling_ends_the_job_for_all_who_watch_it);
    tcase_add_loop_test(jobs, a_timeout_cancels_in_run, 0, 2);
    tcase_add_test(jobs, ctrl_c_detaches_from_a_cluster);

    TCase *views = system_case(suite, "views");
    tcase_add_test(views, status_and_workers_describe_the_cluster);
    tcase_add_test(views, events_are_followed_until_the_job_ends);
    tcase_add_test(views, control_characters_in_names_are_escaped);

    TCase *alone = system_case(suite, "alone");
    tcase_add_test(alone, check_needs_no_server_and_leaves_no_files);
    tcase_add_test(alone, generate_gives_one_graph_for_each_seed);
    tcase_add_test(alone, every_program_has_help_and_a_version);
    return suite;
}
