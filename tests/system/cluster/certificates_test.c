/* Certificates over time: old ones, replacing them under running daemons, and their expiry. */
#include "proto/net/transport.h"
#include "tests/support/system/http.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/tls_cluster.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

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

static double expiry_of_server(const char *user)
{
    return fps_json_number_at(system_json(command_run(0, "flexpsctl status --json %s", user)->out),
                              "certificate.expires_unix");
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
    double old = expiry_of_server(user);
    tls_cluster_renew("ca", "server", "server");
    AWAIT(expiry_of_server(user) < old);
}
END_TEST

static void await_both(const char *const urls[2], const char *folder, bool connects)
{
    AWAIT(tls_cluster_connects(urls[0], folder) == connects);
    AWAIT(tls_cluster_connects(urls[1], folder) == connects);
}

/* The three steps of docs/trust.md. Each is over when the servers at `urls` have taken it up. */
static void replace_authority(const char *const urls[2], const char *check)
{
    static const char *const folders[] = {"server", "user", "worker", "shards"};
    static const char *const roles[] = {"server", "user", "worker", "server"};
    command_run(0, "flexpsctl tls init new-ca");
    const char *only_new = test_read("new-ca/ca.pem");
    tls_cluster_trust("new-ca", "ca", "new-ca");
    command_run(0, "flexpsctl tls issue new-ca new --role user --output new");
    tls_cluster_trust("old", "new-ca", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        tls_cluster_trust(folders[i], "new-ca", NULL);
    await_both(urls, "new", true);

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        tls_cluster_renew("new-ca", roles[i], folders[i]);
        command_run(0, "%s", check);
    }
    test_write("new/ca.pem", only_new);
    await_both(urls, "new", true);

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        test_write(test_format("%s/ca.pem", folders[i]), only_new);
    await_both(urls, "old", false);
}

START_TEST(the_authority_is_replaced_under_running_daemons)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    const struct cluster *cluster = &secure.cluster;
    command_run(0, "flexpsctl tls issue ca node-2 --role server --output shards");
    command_run(0, "flexpsctl tls issue ca old --role user --output old");
    struct command *worker =
        command_start("flexps-worker %s", tls_cluster_options(cluster, secure.tls_url, "worker"));
    struct command *shards = command_start("flexps-server --join %s --listen " ANY_PORT
                                           " --tls-dir shards --token-file %s/admin.token",
                                           secure.tls_url, cluster->state_dir);
    cluster_await_servers(cluster, 2);
    cluster_await_workers(cluster, 1);

    const char *user = tls_cluster_options(cluster, secure.tls_url, "user");
    replace_authority((const char *[]){secure.tls_url, word_after(shards, "listening on ")},
                      test_format("flexpsctl %s status", user));
    AWAIT(count_in_log(worker, "joined") > 1 && count_in_log(shards, "joined") > 1);
    cluster_await_servers(cluster, 2);
    json_t *summary =
        system_json(command_run(0, "flexpsctl %s run %s --json", user, job_generated(16))->out);
    assert_number(summary, "servers", 2);
    ck_assert_ptr_null(strstr(test_read("generated-out/events.jsonl"), "job_restarted"));

    assert_refused(6, "it refused our certificate as another authority's",
                   "flexpsctl status %s --tls-dir old", user);
    g_autoptr(fps_subscription) events = fps_subscription_new(secure.events_url);
    fps_subscription_use_tls(events, "user");
    g_autoptr(GBytes) message = NULL;
    AWAIT((command_run(0, "flexpsctl %s run %s --output out%u", user, job_tiny(), g_random_int()),
           message = fps_subscription_next(events, 10)) != NULL);
}
END_TEST

/* Returns once a daemon that dials nobody has acted on the folder as it is now. That is
 * when it begins the second look from now. */
static void await_look(const char *folder)
{
    int events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    ck_assert_int_ge(inotify_add_watch(events, test_format("%s/ca.pem", folder), IN_OPEN), 0);
    struct inotify_event event;
    for (int opened = 0; opened < 2; opened++)
        AWAIT(read(events, &event, sizeof event) > 0);
    close(events);
}

START_TEST(a_half_replaced_folder_keeps_the_old_certificate_and_is_logged_once)
{
    tls_cluster_issue_certificates();
    struct command *server;
    const char *user = start_server(&server, "");
    double old = expiry_of_server(user);
    command_run(0, "flexpsctl tls issue ca head --role server --output next --days 1000");
    command_run(0, "!mv next/cert.pem server");
    command_await_text(server, KEPT);
    await_look("server");
    ck_assert_double_eq(expiry_of_server(user), old);
    ck_assert_uint_eq(count_in_log(server, "not the key of the certificate beside it; " KEPT), 1);
    command_run(0, "!mv next/key.pem server");
    AWAIT(expiry_of_server(user) > old);
    double renewed = expiry_of_server(user);

    tls_cluster_renew("ca", "worker", "server");
    command_await_text(server, "--role server; " KEPT);
    ck_assert_double_eq(expiry_of_server(user), renewed);
    command_run(0, "!rm -r server");
    command_await_text(server, "flexpsctl tls issue makes one; " KEPT);
    ck_assert_double_eq(expiry_of_server(user), renewed);
}
END_TEST

/* Reading a FIFO blocks, as reading from a stalled file system does. */
START_TEST(a_server_accepts_while_its_folder_cannot_be_read)
{
    tls_cluster_issue_certificates();
    struct command *server;
    const char *user = start_server(&server, "");
    ck_assert_int_eq(mkfifo("stalled", 0600), 0);
    int writer = open("stalled", O_RDWR | O_CLOEXEC);
    command_run(0, "!mv stalled server/ca.pem");
    command_run(0, "flexpsctl status %s", user);
    command_kill(server);
    close(writer);
}
END_TEST

START_TEST(a_dialler_keeps_its_certificate_while_the_folder_is_half_replaced)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    ck_assert(tls_cluster_connects(secure.tls_url, "user"));
    test_write("user/cert.pem", test_read("worker/cert.pem"));
    ck_assert(tls_cluster_connects(secure.tls_url, "user"));
    command_run(0, "flexpsctl tls init other-ca");
    tls_cluster_renew("other-ca", "user", "user");
    ck_assert(!tls_cluster_connects(secure.tls_url, "user"));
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
    tcase_add_test(replacing, a_server_accepts_while_its_folder_cannot_be_read);
    tcase_add_test(replacing, a_dialler_keeps_its_certificate_while_the_folder_is_half_replaced);

    TCase *expiring = system_case(suite, "expiring");
    tcase_add_loop_test(expiring, a_near_expiry_is_reported_everywhere, 0, G_N_ELEMENTS(lifetimes));
    tcase_add_test(expiring, an_expiring_authority_that_signed_nothing_in_use_is_no_reason_to_warn);
    tcase_add_test(expiring, the_expiry_is_a_metric);
    return suite;
}
