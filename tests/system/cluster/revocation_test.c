/* Revoking certificates: the list, whom it keeps out, and the connections that it closes. */
#include "proto/net/transport.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/tls_cluster.h"

#include <string.h>

#define ANY_PORT "tls+tcp://127.0.0.1:0"
#define REFUSED "it refused our certificate as revoked"
#define CLOSED(name) "closed a connection with " name ", whose certificate "
#define KEPT "; the previous certificate stays in use"

static void give_list(const char *folder)
{
    test_write(test_format("%s/crl.pem", folder), test_read("ca/crl.pem"));
}

static bool is_refused(const char *url, const char *folder)
{
    g_autoptr(fps_channel) channel = fps_channel_new();
    g_autoptr(GError) error = NULL;
    fps_channel_use_tls(channel, folder);
    return !fps_channel_dial(channel, url, &error) && g_str_equal(error->message, REFUSED);
}

static const char *url_of(struct command *server)
{
    command_await_text(server, "listening on ");
    const char *url =
        strstr(test_read(server->err_path), "listening on ") + strlen("listening on ");
    return test_format("%.*s", (int)strcspn(url, " \n"), url);
}

static const char *start_server(void)
{
    return url_of(
        command_start("flexps-server --state-dir state --listen " ANY_PORT " --tls-dir server"));
}

static struct command *start_worker(const struct tls_cluster *secure, const char *folder)
{
    struct command *worker = command_start(
        "flexps-worker %s --tls-dir %s --name %s --cache-dir cache-%s",
        tls_cluster_options(&secure->cluster, secure->tls_url, "worker"), folder, folder, folder);
    command_await_text(worker, "joined");
    return worker;
}

START_TEST(revoking_is_repeatable_and_new_folders_get_the_list)
{
    tls_cluster_issue_certificates();
    ck_assert(!g_file_test("user/crl.pem", G_FILE_TEST_EXISTS));
    assert_member(system_json(command_run(0, "flexpsctl tls revoke ca user --json")->out), "name",
                  "ada@lab");
    const char *list = test_read("ca/crl.pem");
    command_run(0, "flexpsctl tls revoke ca user/cert.pem");
    command_run(0, "flexpsctl tls issue ca ada@lab --role user --output next");
    ck_assert_str_eq(test_read("next/crl.pem"), list);

    give_list("server");
    const char *url = start_server();
    assert_refused(6, REFUSED,
                   "flexpsctl status --server %s --token-file state/user.token --tls-dir user",
                   url);
    command_run(0, "flexpsctl status --server %s --token-file state/user.token --tls-dir next",
                url);
}
END_TEST

START_TEST(only_the_authoritys_own_certificates_are_revoked)
{
    tls_cluster_issue_certificates();
    command_run(0, "flexpsctl tls init other");
    tls_cluster_trust("other", "other", "ca");
    assert_refused(2, "was not issued by the authority", "flexpsctl tls revoke other user");
    assert_refused(2, "was not issued by the authority", "flexpsctl tls revoke ca ca/ca.pem");
    assert_refused(2, "is not a certificate", "flexpsctl tls revoke ca user/key.pem");
    assert_refused(2, "is not an authority", "flexpsctl tls revoke server user");
    assert_refused(2, "usage", "flexpsctl tls revoke ca");
    ck_assert(!g_file_test("ca/crl.pem", G_FILE_TEST_EXISTS));
    test_write("ca/crl.pem", "");
    assert_refused(2, "is not a revocation list", "flexpsctl tls revoke ca user");
    assert_refused(2, "is not a revocation list",
                   "flexpsctl tls issue ca a --role user --output a");
}
END_TEST

START_TEST(revocations_at_the_same_time_are_all_kept)
{
    tls_cluster_issue_certificates();
    struct command *revoking[8];
    for (size_t i = 0; i < G_N_ELEMENTS(revoking); i++)
        command_run(0, "flexpsctl tls issue ca a --role user --output a%zu", i);
    for (size_t i = 0; i < G_N_ELEMENTS(revoking); i++)
        revoking[i] = command_start("flexpsctl tls revoke ca a%zu", i);
    for (size_t i = 0; i < G_N_ELEMENTS(revoking); i++)
        command_finish(revoking[i], 0);
    give_list("server");
    const char *url = start_server();
    for (size_t i = 0; i < G_N_ELEMENTS(revoking); i++)
        ck_assert(is_refused(url, test_format("a%zu", i)));
}
END_TEST

START_TEST(an_authority_made_with_mbedtls_revokes_and_its_list_outlives_a_new_authority)
{
    command_run(0, "!cp -r --no-preserve=mode %s/. .", test_source_path("tests/fixtures/tls-1"));
    command_run(0, "flexpsctl tls revoke ca user");
    command_run(0, "flexpsctl tls init new-ca");
    tls_cluster_trust("new-ca", "ca", "new-ca");
    give_list("new-ca");
    command_run(0, "flexpsctl tls issue new-ca a --role user --output revoked");
    command_run(0, "flexpsctl tls issue new-ca b --role user --output valid");
    command_run(0, "flexpsctl tls revoke new-ca revoked");
    command_run(0, "!cp new-ca/ca.pem new-ca/crl.pem server");
    const char *url = start_server();
    ck_assert(is_refused(url, "user"));
    ck_assert(is_refused(url, "revoked"));
    command_run(0, "flexpsctl status --server %s --token-file state/user.token --tls-dir valid",
                url);
}
END_TEST

START_TEST(a_revoked_worker_is_disconnected_and_the_others_stay)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    command_run(0, "flexpsctl tls issue ca node-2 --role worker --output other");
    struct command *worker = start_worker(&secure, "worker");
    start_worker(&secure, "other");
    command_run(0, "flexpsctl tls revoke ca worker");
    give_list("server");
    ck_assert_ptr_nonnull(strstr(command_finish(worker, 78)->err, REFUSED));
    command_await_text(secure.cluster.server, CLOSED("node-1") "is revoked");
    ctl_run(&secure.cluster, 0, "run %s", job_tiny());
    ck_assert_ptr_null(strstr(test_read(secure.cluster.server->err_path), CLOSED("node-2")));
}
END_TEST

START_TEST(a_revoked_subscriber_is_disconnected)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    start_worker(&secure, "worker");
    g_autoptr(fps_subscription) events = fps_subscription_new(secure.events_url);
    fps_subscription_use_tls(events, "user");
    g_autoptr(GBytes) message = NULL;
    AWAIT((ctl_run(&secure.cluster, 0, "run %s --output out%u", job_tiny(), g_random_int()),
           message = fps_subscription_next(events, 10)) != NULL);
    command_run(0, "flexpsctl tls revoke ca user");
    give_list("server");
    command_await_text(secure.cluster.server, CLOSED("ada@lab") "is revoked");
    ck_assert(is_refused(secure.events_url, "user"));
}
END_TEST

START_TEST(a_shard_server_disconnects_a_revoked_caller)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    command_run(0, "flexpsctl tls issue ca node-2 --role server --output shards");
    struct command *shards = command_start("flexps-server --join %s --listen " ANY_PORT
                                           " --tls-dir shards --token-file %s/admin.token",
                                           secure.tls_url, secure.cluster.state_dir);
    command_run(0, "flexpsctl tls revoke ca user");
    g_autoptr(fps_channel) channel = fps_channel_new();
    fps_channel_use_tls(channel, "user");
    ck_assert(fps_channel_dial(channel, url_of(shards), NULL));
    give_list("shards");
    command_await_text(shards, CLOSED("ada@lab") "is revoked");
    fps_channel_await_hangup(channel);
    ck_assert(is_refused(url_of(shards), "user"));
}
END_TEST

START_TEST(a_revoked_server_is_left_and_refused)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    struct command *worker = start_worker(&secure, "worker");
    command_run(0, "flexpsctl tls revoke ca server");
    give_list("worker");
    give_list("user");
    ck_assert_ptr_nonnull(strstr(command_finish(worker, 78)->err, CLOSED("head") "is revoked"));
    const char *user = tls_cluster_options(&secure.cluster, secure.tls_url, "user");
    assert_refused(6, "its certificate is revoked", "flexpsctl status %s", user);

    give_list("server");
    const struct command *doctor =
        command_run(1, "flexpsctl doctor --config-dir ca --credstore ca %s --tls-dir server", user);
    ck_assert_ptr_nonnull(strstr(doctor->out, "the certificate in server is revoked"));
}
END_TEST

START_TEST(dropping_an_authority_disconnects_its_holders)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    command_run(0, "flexpsctl tls init other-ca");
    command_run(0, "flexpsctl tls issue other-ca guest --role worker --output guest");
    tls_cluster_trust("guest", "ca", "other-ca");
    tls_cluster_trust("server", "ca", "other-ca");
    AWAIT(tls_cluster_connects(secure.tls_url, "guest"));
    struct command *worker = start_worker(&secure, "guest");
    tls_cluster_trust("server", "ca", NULL);
    ck_assert_ptr_nonnull(strstr(command_finish(worker, 78)->err, "as another authority's"));
    command_await_text(secure.cluster.server, CLOSED("guest") "is from another authority");
}
END_TEST

/* Changes a byte of the signature, which comes last. */
static const char *with_wrong_signature(const char *list)
{
    g_autofree char *text = g_strdup(list);
    char *at = strstr(text, "\n-----END") - 20;
    at -= *at == '\n';
    *at = *at == 'A' ? 'B' : 'A';
    return test_format("%s", text);
}

START_TEST(a_damaged_list_leaves_the_last_one_in_force)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    command_run(0, "flexpsctl tls revoke ca user");
    give_list("server");
    AWAIT(is_refused(secure.tls_url, "user"));
    const char *list = test_read("ca/crl.pem");
    test_write("server/crl.pem", test_format("%.100s", list));
    command_await_text(secure.cluster.server, "crl.pem is not a revocation list" KEPT);
    test_write("server/crl.pem", with_wrong_signature(list));
    command_await_text(secure.cluster.server, "not signed by the authority that it names" KEPT);
    ck_assert(is_refused(secure.tls_url, "user"));
    ck_assert(tls_cluster_connects(secure.tls_url, "worker"));
    assert_refused(78, "crl.pem is not signed",
                   "flexps-server --state-dir other --listen " ANY_PORT " --tls-dir server");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("revocation");
    TCase *lists = system_case(suite, "lists");
    tcase_add_test(lists, revoking_is_repeatable_and_new_folders_get_the_list);
    tcase_add_test(lists, only_the_authoritys_own_certificates_are_revoked);
    tcase_add_test(lists, revocations_at_the_same_time_are_all_kept);
    tcase_add_test(lists,
                   an_authority_made_with_mbedtls_revokes_and_its_list_outlives_a_new_authority);
    tcase_add_test(lists, a_damaged_list_leaves_the_last_one_in_force);

    TCase *closing = system_case(suite, "closing");
    tcase_add_test(closing, a_revoked_worker_is_disconnected_and_the_others_stay);
    tcase_add_test(closing, a_revoked_subscriber_is_disconnected);
    tcase_add_test(closing, a_shard_server_disconnects_a_revoked_caller);
    tcase_add_test(closing, a_revoked_server_is_left_and_refused);
    tcase_add_test(closing, dropping_an_authority_disconnects_its_holders);
    return suite;
}
