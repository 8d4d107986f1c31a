/* A mistake gets one clear message and the right exit status. */
#include "tests/support/system/jobs.h"

static const struct {
    const char *arguments, *message;
} mistakes[] = {
    {"run typo.json --local", "typo.json: params.dampnig: unknown key; did you mean \"damping\"?"},
    {"check typo.json", "did you mean \"damping\"?"},
    {"run tiny.json --local --set iteratoins=3", "did you mean \"iterations\"?"},
    {"run tiny.json --local --set params.damping=2", "params.damping"},
    {"run tiny.json --local --set app=pagerang", "did you mean \"pagerank\"?"},
    {"run tiny.json --local --set name", "KEY=VALUE"},
    {"run tiny.json --local --set name=../up", "name:"},
    {"run broken.json --local", "broken.json:2"},
    {"run absent.json --local", "absent.json"},
    {"run tiny.json --local --set input.path=absent.txt", "absent.txt"},
    {"run tiny.json --local --set input.path=bad.txt", "bad.txt:7"},
    {"check tiny.json --set input.path=bad.txt", "bad.txt:7"},
    {"run tiny.json --local --set input.path=empty.txt", "empty.txt"},
    {"run tiny.json --local --set init=absent-out", "absent-out"},
    {"run tiny.json --local --output tiny.txt/out", "cannot write tiny.txt/out"},
    {"run tiny.json --local --workers 0", "--workers"},
    {"run tiny.json --local --workers 1 --set min_workers=2", "min_workers"},
    {"run tiny.json --local --timeout soon", "--timeout"},
    {"run tiny.json --local --detach", "cannot be detached"},
    {"run tiny.json --local --server ipc://nobody.sock", "cannot go with --server"},
    {"run tiny.json --server ipc://nobody.sock --workers 2", "add --local"},
    {"run --local", "usage: flexpsctl run JOB"},
    {"run tiny.json --local --loud", "--loud"},
    {"jbos --local", "did you mean \"jobs\"?"},
    {"status --server localhost", "is not a URL"},
    {"status --server ipc://nobody.sock --token-file absent.token", "absent.token"},
    {"generate grpah", "did you mean \"graph\"?"},
    {"generate graph --scale 99 --output huge.txt", "scale"},
    {"", "no command given"},
};

START_TEST(bad_usage_and_bad_input_exit_2)
{
    job_tiny();
    test_write("typo.json", "{\"app\": \"pagerank\", \"input\": {\"path\": \"tiny.txt\"}, "
                            "\"params\": {\"dampnig\": 0.9}}");
    test_write("broken.json", "{\"app\":\n}");
    test_write("bad.txt", TINY_EDGES "alone\nada dee\n");
    test_write("empty.txt", "# nothing\n");
    assert_refused(2, mistakes[_i].message, "flexpsctl %s", mistakes[_i].arguments);
    json_t *answer =
        system_json(command_run(2, "flexpsctl %s --json", mistakes[_i].arguments)->out);
    assert_contains(fps_json_text_at(answer, "error"), mistakes[_i].message);
    assert_number(answer, "status", 2);
    ck_assert(!g_file_test("tiny-out", G_FILE_TEST_EXISTS));
    ck_assert_uint_eq(folder_count("tmp"), 0);
}
END_TEST

START_TEST(skipped_lines_are_counted_and_mentioned)
{
    const char *job = job_tiny();
    test_write("tiny.txt", TINY_EDGES "alone\n");
    struct command *run =
        command_run(0, "flexpsctl run %s --local --json --set input.on_error=skip", job);
    assert_number(system_json(run->out), "records.skipped", 1);
    assert_contains(run->err, "skipped 1 bad record");
    assert_tiny_ranks("tiny-out");
    assert_refused(2, "tiny.txt:7", "flexpsctl run %s --local", job);
}
END_TEST

START_TEST(no_server_exits_3_from_every_command)
{
    static const char *const lines[] = {"run tiny.json", "jobs",   "show x", "wait x", "cancel x",
                                        "fetch x",       "events", "status", "workers"};
    job_tiny();
    struct command *plain[G_N_ELEMENTS(lines)];
    struct command *json[G_N_ELEMENTS(lines)];
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        plain[i] = command_start("flexpsctl --server ipc://gone.sock %s", lines[i]);
        json[i] = command_start("%s --json", plain[i]->line);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        command_finish_refused(plain[i], 3, "cannot reach the server at ipc://gone.sock");
        assert_number(system_json(command_finish(json[i], 3)->out), "status", 3);
    }
}
END_TEST

static const struct {
    const char *line, *config, *message;
} bad_configs[] = {
#define SERVER "flexps-server --config config.json --check-config"
#define WORKER "flexps-worker --config config.json --server ipc://nobody.sock"
    {SERVER, "{\"lease_secnds\": 5}", "did you mean \"lease_seconds\"?"},
    {SERVER, "{\"max_running_jobs\": 0}", "max_running_jobs"},
    {SERVER, "{\"listen\": ", "config.json:1"},
    {SERVER " --listen http://127.0.0.1:1", "{}", "is not a URL"},
    {SERVER " --listen tcp://0.0.0.0:7411", "{}", "--insecure-plaintext"},
    {SERVER " --listen tcp://[::]:7411", "{}", "--insecure-plaintext"},
    {SERVER, "{\"listen\": [\"ipc://a.sock\", \"tcp://192.0.2.1:7411\"]}", "beyond loopback"},
    {SERVER " --events-listen tcp://0.0.0.0:7412", "{}", "events_listen"},
    {SERVER " stray", "{}", "stray"},
    {"flexps-server --config absent.json --listen ipc://a.sock --state-dir state", "",
     "absent.json"},
    {WORKER, "{\"thraeds\": 2}", "did you mean \"threads\"?"},
    {WORKER " --threads many", "{}", "threads"},
    {WORKER " --token-file absent.token", "{}", "absent.token"},
    {WORKER " --cache-dir config.json/cache", "{}", "cache_dir"},
};

START_TEST(a_bad_config_exits_78)
{
    test_write("config.json", bad_configs[_i].config);
    assert_refused(78, bad_configs[_i].message, "%s", bad_configs[_i].line);
}
END_TEST

START_TEST(a_server_does_not_replace_a_file_with_its_socket)
{
    test_write("precious", "mine");
    assert_refused(1, "is not a socket", "flexps-server --state-dir state --listen ipc://precious");
    ck_assert_str_eq(test_read("precious"), "mine");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("refusals");
    TCase *commands = system_case(suite, "commands");
    tcase_add_loop_test(commands, bad_usage_and_bad_input_exit_2, 0, G_N_ELEMENTS(mistakes));
    tcase_add_test(commands, skipped_lines_are_counted_and_mentioned);
    tcase_add_test(commands, no_server_exits_3_from_every_command);

    TCase *daemons = system_case(suite, "daemons");
    tcase_add_loop_test(daemons, a_bad_config_exits_78, 0, G_N_ELEMENTS(bad_configs));
    tcase_add_test(daemons, a_server_does_not_replace_a_file_with_its_socket);
    return suite;
}
