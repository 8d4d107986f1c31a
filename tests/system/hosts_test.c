/* A cluster on several hosts, whose links fail without a word. */
#include "tests/support/hosts.h"
#include "tests/system/cluster.h"
#include "tests/system/jobs.h"

static bool worker_is(const struct cluster *cluster, const char *state)
{
    return system_json_find(ctl_json(cluster, "workers"), "state", state) != NULL;
}

START_TEST(a_worker_that_was_cut_off_comes_back)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(test_hosts) hosts = test_hosts_new(2, &error);
    assert_ok(hosts != NULL, error);
    struct cluster cluster = cluster_new("\"lease_seconds\": 1");
    const char *url = test_format("tcp://%s:7411", test_hosts_address(hosts, 0));
    command_await_text(
        command_launch((struct test_launch){.network = test_hosts_network(hosts, 0)},
                       test_format("flexps-server --config %s --state-dir state --listen %s "
                                   "--listen %s --insecure-plaintext",
                                   cluster.config_path, cluster.url, url)),
        "listening on tcp");
    command_await_text(
        command_launch(
            (struct test_launch){.network = test_hosts_network(hosts, 1)},
            test_format("flexps-worker --server %s --token-file state/worker.token", url)),
        "joined");

    assert_ok(test_hosts_cut(hosts, 1, &error), error);
    AWAIT(worker_is(&cluster, "dead"));
    assert_ok(test_hosts_mend(hosts, 1, &error), error);
    AWAIT(worker_is(&cluster, "ready"));
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("hosts");
    TCase *links = system_case(suite, "links");
    if (test_has_hosts("links that fail"))
        tcase_add_test(links, a_worker_that_was_cut_off_comes_back);
    return suite;
}
