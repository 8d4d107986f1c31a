/* The Prometheus metrics and the health check that --metrics serves. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/http.h"
#include "tests/support/system/jobs.h"

#include <sys/socket.h>
#include <unistd.h>

/* The metrics of a busy cluster, whose job and worker names need escaping in labels. */
static const char *busy_metrics(void)
{
    struct cluster cluster = cluster_start(0, "\"metrics\": \"127.0.0.1:0\"");
    uint16_t port = http_port(cluster.server);
    command_start("flexps-worker --server %s --threads 1 --name 'w\"} 1\n\\'", cluster.url);
    cluster_start_shard_server(&cluster);
    cluster_await_rounds(
        &cluster, cluster_submit(&cluster, test_format("%s --set 'name=a\"b'", job_endless())), 2);
    const char *reply = NULL;
    AWAIT(g_regex_match_simple("\nflexps_job_rounds{[^}]*} [1-9]",
                               reply = http_get(port, "/metrics"), 0, 0));
    assert_contains(reply, "text/plain; version=0.0.4");
    return strstr(reply, "\r\n\r\n") + 4;
}

START_TEST(metrics_cover_jobs_and_workers_and_escape_names)
{
    const char *text = busy_metrics();
    assert_contains(text, "\nflexps_jobs_running 1\n");
    assert_contains(text, "\nflexps_worker_threads{name=\"w\\\"} 1\\n\\\\\"} 1\n");
    assert_contains(text, "name=\"a\\\"b\",app=\"pagerank\"}");
    assert_contains(text, "\nflexps_events_total{type=\"job_started\"} 1\n");
    assert_contains(text, "\nflexps_events_total{type=\"job_failed\"} 0\n");
}
END_TEST

START_TEST(promtool_accepts_them)
{
    const char *path = test_write("metrics.txt", busy_metrics());
    const struct command *check = command_finish(
        command_launch((struct test_launch){.in_path = path}, "!promtool check metrics"), 0);
    ck_assert_str_eq(check->err, "");
}
END_TEST

START_TEST(a_shard_server_is_healthy_only_with_its_coordinator)
{
    struct cluster cluster = cluster_new("\"metrics\": \"127.0.0.1:0\"");
    uint16_t port = http_port(command_start(
        "flexps-server --join %s --listen ipc://shards.sock --metrics 127.0.0.1:0", cluster.url));
    assert_contains(http_get(port, "/health"), "HTTP/1.1 503");
    cluster_start_server(&cluster);
    AWAIT(g_str_has_prefix(http_get(port, "/health"), "HTTP/1.1 200"));
    AWAIT(g_str_has_suffix(http_get(http_port(cluster.server), "/health"), "\r\n\r\nok\n"));
    assert_contains(http_get(port, "/metrics"), "\nprocess_open_fds ");
    assert_contains(http_get(port, "/other"), "HTTP/1.1 404");
}
END_TEST

START_TEST(the_metrics_endpoint_survives_aborted_requests)
{
    struct cluster cluster = cluster_start(0, "\"metrics\": \"127.0.0.1:0\"");
    uint16_t port = http_port(cluster.server);
    for (int i = 0; i < 200; i++) {
        int fd = http_dial(port);
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = i % 2},
                   sizeof(struct linger));
        ck_assert_int_ge(write(fd, "GET /metrics\r\n\r\n", (size_t)i % 17), 0);
        close(fd);
    }
    assert_contains(http_get(port, "/metrics"), "HTTP/1.1 200");
}
END_TEST

START_TEST(a_bad_address_is_refused)
{
    const char *server = "flexps-server --state-dir state --listen ipc://server.sock";
    assert_refused(78, "expected HOST:PORT", "%s --metrics 9411", server);
    assert_refused(78, "beyond loopback", "%s --metrics 0.0.0.0:9411 --check-config", server);
    struct cluster cluster = cluster_start(0, "\"metrics\": \"127.0.0.1:0\"");
    assert_contains(
        command_run(1, "%s --metrics 127.0.0.1:%u", server, http_port(cluster.server))->err,
        "in use");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics");
    TCase *tcase = system_case(suite, "metrics");
    tcase_add_test(tcase, metrics_cover_jobs_and_workers_and_escape_names);
    tcase_add_test(tcase, a_shard_server_is_healthy_only_with_its_coordinator);
    tcase_add_test(tcase, the_metrics_endpoint_survives_aborted_requests);
    tcase_add_test(tcase, a_bad_address_is_refused);
    test_add_unless(test_lacks_programs("promtool"), tcase, promtool_accepts_them);
    return suite;
}
