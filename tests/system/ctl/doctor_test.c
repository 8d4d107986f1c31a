/* flexpsctl doctor names each problem, and how to fix it. */
#include "tests/support/hosts.h"
#include "tests/support/system/tls_cluster.h"

#include "proto/rpc/client.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Runs doctor, which here never reads this machine's own configs. */
static json_t *doctor(int status, const char *options)
{
    g_mkdir_with_parents("etc", 0700);
    g_mkdir_with_parents("credstore", 0700);
    return system_json(
        command_run(status, "flexpsctl doctor --json --config-dir etc --credstore credstore %s",
                    options)
            ->out);
}

static void assert_finding(const json_t *findings, const char *check, const char *state,
                           const char *part)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (strcmp(fps_json_text_at(finding, "check"), check) == 0 &&
            strcmp(fps_json_text_at(finding, "state"), state) == 0 &&
            strstr(fps_json_text_at(finding, "found"), part) != NULL) {
            ck_assert((*fps_json_text_at(finding, "fix") == '\0') == (strcmp(state, "ok") == 0));
            return;
        }
    }
    ck_abort_msg("no %s of %s says \"%s\" in %.3000s", state, check, part,
                 fps_json_pretty(findings));
}

static void install_credentials(const char *daemon, const char *folder, const char *token)
{
    for (const char *const *name = (const char *const[]){"ca.pem", "cert.pem", "key.pem", NULL};
         *name != NULL; name++)
        chmod(test_write(test_format("credstore/flexps-%s.%s", daemon, *name),
                         test_read(test_format("%s/%s", folder, *name))),
              0600);
    if (token != NULL)
        chmod(test_write(test_format("credstore/flexps-%s.token", daemon), test_read(token)), 0600);
}

START_TEST(a_client_learns_what_is_wrong_with_its_address_token_or_certificate)
{
    struct tls_cluster secure = tls_cluster_start("ipc://events.sock");
    const char *options = tls_cluster_options(&secure.cluster, secure.tls_url, "user");
    assert_finding(doctor(1, options), "cluster workers", "problem", "none");
    cluster_start_worker(&secure.cluster, 1, NULL);
    cluster_await_workers(&secure.cluster, 1);
    const json_t *healthy = doctor(0, options);
    assert_finding(healthy, "client certificate", "ok", "valid until");
    assert_finding(healthy, "cluster versions", "ok", "everywhere");
    ck_assert_ptr_nonnull(system_json_find(healthy, "check", "cluster disk"));

    assert_finding(doctor(1, ""), "client address", "problem", "nobody.sock");
    assert_finding(doctor(1, "--server head:7411"), "client address", "problem", "head:7411");
    assert_finding(doctor(1, test_format("--server %s", secure.tls_url)), "client credentials",
                   "problem", "--t");
    const char *remote =
        test_format("--server %s --token-file wrong.token --tls-dir user", secure.tls_url);
    assert_finding(doctor(1, remote), "client token", "problem", "wrong.token");
    chmod(test_write("wrong.token", "0123456789abcdef0123456789abcdef"), 0644);
    assert_finding(doctor(1, remote), "client credentials", "problem", "token");
    assert_finding(doctor(1, remote), "client token", "warning", "open to every user");
    assert_finding(doctor(1, tls_cluster_options(&secure.cluster, secure.tls_url, "worker")),
                   "cluster status", "problem", "worker");

    command_run(0, "!rm -r user");
    command_run(0, "flexpsctl tls issue ca ada --role user --output user --days 7");
    assert_finding(doctor(0, options), "client certificate", "warning", "expires soon");
    test_write("user/key.pem", test_read("worker/key.pem"));
    assert_finding(doctor(1, options), "client certificate", "problem", "key.pem");
}
END_TEST

START_TEST(the_configs_are_checked_with_their_credentials)
{
    struct tls_cluster secure = tls_cluster_start("ipc://events.sock");
    test_write("etc/server.json", "{\"listen\": \"tls+tcp://127.0.0.1:0\", \"state_dir\": \".\"}");
    test_write("etc/worker.json", test_format("{\"server\": \"%s\"}", secure.tls_url));
    const json_t *bare = doctor(1, "");
    assert_finding(bare, "server config", "problem", "needs a certificate");
    assert_finding(bare, "worker config", "problem", "needs a certificate");

    install_credentials("server", "server", NULL);
    install_credentials("worker", "worker",
                        test_format("%s/worker.token", secure.cluster.state_dir));
    const json_t *fixed = doctor(1, "");
    assert_finding(fixed, "server certificate", "ok", "valid until");
    assert_finding(fixed, "worker address", "ok", "accepts the token");
    test_write("etc/server.json",
               test_format("{\"listen\": [\"%s\", \"ipc://down.sock\"], \"state_dir\": \"../%s\"}",
                           secure.tls_url, secure.cluster.state_dir));
    assert_finding(doctor(1, ""), "server address", "ok", secure.tls_url);
    assert_finding(doctor(1, ""), "server address", "problem", "down.sock");
    test_write("credstore/flexps-worker.token", "0123456789abcdef0123456789abcdef");
    assert_finding(doctor(1, ""), "worker credentials", "problem", "token");
}
END_TEST

static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 64) == 0);
    return fd;
}

START_TEST(a_named_server_is_the_only_one_dialled)
{
    struct cluster cluster = cluster_start(1, NULL);
    int bystander = listen_at("other.sock");
    const char *other = test_format("ipc://%s", test_path("other.sock"));
    test_write("etc/server.json",
               test_format("{\"listen\": \"%s\", \"advertise\": \"%s\", \"state_dir\": \".\"}",
                           other, other));
    test_write("etc/worker.json", test_format("{\"server\": \"%s\"}", other));
    const json_t *findings = doctor(0, test_format("--server %s", cluster.url));
    assert_finding(findings, "client address", "ok", cluster.url);
    assert_finding(findings, "worker config", "ok", "is valid");
    ck_assert_int_lt(accept(bystander, NULL, NULL), 0);
    close(bystander);
}
END_TEST

static void join(fps_client *client, const struct fps_heartbeat_request *heartbeat)
{
    g_autoptr(GError) error = NULL;
    struct fps_heartbeat_reply reply = {0};
    assert_ok(fps_client_call(client, FPS_WORKER_HEARTBEAT, heartbeat, &reply, FPS_BULK_MS, &error),
              error);
    fps_wire_clear(&fps_heartbeat_reply_schema, &reply);
}

START_TEST(another_version_or_cpu_is_pointed_out)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 600");
    g_autoptr(fps_client) client = fps_client_new(cluster.url, NULL);
    join(client, &(struct fps_heartbeat_request){.incarnation = 7,
                                                 .name = (char *)"old",
                                                 .threads = 1,
                                                 .version = (char *)"0.0.1",
                                                 .cpu = (char *)"Z80"});
    const json_t *findings = doctor(0, test_format("--server %s", cluster.url));
    assert_finding(findings, "cluster versions", "warning", "old has 0.0.1");
    assert_finding(findings, "cluster workers", "warning", "old has Z80");
}
END_TEST

START_TEST(a_full_disk_is_a_problem)
{
    const char *script =
        test_format("mount -t tmpfs -o size=1m none tmp; %s doctor --config-dir tmp",
                    test_build_path("flexpsctl"));
    const char *table = command_run(1, "!unshare --mount sh -ec '%s'", script)->out;
    ck_assert_msg(g_regex_match_simple("client disk +problem .*/tmp has only .*\n +fix +set TMPDIR",
                                       table, 0, 0),
                  "%s", table);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("doctor");
    TCase *tcase = system_case(suite, "doctor");
    tcase_add_test(tcase, a_client_learns_what_is_wrong_with_its_address_token_or_certificate);
    tcase_add_test(tcase, the_configs_are_checked_with_their_credentials);
    tcase_add_test(tcase, a_named_server_is_the_only_one_dialled);
    tcase_add_test(tcase, another_version_or_cpu_is_pointed_out);
    test_add_unless(test_lacks_mounts(), tcase, a_full_disk_is_a_problem);
    return suite;
}
