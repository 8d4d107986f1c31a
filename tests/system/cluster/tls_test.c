/* Certificates: making them, running a job with them, and all that they refuse. */
#include "proto/tls/tls_private.h"
#include "tests/support/hosts.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/tls_cluster.h"

#include <netinet/in.h>
#include <nng/protocol/reqrep0/req.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANY_PORT "tls+tcp://127.0.0.1:0"

#define start_on(hosts, host, ...)                                                                 \
    command_launch((struct test_launch){.network = test_hosts_network((hosts), (host))},           \
                   test_format(__VA_ARGS__))

START_TEST(a_job_runs_over_tls_on_three_hosts)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(test_hosts) hosts = test_hosts_new(3, &error);
    assert_ok(hosts != NULL, error);
    tls_cluster_issue_certificates();
    struct cluster cluster = cluster_new(NULL);
    const char *url = test_format("tls+tcp://%s:7411", test_hosts_address(hosts, 0));
    command_await_text(
        start_on(
            hosts, 0,
            "FLEXPS_TLS_DIR=server flexps-server --state-dir %s --listen tls+tcp://0.0.0.0:7411",
            cluster.state_dir),
        "listening");
    for (unsigned host = 1; host <= 2; host++)
        start_on(hosts, host, "flexps-worker %s --threads 1 --cache-dir cache%u",
                 tls_cluster_options(&cluster, url, "worker"), host);

    const char *own_url = test_format("tls+tcp://%s:7411", test_hosts_address(hosts, 1));
    start_on(hosts, 1,
             "flexps-server --join %s --listen %s --tls-dir server --token-file %s/admin.token",
             url, own_url, cluster.state_dir);

    const char *job = job_generated(16);
    const char *user = tls_cluster_options(&cluster, url, "user");
    AWAIT(strstr(command_finish(start_on(hosts, 2, "flexpsctl %s status", user), 0)->out,
                 ": ready") != NULL);
    json_t *summary = system_json(
        command_finish(
            start_on(hosts, 2, "flexpsctl %s run %s --set min_workers=2 --json", user, job), 0)
            ->out);
    ck_assert_uint_eq(json_array_size(fps_json_at(summary, "workers")), 2);
    assert_number(summary, "servers", 2);
    ck_assert_ptr_null(strstr(test_read("generated-out/events.jsonl"), "job_restarted"));
    command_finish(start_on(hosts, 1, "flexpsctl %s events generated --follow", user), 0);
    const char *alone =
        command_run(0, "FLEXPS_TLS_DIR=user flexpsctl run %s --local --json", job)->out;
    ck_assert_str_eq(summary_digest(summary), summary_digest(system_json(alone)));
}
END_TEST

static void assert_both_are_refused(const char *options, const char *cause)
{
    assert_refused(6, cause, "flexpsctl jobs %s", options);
    assert_refused(78, cause, "flexps-worker %s", options);
}

START_TEST(a_certificate_does_not_replace_the_token)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    const char *options = test_format("--server %s --tls-dir server", secure.tls_url);
    test_write("wrong.token", "a guess\n");
    assert_both_are_refused(options, "needs a token");
    assert_both_are_refused(test_format("%s --token-file wrong.token", options),
                            "not one of this server's");
    const char *token = test_format("--token-file %s/worker.token", secure.cluster.state_dir);
    assert_refused(6, "a worker token may not", "flexpsctl jobs %s %s", options, token);
    command_await_text(command_start("flexps-worker %s %s", options, token), "joined");
}
END_TEST

static const char *as_admin(const struct tls_cluster *secure, const char *url)
{
    return test_format("--server %s --token-file %s/admin.token", url, secure->cluster.state_dir);
}

static int dial_with_nng(const char *url, const char *folder)
{
    nng_socket socket;
    nng_dialer dialer;
    nng_tls_config *config = tls_cluster_nng_config(folder);
    ck_assert(nng_req0_open(&socket) == 0 && nng_dialer_create(&dialer, socket, url) == 0 &&
              nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config) == 0);
    int result = nng_dialer_start(dialer, 0);
    nng_tls_config_free(config);
    nng_close(socket);
    return result;
}

START_TEST(a_token_does_not_replace_the_certificate)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    assert_both_are_refused(as_admin(&secure, secure.tls_url), "needs a certificate");
    ck_assert_int_eq(dial_with_nng(secure.tls_url, "user"), 0);
    ck_assert_int_ne(dial_with_nng(secure.tls_url, NULL), 0);
}
END_TEST

START_TEST(another_authoritys_certificate_is_refused_by_either_side)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    command_run(0, "flexpsctl tls init other-ca");
    command_run(0, "flexpsctl tls issue other-ca eve --role admin --output eve");
    const char *options = test_format("%s --tls-dir eve", as_admin(&secure, secure.tls_url));
    assert_both_are_refused(options, "its certificate is from another authority");
    test_write("eve/ca.pem", test_format("%s%s", test_read("ca/ca.pem"), test_read("eve/ca.pem")));
    assert_both_are_refused(options, "it refused our certificate as another authority's");
}
END_TEST

static void issue_dated(const char *folder, const char *role, int from_days, int until_days)
{
    g_autoptr(GError) error = NULL;
    int64_t now = g_get_real_time() / G_USEC_PER_SEC, day = 86400;
    struct fps_tls_request request = {folder, "dated", role, now + from_days * day,
                                      now + until_days * day};
    assert_ok(fps_tls_issue("ca", &request, &error), error);
}

static const struct {
    const char *folder, *cause;
} impostors[] = {
    {"worker", "its certificate was not issued with --role server"},
    {"namesake", "its certificate was not issued with --role server"},
    {"expired", "its certificate has expired"},
};

/* flexps-server would not listen with such a certificate, so it replaces a good one after loading.
 */
static fps_tls *load_impostor(const char *folder)
{
    fps_tls *tls = fps_tls_load("server", FPS_TLS_LISTENS, NULL);
    g_auto(fps_tls_files) files = {0};
    ck_assert(fps_tls_files_read(folder, &files, NULL));
    g_autoptr(GPtrArray) certificates = fps_tls_parse_certificates(&files.certificate, NULL);
    X509 *certificate;
    g_autoptr(EVP_PKEY) key = fps_tls_parse_key(&files.key, certificates, &certificate, NULL);
    ck_assert(fps_openssl.SSL_CTX_use_certificate(tls->context, certificate) &&
              fps_openssl.SSL_CTX_use_PrivateKey(tls->context, key));
    return tls;
}

/* Does the TLS handshake with one client and greets it. Returns whether it then sent any data. */
static bool receives_data(int listener, fps_tls *tls)
{
    int fd = accept(listener, NULL, NULL);
    fps_tls_session *session = fps_tls_session_new(tls);
    uint8_t bytes[4096], first;
    ssize_t received = 0;
    for (ssize_t got; received == 0 && (got = read(fd, bytes, sizeof bytes)) > 0;) {
        received =
            fps_tls_decrypt(session, &(struct fps_tls_input){bytes, (size_t)got}, &first, 1, NULL);
        fps_tls_encrypt(session, (const uint8_t *)"\0SP\0\0\x31\0\0", 8);
        g_autoptr(GByteArray) output = fps_tls_take_output(session);
        if (output != NULL)
            send(fd, output->data, output->len, MSG_NOSIGNAL);
    }
    fps_tls_session_free(session);
    close(fd);
    return received > 0;
}

START_TEST(only_a_valid_server_certificate_passes_for_the_server)
{
    tls_cluster_issue_certificates();
    command_run(0, "flexpsctl tls issue ca %s --role worker --output namesake",
                FPS_TLS_SERVER_NAME);
    issue_dated("expired", "server", -2, -1);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size_bytes = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(listener, (struct sockaddr *)&address, size_bytes) == 0 &&
              listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &size_bytes) == 0);
    struct command *ctl = command_start(
        "flexpsctl jobs --server tls+tcp://127.0.0.1:%d --tls-dir user --token-file %s",
        ntohs(address.sin_port), test_write("some.token", "any"));
    g_autoptr(fps_tls) tls = load_impostor(impostors[_i].folder);
    ck_assert(!receives_data(listener, tls));
    command_finish_refused(ctl, 6, impostors[_i].cause);
}
END_TEST

START_TEST(mixing_up_tcp_and_tls_is_explained)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    const char *plain = as_admin(&secure, secure.cluster.tcp_url);
    assert_refused(2, "is not encrypted", "FLEXPS_TLS_DIR=user flexpsctl jobs %s", plain);
    assert_refused(78, "is not encrypted", "flexps-worker %s --tls-dir worker", plain);
    assert_refused(6, "does not speak TLS", "flexpsctl jobs --tls-dir user %s",
                   as_admin(&secure, test_format("tls+%s", secure.cluster.tcp_url)));
    assert_refused(3, "without TLS?", "flexpsctl jobs %s",
                   as_admin(&secure, secure.tls_url + strlen("tls+")));
    ctl_run(&secure.cluster, 0, "jobs --tls-dir user");
}
END_TEST

static void copy_with(const char *folder, const char *name, const char *text)
{
    command_run(0, "flexpsctl tls issue ca copy --role server --output %s", folder);
    test_write(test_format("%s/%s", folder, name), text);
}

START_TEST(a_bad_folder_is_a_bad_config)
{
    static const char *const folders[][2] = {
        {"nowhere", "nowhere is not a folder"},
        {"ca", "ca is an authority"},
        {"logs", "logs/ca.pem"},
        {"garbled", "garbled/cert.pem is not a certificate"},
        {"mismatched", "mismatched/key.pem is not the key"},
        {"foreign", "from another authority"},
        {"expired", "has expired"},
        {"early", "is not valid yet"},
    };
    tls_cluster_issue_certificates();
    command_run(0, "flexpsctl tls init other-ca");
    copy_with("garbled", "cert.pem", "-----BEGIN CERTIFICATE-----\n");
    copy_with("mismatched", "key.pem", test_read("server/key.pem"));
    copy_with("foreign", "ca.pem", test_read("other-ca/ca.pem"));
    issue_dated("expired", "server", -2, -1);
    issue_dated("early", "server", 1, 2);
    const char *server = "flexps-server --state-dir state --listen " ANY_PORT;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        assert_refused(78, folders[i][1], "%s --tls-dir %s --check-config", server, folders[i][0]);
        assert_refused(78, folders[i][1], "flexps-worker --tls-dir %s", folders[i][0]);
    }
    assert_refused(78, "needs a certificate", "%s", server);
    assert_refused(78, "not issued with --role server", "%s --tls-dir worker", server);
    assert_refused(78, "nothing would be encrypted",
                   "flexps-server --state-dir state --listen tcp://127.0.0.1:0 --tls-dir server");
    assert_refused(2, "not a folder", "flexpsctl jobs --tls-dir nowhere");
    assert_refused(6, "has expired", "flexpsctl jobs --tls-dir expired");
}
END_TEST

static unsigned mode_of(const char *path)
{
    struct stat info;
    ck_assert_msg(stat(path, &info) == 0, "%s is missing", path);
    return info.st_mode & 0777;
}

START_TEST(keys_are_private_and_never_replaced)
{
    mode_t old_mask = umask(0);
    tls_cluster_issue_certificates();
    umask(old_mask);
    ck_assert_uint_eq(mode_of("ca/ca-key.pem"), 0600);
    ck_assert_uint_eq(mode_of("user/key.pem"), 0600);
    ck_assert_uint_eq(folder_count("user"), 3);
    const char *key = test_read("ca/ca-key.pem");
    assert_refused(2, "never replaced", "flexpsctl tls init ca");
    assert_refused(2, "never replaced", "flexpsctl tls init user");
    assert_refused(2, "never replaced", "flexpsctl tls issue ca bo --role user --output user");
    assert_refused(2, "never replaced", "flexpsctl tls issue ca bo --role user --output ca");
    ck_assert_str_eq(test_read("ca/ca-key.pem"), key);
    ck_assert_uint_eq(folder_count("ca"), 2);
    ck_assert_uint_eq(folder_count("user"), 3);
}
END_TEST

START_TEST(issuing_says_what_it_made_or_what_is_wrong)
{
    json_t *authority = system_json(command_run(0, "flexpsctl tls init ca --days 3 --json")->out);
    json_t *issued = system_json(
        command_run(0, "flexpsctl --json tls issue ca bo --role admin --output bo")->out);
    assert_member(issued, "role", "admin");
    assert_member(issued, "expires", fps_json_text_at(authority, "expires"));
    assert_refused(2, "did you mean \"worker\"",
                   "flexpsctl tls issue ca a --role wroker --output a");
    assert_refused(2, "is not a name", "flexpsctl tls issue ca a,OU=server --role user --output a");
    assert_refused(2, "not an authority", "flexpsctl tls issue bo a --role user --output a");
    assert_refused(2, "usage:", "flexpsctl tls issue ca a --output a");
    assert_refused(2, "usage:", "flexpsctl tls init a --role server");
    assert_refused(2, "expected init, issue or revoke", "flexpsctl tls renew ca");
    ck_assert(!g_file_test("a", G_FILE_TEST_EXISTS));
}
END_TEST

static const char *arguments_of(const struct command *command)
{
    g_autofree char *words = NULL;
    size_t size_bytes = 0;
    ck_assert(
        g_file_get_contents(test_format("/proc/%d/cmdline", test_process_id(command->process)),
                            &words, &size_bytes, NULL));
    for (size_t i = 0; i < size_bytes; i++)
        words[i] = (char)(words[i] != '\0' ? words[i] : ' ');
    return test_format("%s", words);
}

START_TEST(no_secret_is_in_arguments_logs_or_results)
{
    struct tls_cluster secure = tls_cluster_start(ANY_PORT);
    const struct cluster *cluster = &secure.cluster;
    const char *worker_options = tls_cluster_options(cluster, secure.tls_url, "worker");
    const char *user = tls_cluster_options(cluster, secure.tls_url, "user");
    struct command *worker = command_start("flexps-worker %s", worker_options);
    command_run(0, "flexpsctl %s run %s", user, job_tiny());
    command_run(0, "flexpsctl %s status --json", user);
    command_run(0, "flexps-worker %s --check-config", worker_options);
    command_run(6, "flexpsctl jobs --server %s --tls-dir user --token-file user/key.pem",
                secure.tls_url);
    copy_with("swapped", "cert.pem", test_read("server/key.pem"));
    command_run(78, "flexps-worker --tls-dir swapped");

    g_autoptr(GString) shown = g_string_new(arguments_of(worker));
    g_string_append(shown, arguments_of(cluster->server));
    for (int i = 0; i < 2; i++) {
        g_auto(GStrv) paths = folder_paths(i == 0 ? "logs" : "tiny-out");
        for (char **path = paths; *path != NULL; path++)
            g_string_append(shown, test_read(*path));
    }
    static const char *const keys[] = {"ca/ca-key.pem", "server/key.pem", "worker/key.pem",
                                       "user/key.pem"};
    static const char *const roles[] = {"admin", "user", "worker"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) /* past the part that all keys share */
        ck_assert(!strstr(shown->str, test_format("%.16s", strchr(test_read(keys[i]), '\n') + 16)));
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        const char *token = test_read(test_format("%s/%s.token", cluster->state_dir, roles[i]));
        ck_assert(!strstr(shown->str, test_format("%.16s", token)));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tls");
    TCase *making = system_case(suite, "making");
    tcase_add_test(making, keys_are_private_and_never_replaced);
    tcase_add_test(making, issuing_says_what_it_made_or_what_is_wrong);
    tcase_add_test(making, a_bad_folder_is_a_bad_config);

    TCase *running = system_case(suite, "running");
    test_add_unless(test_lacks_hosts(), running, a_job_runs_over_tls_on_three_hosts);
    tcase_add_test(running, no_secret_is_in_arguments_logs_or_results);

    TCase *refusing = system_case(suite, "refusing");
    tcase_add_test(refusing, a_certificate_does_not_replace_the_token);
    test_add_unless(tls_cluster_lacks_nng_tls(), refusing,
                    a_token_does_not_replace_the_certificate);
    tcase_add_test(refusing, another_authoritys_certificate_is_refused_by_either_side);
    tcase_add_loop_test(refusing, only_a_valid_server_certificate_passes_for_the_server, 0,
                        G_N_ELEMENTS(impostors));
    tcase_add_test(refusing, mixing_up_tcp_and_tls_is_explained);
    return suite;
}
