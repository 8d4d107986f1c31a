/* A cluster on several hosts, whose links fail silently. */
#include "tests/support/hosts.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

static bool worker_is(const struct cluster *cluster, const char *state)
{
    return system_json_find(ctl_json(cluster, "workers"), "state", state) != NULL;
}

/* Whether the server has an open connection at port 7411 whose unacknowledged bytes match a
 * pattern. */
static bool has_connection(const struct command *server, const char *unacknowledged)
{
    return g_regex_match_simple(
        test_format(":1CF3 \\S+ 01 %s", unacknowledged),
        test_read(test_format("/proc/%d/net/tcp", test_process_id(server->process))), 0, 0);
}

START_TEST(a_worker_that_is_cut_off_leaves_no_connection_and_comes_back)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(test_hosts) hosts = test_hosts_new(2, &error);
    assert_ok(hosts != NULL, error);
    struct cluster cluster = cluster_new("\"lease_seconds\": 1");
    const char *url = test_format("tcp://%s:7411", test_hosts_address(hosts, 0));
    assert_ok(test_hosts_configure(hosts, 0,
                                   "cd /proc/sys/net/ipv4; for key in keepalive_time "
                                   "keepalive_intvl keepalive_probes retries2; do "
                                   "echo 1 >tcp_$key; done",
                                   &error),
              error);
    cluster.server =
        command_launch((struct test_launch){.network = test_hosts_network(hosts, 0)},
                       test_format("flexps-server --config %s --state-dir state --listen %s "
                                   "--listen %s --insecure-plaintext",
                                   cluster.config_path, cluster.url, url));
    command_await_text(cluster.server, "listening on tcp");
    command_await_text(
        command_launch(
            (struct test_launch){.network = test_hosts_network(hosts, 1)},
            test_format("flexps-worker --server %s --token-file state/worker.token", url)),
        "joined");

    ctl_run(&cluster, 0, "run %s", job_tiny());
    /* Only keep-alive can end a connection that has nothing to send again. */
    AWAIT(has_connection(cluster.server, "") && !has_connection(cluster.server, "0*[1-9A-F]"));
    assert_ok(test_hosts_partition(hosts, 1, &error), error);
    AWAIT(worker_is(&cluster, "dead"));
    AWAIT(!has_connection(cluster.server, ""));
    assert_ok(test_hosts_heal(hosts, 1, &error), error);
    AWAIT(worker_is(&cluster, "ready"));
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("hosts");
    TCase *links = system_case(suite, "links");
    test_add_unless(test_lacks_hosts(), links,
                    a_worker_that_is_cut_off_leaves_no_connection_and_comes_back);
    return suite;
}
