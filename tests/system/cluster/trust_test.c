/* Tokens, file modes, and which source of a setting wins. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <string.h>
#include <sys/stat.h>

static const char *token_of(const struct cluster *cluster, const char *role)
{
    return test_format("%s/%s.token", cluster->state_dir, role);
}

static const char *over_tcp(const struct cluster *cluster, const char *role)
{
    return test_format("--server %s --token-file %s", cluster->tcp_url, token_of(cluster, role));
}

START_TEST(the_right_tokens_run_a_job_over_tcp)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct command *worker = command_start("flexps-worker %s", over_tcp(&cluster, "worker"));
    command_await_text(worker, "joined");
    command_run(0, "flexpsctl %s run %s", over_tcp(&cluster, "user"), job_tiny());
    assert_tiny_ranks("tiny-out");
    command_run(0, "flexpsctl %s events user/tiny --follow", over_tcp(&cluster, "admin"));
    command_run(0, "FLEXPS_TOKEN_FILE=%s flexpsctl --server %s show tiny",
                token_of(&cluster, "user"), cluster.tcp_url);
    const char *secret = test_format("%.16s", test_read(token_of(&cluster, "worker")));
    ck_assert_ptr_null(strstr(test_read(worker->err_path), secret));
    ck_assert_ptr_null(strstr(test_read(cluster.server->err_path), secret));
}
END_TEST

START_TEST(a_missing_or_wrong_token_is_refused)
{
    struct cluster cluster = cluster_start(0, NULL);
    test_write(token_of(&cluster, "wrong"), "a guess\n");
    assert_refused(6, "tcp needs a token", "flexpsctl --server %s jobs", cluster.tcp_url);
    assert_refused(78, "tcp needs a token", "flexps-worker --server %s", cluster.tcp_url);
    const char *wrong = over_tcp(&cluster, "wrong");
    assert_refused(6, "not one of this server's", "flexpsctl %s run %s", wrong, job_tiny());
    assert_refused(78, "not one of this server's", "flexps-worker %s", wrong);
    assert_number(system_json(command_run(6, "flexpsctl %s status --json", wrong)->out), "status",
                  6);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "events")), 0);
}
END_TEST

START_TEST(a_token_serves_its_own_role_only)
{
    struct cluster cluster = cluster_start(0, NULL);
    assert_refused(6, "a worker token may not", "flexpsctl %s run %s --detach",
                   over_tcp(&cluster, "worker"), job_tiny());
    assert_refused(78, "a user token may not", "flexps-worker %s", over_tcp(&cluster, "user"));
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "events")), 0);
}
END_TEST

static unsigned mode_of(const char *path)
{
    struct stat info;
    ck_assert_msg(stat(path, &info) == 0, "%s is missing", path);
    return info.st_mode & 0777;
}

START_TEST(tokens_are_private_distinct_and_persistent)
{
    static const char *const roles[] = {"admin", "user", "worker"};
    mode_t old_mask = umask(0);
    struct cluster cluster = cluster_start(0, NULL);
    umask(old_mask);
    ck_assert_uint_eq(mode_of(cluster.state_dir), 0700);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        ck_assert_uint_eq(mode_of(token_of(&cluster, roles[i])), 0600);
        ck_assert(!g_str_equal(test_read(token_of(&cluster, roles[i])),
                               test_read(token_of(&cluster, roles[(i + 1) % 3]))));
    }
    test_write("copy.token", test_read(token_of(&cluster, "user")));
    command_stop(cluster.server);
    cluster_start_server(&cluster);
    command_run(0, "flexpsctl status --server %s --token-file copy.token", cluster.tcp_url);
}
END_TEST

START_TEST(a_socket_is_private_unless_configured)
{
    struct cluster private = cluster_start(0, NULL);
    ck_assert_uint_eq(mode_of(private.socket_path), 0600);
    ck_assert_uint_eq(mode_of(test_format("%s.events", private.socket_path)), 0600);
    ck_assert_uint_eq(mode_of(cluster_start(0, "\"socket_mode\": \"0660\"").socket_path), 0660);
    command_stop(private.server);
    ck_assert(!g_file_test(private.socket_path, G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(listening_beyond_loopback_can_be_allowed)
{
    json_t *config = system_json(
        command_run(0, "flexps-server --check-config --state-dir state --insecure-plaintext "
                       "--listen tcp://0.0.0.0:7411")
            ->out);
    assert_member(config, "events_listen", "tcp://0.0.0.0:7412");
    ck_assert(!g_file_test("state", G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(flags_override_the_environment_which_overrides_the_config)
{
    test_write("etc/worker.json", "{\"server\": \"ipc://config\", \"cache_dir\": \"cache\"}");
    const char *line = "flexps-worker --config etc/worker.json --check-config";
    const char *out = command_run(0, "FLEXPS_SERVER= %s", line)->out;
    assert_contains(out, "ipc://config");
    assert_contains(out, "/etc/cache");
    assert_contains(command_run(0, "FLEXPS_SERVER=ipc://variable %s", line)->out, "ipc://variable");
    assert_contains(
        command_run(0, "FLEXPS_SERVER=ipc://variable %s --server ipc://flag", line)->out,
        "ipc://flag");

    struct cluster cluster = cluster_start(0, NULL);
    command_run(0, "FLEXPS_TOKEN_FILE=%s flexpsctl %s status", token_of(&cluster, "worker"),
                over_tcp(&cluster, "user"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trust");
    TCase *tokens = system_case(suite, "tokens");
    tcase_add_test(tokens, the_right_tokens_run_a_job_over_tcp);
    tcase_add_test(tokens, a_missing_or_wrong_token_is_refused);
    tcase_add_test(tokens, a_token_serves_its_own_role_only);
    tcase_add_test(tokens, tokens_are_private_distinct_and_persistent);

    TCase *settings = system_case(suite, "settings");
    tcase_add_test(settings, a_socket_is_private_unless_configured);
    tcase_add_test(settings, listening_beyond_loopback_can_be_allowed);
    tcase_add_test(settings, flags_override_the_environment_which_overrides_the_config);
    return suite;
}
