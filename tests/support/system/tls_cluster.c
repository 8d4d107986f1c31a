#include "tests/support/system/tls_cluster.h"

#include "proto/net/address.h"
#include "proto/net/transport.h"
#include "proto/tls/tls.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void tls_cluster_issue_certificates(void)
{
    command_run(0, "flexpsctl tls init ca");
    command_run(0, "flexpsctl tls issue ca head --role server --output server");
    command_run(0, "flexpsctl tls issue ca node-1 --role worker --output worker");
    command_run(0, "flexpsctl tls issue ca ada@lab --role user --output user");
}

void tls_cluster_renew(const char *authority, const char *role, const char *folder)
{
    command_run(0, "flexpsctl tls issue %s renewed --role %s --output renewed", authority, role);
    command_run(0, "!mv renewed/ca.pem renewed/cert.pem renewed/key.pem %s", folder);
}

void tls_cluster_trust(const char *folder, const char *authority, const char *second)
{
    test_write(test_format("%s/ca.pem", folder),
               test_format("%s%s", test_read(test_format("%s/ca.pem", authority)),
                           second != NULL ? test_read(test_format("%s/ca.pem", second)) : ""));
}

bool tls_cluster_connects(const char *url, const char *folder)
{
    g_autoptr(fps_channel) channel = fps_channel_new();
    fps_channel_use_tls(channel, folder);
    return fps_channel_dial(channel, url, NULL);
}

static const char *logged_url(const struct command *server, const char *scheme)
{
    const char *url = strstr(test_read(server->err_path), test_format(" %s://", scheme)) + 1;
    return test_format("%.*s", (int)strcspn(url, "\n"), url);
}

struct tls_cluster tls_cluster_start(const char *events_url)
{
    tls_cluster_issue_certificates();
    struct cluster cluster = cluster_new(NULL);
    cluster.server =
        command_start("flexps-server --state-dir %s --listen %s --listen tcp://127.0.0.1:0 "
                      "--listen tls+tcp://127.0.0.1:0 --events-listen %s --tls-dir server",
                      cluster.state_dir, cluster.url, events_url);
    command_await_text(cluster.server, "listening on tls+tcp://");
    cluster.tcp_url = logged_url(cluster.server, "tcp");
    return (struct tls_cluster){cluster, logged_url(cluster.server, "tls+tcp"),
                                fps_json_text_at(ctl_json(&cluster, "status"), "events_listen")};
}

const char *tls_cluster_options(const struct cluster *cluster, const char *url, const char *role)
{
    return test_format("--server %s --token-file %s/%s.token %s", url, cluster->state_dir, role,
                       fps_address_is_tls(url) ? test_format("--tls-dir %s", role) : "");
}

/* A child asks, because tests are forked from this process, and nng does not survive a fork. */
const struct test_skip *tls_cluster_lacks_nng_tls(void)
{
    pid_t child = fork();
    nng_tls_config *config;
    if (child == 0)
        _exit(nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT) == NNG_ENOTSUP);
    int status = 0;
    bool lacks =
        waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1;
    return lacks ? test_skip_new("package", "nng was built without TLS") : NULL;
}

nng_tls_config *tls_cluster_nng_config(const char *folder)
{
    nng_tls_config *config;
    ck_assert_int_eq(nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT), 0);
    ck_assert_int_eq(nng_tls_config_ca_chain(config, test_read("ca/ca.pem"), NULL), 0);
    ck_assert_int_eq(nng_tls_config_server_name(config, FPS_TLS_SERVER_NAME), 0);
    if (folder != NULL)
        ck_assert_int_eq(
            nng_tls_config_own_cert(config, test_read(test_format("%s/cert.pem", folder)),
                                    test_read(test_format("%s/key.pem", folder)), NULL),
            0);
    return config;
}
