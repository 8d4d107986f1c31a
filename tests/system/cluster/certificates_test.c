/* Certificates over time: old ones, replacing them under running daemons, and their expiry. */
#include "proto/net/transport.h"
#include "tests/support/system/http.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/tls_cluster.h"

#include <string.h>

#define ANY_PORT "tls+tcp://127.0.0.1:0"
#define KEPT "the previous certificate stays in use"

static unsigned count_in_log(const struct command *command, const char *part)
{
    unsigned count = 0;
    for (const char *at = test_read(command->err_path); (at = strstr(at, part)) != NULL; at++)
        count++;
    return count;
}

static const char *word_after(struct command *command, const char *label)
{
    command_await_text(command, label);
    const char *word = strstr(test_read(command->err_path), label) + strlen(label);
    return test_format("%.*s", (int)strcspn(word, " \n"), word);
}

/* Returns the options that reach it with the certificate in "user". */
static const char *start_server(struct command **server, const char *options)
{
    *server = command_start(
        "flexps-server --state-dir state --listen " ANY_PORT " --tls-dir server %s", options);
    return test_format("--server %s --token-file state/admin.token --tls-dir user",
                       word_after(*server, "listening on "));
}

START_TEST(folders_made_with_mbedtls_work_and_their_authority_still_issues)
{
    command_run(0, "!cp -r --no-preserve=mode %s/. .", test_source_path("tests/fixtures/tls-1"));
    struct command *server;
    const char *user = start_server(&server, "");
    command_run(0, "flexpsctl status %s", user);
    tls_cluster_renew("ca", "user", "user");
    command_run(0, "flexpsctl status %s", user);
    command_run(0, "!cp %s/cert.pem %s/key.pem user", test_source_path("tests/fixtures/tls-1/user"),
                test_source_path("tests/fixtures/tls-1/user"));
    tls_cluster_renew("ca", "server", "server");
    json_t *status = system_json(command_run(0, "flexpsctl status --json %s", user)->out);
    ck_assert_ptr_null(strstr(fps_json_text_at(status, "certificate.text"), "9999"));
}
END_TEST

/* The three steps of docs/trust.md. */
static void replace_authority(const char *const *folders, const char *const *roles, size_t count,
                              const char *check)
{
    command_run(0, "flexpsctl tls init new-ca");
    const char *only_new = test_read("new-ca/ca.pem");
    tls_cluster_trust("new-ca", "ca", "new-ca");
    for (size_t i = 0; i < count; i++)
        tls_cluster_trust(folders[i], "new-ca", NULL);
    for (size_t i = 0; i < count; i++) {
        tls_cluster_renew("new-ca", roles[i], folders[i]);
        command_run(0, "%s", check);
    }
    for (size_t i = 0; i < count; i++)
        test_write(test_format("%s/ca.pem", folders[i]), only_new);
}

static bool connects(const char *url, const char *folder)
{
    g_autoptr(fps_channel) channel = fps_channel_new();
    fps_channel_use_tls(channel, folder);
    return fps_channel_dial(channel, url, NULL);
}

START_TEST(the_authority_is_replaced_under_running_daemons)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    const struct cluster *cluster = &secure.cluster;
    command_run(0, "flexpsctl tls issue ca node-2 --role server --output shards");
    command_run(0, "flexpsctl tls issue ca old --role user --output old");
    command_start("flexps-worker %s", tls_cluster_options(cluster, secure.tls_url, "worker"));
    struct command *shards = command_start("flexps-server --join %s --listen " ANY_PORT
                                           " --tls-dir shards --token-file %s/admin.token",
                                           secure.tls_url, cluster->state_dir);
    cluster_await_servers(cluster, 2);
    cluster_await_workers(cluster, 1);

    const char *user = tls_cluster_options(cluster, secure.tls_url, "user");
    replace_authority((const char *[]){"server", "user", "worker", "shards"},
                      (const char *[]){"server", "user", "worker", "server"}, 4,
                      test_format("flexpsctl %s status", user));
    json_t *summary =
        system_json(command_run(0, "flexpsctl %s run %s --json", user, job_generated(16))->out);
    assert_number(summary, "servers", 2);
    ck_assert_ptr_null(strstr(test_read("generated-out/events.jsonl"), "job_restarted"));

    tls_cluster_trust("old", "ca", "new-ca");
    assert_refused(6, "it refused our certificate as another authority's",
                   "flexpsctl status %s --tls-dir old", user);
    ck_assert(!connects(word_after(shards, "listening on "), "old"));
    g_autoptr(fps_subscription) events = fps_subscription_new(secure.events_url);
    fps_subscription_use_tls(events, "user");
    g_autoptr(GBytes) message = NULL;
    AWAIT((command_run(0, "flexpsctl %s run %s --output out%u", user, job_tiny(), g_random_int()),
           message = fps_subscription_next(events, 10)) != NULL);
}
END_TEST

static double expiry_of_server(const char *user)
{
    return fps_json_number_at(system_json(command_run(0, "flexpsctl status --json %s", user)->out),
                              "certificate.expires_unix");
}

START_TEST(a_half_replaced_folder_keeps_the_old_certificate_and_is_logged_once)
{
    tls_cluster_issue_certificates();
    struct command *server;
    const char *user = start_server(&server, "");
    double old = expiry_of_server(user);
    command_run(0, "flexpsctl tls issue ca head --role server --output next --days 1000");
    command_run(0, "!mv next/cert.pem server");
    ck_assert_double_eq(expiry_of_server(user), old);
    ck_assert_double_eq(expiry_of_server(user), old);
    ck_assert_uint_eq(count_in_log(server, "not the key of the certificate beside it; " KEPT), 1);
    command_run(0, "!mv next/key.pem server");
    double renewed = expiry_of_server(user);
    ck_assert_double_gt(renewed, old);

    tls_cluster_renew("ca", "worker", "server");
    ck_assert_double_eq(expiry_of_server(user), renewed);
    command_run(0, "!rm -r server");
    ck_assert_double_eq(expiry_of_server(user), renewed);
    ck_assert_uint_eq(count_in_log(server, KEPT), 3);
}
END_TEST

START_TEST(a_dialler_keeps_its_certificate_while_the_folder_is_half_replaced)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    ck_assert(connects(secure.tls_url, "user"));
    test_write("user/cert.pem", test_read("worker/cert.pem"));
    ck_assert(connects(secure.tls_url, "user"));
    command_run(0, "flexpsctl tls init other-ca");
    tls_cluster_renew("other-ca", "user", "user");
    ck_assert(!connects(secure.tls_url, "user"));
}
END_TEST

static const struct {
    unsigned authority_days, days;
    const char *advice; /* NULL if there is no warning */
} lifetimes[] = {
    {100, 31, NULL},
    {100, 29, "issue a new one"},
    {29, 100, "make a new authority"},
};

static void assert_warns(const char *text, const char *advice)
{
    ck_assert_msg((strstr(text, "expires soon") != NULL) == (advice != NULL) &&
                      (advice == NULL || strstr(text, advice) != NULL),
                  "wrong warning in: %s", text);
}

START_TEST(a_near_expiry_is_reported_everywhere)
{
    const char *advice = lifetimes[_i].advice;
    command_run(0, "flexpsctl tls init ca --days %u", lifetimes[_i].authority_days);
    for (const char *const *role = (const char *[]){"server", "worker", "user", NULL}; *role;
         role++)
        command_run(0, "flexpsctl tls issue ca a --role %s --output %s --days %u", *role, *role,
                    lifetimes[_i].days);
    struct command *server;
    const char *user = start_server(&server, "");
    assert_warns(test_read(server->err_path), advice);
    struct command *worker =
        command_start("flexps-worker %s --token-file state/worker.token --tls-dir worker", user);
    command_await_text(worker, "joined");
    assert_warns(test_read(worker->err_path), advice);
    const struct command *status = command_run(0, "flexpsctl status %s", user);
    assert_warns(status->out, advice);
    assert_warns(status->err, advice);

    const struct command *doctor =
        command_run(0, "flexpsctl doctor --json --config-dir ca --credstore ca %s", user);
    assert_member(system_json_find(system_json(doctor->out), "check", "cluster certificate"),
                  "state", advice != NULL ? "warning" : "ok");
    ck_assert_str_eq(doctor->err, "");
    ck_assert_uint_eq(count_in_log(server, "expires soon"), advice != NULL);
}
END_TEST

START_TEST(an_expiring_authority_that_signed_nothing_in_use_is_no_reason_to_warn)
{
    tls_cluster_issue_certificates();
    command_run(0, "flexpsctl tls init old-ca --days 1");
    tls_cluster_trust("server", "old-ca", "ca");
    struct command *server;
    start_server(&server, "");
    assert_warns(test_read(server->err_path), NULL);
}
END_TEST

START_TEST(the_expiry_is_a_metric)
{
    tls_cluster_issue_certificates();
    struct command *server;
    const char *user = start_server(&server, "--metrics 127.0.0.1:0");
    const char *sample =
        test_format("\nflexps_certificate_expiry_time_seconds %.0f\n", expiry_of_server(user));
    AWAIT(strstr(http_get(http_port(server), "/metrics"), sample) != NULL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("certificates");
    TCase *replacing = system_case(suite, "replacing");
    tcase_add_test(replacing, folders_made_with_mbedtls_work_and_their_authority_still_issues);
    tcase_add_test(replacing, the_authority_is_replaced_under_running_daemons);
    tcase_add_test(replacing, a_half_replaced_folder_keeps_the_old_certificate_and_is_logged_once);
    tcase_add_test(replacing, a_dialler_keeps_its_certificate_while_the_folder_is_half_replaced);

    TCase *expiring = system_case(suite, "expiring");
    tcase_add_loop_test(expiring, a_near_expiry_is_reported_everywhere, 0, G_N_ELEMENTS(lifetimes));
    tcase_add_test(expiring, an_expiring_authority_that_signed_nothing_in_use_is_no_reason_to_warn);
    tcase_add_test(expiring, the_expiry_is_a_metric);
    return suite;
}
