/* Adding, replacing and revoking tokens while the cluster runs. */
#include "proto/rpc/call.h"
#include "tests/support/system/events.h"
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/recording_proxy.h"

#include <sys/stat.h>
#include <unistd.h>

#define REFUSED "revoked or replaced"

static fps_channel *connect_as(const char *url, const char *token_file)
{
    fps_channel *channel = fps_channel_new();
    struct fps_credentials credentials = {.has_token = true};
    g_autoptr(GError) error = NULL;
    assert_ok(fps_token_load(token_file, &credentials.token, &error) &&
                  fps_channel_dial(channel, url, &error) &&
                  fps_channel_authenticate(channel, url, &credentials, &error),
              error);
    return channel;
}

/* Any server answers this to a user, with FPS_STALE. */
static bool is_open(fps_channel *channel)
{
    g_autoptr(GError) error = NULL;
    fps_channel_call(channel, FPS_TABLE_PULL, NULL, &(struct fps_rows_reply){0}, FPS_QUICK_MS,
                     &error);
    return fps_error_status(error) == FPS_STALE;
}

static void copy_file(const char *from, const char *to)
{
    test_write(to, test_read(from));
}

START_TEST(a_token_that_is_replaced_or_revoked_closes_its_connections_on_every_server)
{
    static const char *const changes[] = {"users add ada --output new.token", "users revoke ada"};
    struct cluster cluster = identities_cluster(0, NULL);
    identities_start_shard_server(&cluster, "s1");
    struct cluster ada = identity_add(&cluster, "ada");
    identity_add(&cluster, "bo");
    const char *urls[] = {cluster.tcp_url,
                          fps_json_text_at(cluster_server_status(&cluster, "s1"), "url")};
    fps_channel *adas[2], *bos[2];
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        ck_assert(is_open(adas[i] = connect_as(urls[i], "ada.token")));
        bos[i] = connect_as(urls[i], "bo.token");
    }
    ctl_run(&cluster, 0, "%s", changes[_i]);
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        fps_channel_await_hangup(adas[i]);
        ck_assert(is_open(bos[i]));
        fps_channel_close(bos[i]);
        fps_channel_unref(bos[i]);
        fps_channel_unref(adas[i]);
    }
    assert_denied(&ada, REFUSED, "jobs");
}
END_TEST

START_TEST(a_user_keeps_what_it_owns_under_a_new_token)
{
    struct cluster cluster = identities_cluster(0, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    struct stat file;
    ck_assert(stat("ada.token", &file) == 0 && (file.st_mode & 0777) == 0600);
    cluster_submit(&ada, job_tiny());
    g_autoptr(flexps_table) table =
        identity_create(&cluster, "ada", "t", (struct flexps_spec){.width = 1});
    copy_file("ada.token", "old.token");
    struct cluster old = identity_view(&cluster, "old");

    assert_contains(ctl_run(&cluster, 0, "users add ada --output ada.token")->out, "changed ada");
    assert_denied(&old, REFUSED, "jobs");
    MUST(client_add(table, 1, 1));
    MUST(flexps_flush(table, NULL));

    ctl_run(&cluster, 0, "users revoke ada");
    assert_status(client_add(table, 1, 1), FLEXPS_DENIED, REFUSED);
    ck_assert(json_is_true(fps_json_at(identity_status(&cluster, "ada"), "revoked")));
    copy_file("ada.token", "old.token");
    identity_add(&cluster, "ada");
    assert_denied(&old, REFUSED, "jobs");
    assert_member(ctl_json(&ada, "show tiny"), "owner", "ada");
    ck_assert_float_eq(client_get(table, 1), 1);
}
END_TEST

START_TEST(a_new_token_does_not_travel_in_clear)
{
    struct cluster cluster = identities_cluster(0, NULL);
    recording_proxy *proxy = recording_proxy_open(cluster.tcp_url);
    command_run(0, "flexpsctl --server %s --token-file %s users add ada --output ada.token",
                recording_proxy_url(proxy), identity_token_path(&cluster, "admin"));
    g_autoptr(GBytes) sent = recording_proxy_close(proxy, &(size_t){0});
    const char *line = test_read("ada.token");
    const char *digits = test_format("%.64s", line + strlen(line) - 65);
    struct fps_digest secret;
    ck_assert(fps_digest_parse(digits, &secret));
    ck_assert_ptr_nonnull(memmem(fps_data_of(sent), fps_size_of(sent), "users.add", 9));
    ck_assert_ptr_null(memmem(fps_data_of(sent), fps_size_of(sent), &secret, sizeof secret));
    ck_assert_ptr_null(memmem(fps_data_of(sent), fps_size_of(sent), digits, strlen(digits)));
    struct cluster ada = identity_view(&cluster, "ada");
    assert_member(ctl_json(&ada, "status"), "user", "ada");
}
END_TEST

START_TEST(a_worker_follows_its_token_file_in_the_middle_of_a_job)
{
    struct cluster cluster = identities_cluster(0, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    ctl_run(&cluster, 0, "users add node --role worker --output node.token");
    identity_start_worker(&cluster, "w1", "node", "");
    const char *id = cluster_submit(&ada, job_endless());
    cluster_await_rounds(&ada, id, 1);
    if (_i == 0) {
        ctl_run(&cluster, 0, "users add node --output node.token");
    } else {
        ctl_run(&cluster, 0, "users add next --role worker --output node.token");
        ctl_run(&cluster, 0, "users revoke node");
    }
    cluster_await_rounds(&ada, id, fps_json_number_at(ctl_json(&ada, "show ring"), "rounds") + 500);
    assert_member(identity_status(&cluster, "node"), "role", "worker");
    ctl_run(&ada, 0, "cancel ring");
}
END_TEST

START_TEST(a_shard_server_keeps_its_shards_when_the_administrators_token_is_replaced)
{
    struct cluster cluster = identities_cluster(0, "\"name\": \"head\"");
    identities_start_shard_server(&cluster, "s1");
    ctl_run(&cluster, 0, "drain head");
    identity_add(&cluster, "ada");
    g_autoptr(flexps_table) table =
        identity_create(&cluster, "ada", "t", (struct flexps_spec){.width = 1});
    MUST(client_add(table, 1, 1));
    copy_file(identity_token_path(&cluster, "admin"), "old.token");

    command_run(0,
                "flexpsctl --server %s --token-file old.token users add admin --output new.token",
                cluster.tcp_url);
    ck_assert_str_eq(test_read(identity_token_path(&cluster, "admin")), test_read("new.token"));
    struct cluster old = identity_view(&cluster, "old");
    assert_denied(&old, REFUSED, "users");
    events_await(&cluster, "server_recovered", "s1");
    MUST(flexps_flush(table, NULL));
    identity_add(&cluster, "bo");
    g_autoptr(flexps_table) later =
        identity_create(&cluster, "bo", "t", (struct flexps_spec){.width = 1});
    MUST(client_add(later, 1, 1));
    ck_assert_float_eq(client_get(table, 1), 1);
    ck_assert_uint_eq(events_count(&cluster, "server_dead", ""), 0);
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 0);
    ctl_run(&cluster, 0, "undrain head");
}
END_TEST

START_TEST(a_refused_change_leaves_the_users_and_files_as_they_were)
{
    struct cluster cluster = identities_cluster(0, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    const char *token = test_read("ada.token"), *users = ctl_run(&cluster, 0, "users")->out;
    test_write("notes.txt", "mine");
    assert_denied(&ada, "may not call users.add", "users add ada --role admin --output ada.token");
    assert_refused(2, "is not a token", "%s",
                   ctl_line(&cluster, "users add bo --output notes.txt"));
    assert_refused(2, "unknown role", "%s",
                   ctl_line(&cluster, "users add ada --role boss --output ada.token"));
    assert_refused(2, "name", "%s", ctl_line(&cluster, "users add ../bo --output bo.token"));
    assert_refused(2, "admin.token", "%s", ctl_line(&cluster, "users revoke admin"));
    assert_refused(4, "mean \"ada\"", "%s", ctl_line(&cluster, "users revoke adda"));
    assert_refused(2, "own account", "%s", ctl_line(&cluster, "users add bo --uid %u", geteuid()));
    ck_assert_str_eq(test_read("ada.token"), token);
    ck_assert_str_eq(test_read("notes.txt"), "mine");
    ck_assert_str_eq(ctl_run(&cluster, 0, "users")->out, users);
    ctl_run(&ada, 0, "jobs");
}
END_TEST

/* The name under which the server knows a connection that this uid has made, or its refusal. */
static const char *name_of(fps_channel *channel)
{
    struct fps_json_reply reply = {0};
    g_autoptr(GError) error = NULL;
    if (!fps_channel_call(channel, FPS_SERVER_STATUS, NULL, &reply, FPS_QUICK_MS, &error))
        return test_format("%s", error->message);
    g_autofree char *json = reply.json;
    return fps_json_text_at(system_json(json), "user");
}

START_TEST(an_account_becomes_an_ordinary_user_by_calling_until_it_is_revoked)
{
    struct cluster cluster = identities_cluster(0, "\"socket_mode\": \"0666\"");
    g_autoptr(fps_channel) first = identity_dial(61000, cluster.url);
    ck_assert_str_eq(name_of(first), "uid-61000");
    assert_member(identity_status(&cluster, "uid-61000"), "role", "user");
    ck_assert(is_open(first));
    ctl_run(&cluster, 0, "users revoke uid-61000");
    fps_channel_await_hangup(first);
    g_autoptr(fps_channel) second = identity_dial(61000, cluster.url);
    assert_contains(name_of(second), "has been revoked");
    ctl_run(&cluster, 0, "users add ada --uid 61000");
    ck_assert_str_eq(name_of(second), "ada");
    fps_channel_close(second);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tokens");
    TCase *tcase = system_case(suite, "tokens");
    tcase_add_loop_test(
        tcase, a_token_that_is_replaced_or_revoked_closes_its_connections_on_every_server, 0, 2);
    tcase_add_test(tcase, a_user_keeps_what_it_owns_under_a_new_token);
    tcase_add_test(tcase, a_new_token_does_not_travel_in_clear);
    tcase_add_loop_test(tcase, a_worker_follows_its_token_file_in_the_middle_of_a_job, 0, 2);
    tcase_add_test(tcase,
                   a_shard_server_keeps_its_shards_when_the_administrators_token_is_replaced);
    tcase_add_test(tcase, a_refused_change_leaves_the_users_and_files_as_they_were);
    test_add_unless(identities_lack_uids(), tcase,
                    an_account_becomes_an_ordinary_user_by_calling_until_it_is_revoked);
    return suite;
}
