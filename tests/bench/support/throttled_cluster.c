#include "tests/bench/support/throttled_cluster.h"

#include <signal.h>

enum {
    SERVER_HOST = THROTTLED_WORKERS,
    START_SECONDS = 30,
};

/* A command line that runs in a host's namespace, if there is one. */
static GStrv in_namespace(const test_process *host, const char *const *argv)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (host != NULL)
        g_strv_builder_add_many(builder, "nsenter", "--net", "--target",
                                bench_format("%d", test_process_id(host)), NULL);
    g_strv_builder_addv(builder, (const char **)argv);
    return g_strv_builder_end(builder);
}

static test_process *start(const test_process *host, const char *const *argv, const char *cgroup,
                           const char *log)
{
    g_auto(GStrv) line = in_namespace(host, argv);
    return bench_daemon(
        (struct test_launch){(const char *const *)line, .cgroup = cgroup, .err_path = log});
}

static test_process *start_host(void)
{
    test_process *host = start(NULL, ARGV("unshare", "--net", "sleep", "86400"), NULL, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/ns/net", NULL);
    for (int polls = 0;; bench_pause("a network namespace", &polls)) {
        g_autofree char *theirs =
            g_file_read_link(bench_format("/proc/%d/ns/net", test_process_id(host)), NULL);
        if (theirs != NULL && g_strcmp0(ours, theirs) != 0)
            return host;
    }
}

static void configure(const test_process *host, const char *script)
{
    g_auto(GStrv) line = in_namespace(host, ARGV("sh", "-ec", script));
    bench_run((const char *const *)line, NULL);
}

static void link_hosts(struct throttled_cluster *cluster, unsigned megabits)
{
    for (size_t h = 0; h <= SERVER_HOST; h++)
        cluster->hosts[h] = start_host();
    configure(cluster->hosts[SERVER_HOST], "ip link set lo up");
    for (unsigned w = 0; w < THROTTLED_WORKERS; w++) {
        configure(cluster->hosts[SERVER_HOST],
                  bench_format("ip link add link%u type veth peer name link%u netns %d", w, w,
                               test_process_id(cluster->hosts[w])));
        for (unsigned end = 1; end <= 2; end++)
            configure(cluster->hosts[end == 1 ? SERVER_HOST : w],
                      bench_format(
                          "ip address add 10.0.%u.%u/30 dev link%u; ip link set link%u up; "
                          "tc qdisc add dev link%u root tbf rate %umbit burst 16kb latency 200ms",
                          w, end, w, w, w, megabits));
    }
}

void throttled_cluster_start(struct throttled_cluster *cluster, unsigned megabits)
{
    *cluster = (struct throttled_cluster){0};
    if (megabits > 0)
        link_hosts(cluster, megabits);
    cluster->server = start(
        cluster->hosts[SERVER_HOST],
        megabits > 0 ? ARGV("flexps-server", "--state-dir", "state", "--listen", THROTTLED_URL,
                            "--listen", "tcp://0.0.0.0:7411", "--insecure-plaintext")
                     : ARGV("flexps-server", "--state-dir", "state", "--listen", THROTTLED_URL),
        NULL, "server.log");
    cluster->client = fps_client_new(THROTTLED_URL, NULL);
    if (!fps_client_await(cluster->client, START_SECONDS * 1000))
        bench_die("the server did not start: %s", bench_read("server.log"));
}

void throttled_cluster_unshape_downlinks(struct throttled_cluster *cluster)
{
    for (unsigned w = 0; w < THROTTLED_WORKERS; w++)
        configure(cluster->hosts[SERVER_HOST], bench_format("tc qdisc del dev link%u root", w));
}

void throttled_cluster_stop(struct throttled_cluster *cluster)
{
    for (unsigned w = 0; w < THROTTLED_MAX_WORKERS; w++)
        throttled_cluster_set_worker(cluster, w, 0);
    fps_client_free(cluster->client);
    bench_stop(&cluster->server, SIGTERM);
    for (size_t h = 0; h <= SERVER_HOST; h++)
        bench_stop(&cluster->hosts[h], SIGTERM);
}

static void start_worker(struct throttled_cluster *cluster, unsigned w)
{
    const test_process *host = w < THROTTLED_WORKERS ? cluster->hosts[w] : NULL;
    const char *name = bench_format("w%u", w + 1), *site = bench_format("sites/%s", name);
    const char *url = host != NULL ? bench_format("tcp://10.0.%u.1:7411", w) : THROTTLED_URL;
    cluster->workers[w] = start(
        host,
        ARGV("flexps-worker", "--server", url, "--token-file", "state/worker.token", "--name", name,
             "--threads", "1", "--cache-dir", name, "--plugin-dir", bench_build_path("plugins"),
             g_file_test(site, G_FILE_TEST_EXISTS) ? "--dataset" : NULL,
             bench_format("d=%s", site)),
        test_quota_folder(cluster->quotas[w]), bench_format("%s.log", name));
}

void throttled_cluster_set_worker(struct throttled_cluster *cluster, unsigned w, unsigned percent)
{
    g_autoptr(GError) error = NULL;
    if (percent == 0 && cluster->workers[w] != NULL) {
        test_quota_lift(cluster->quotas[w], NULL);
        bench_stop(&cluster->workers[w], SIGTERM);
        g_clear_pointer(&cluster->quotas[w], test_quota_free);
        bench_remove(bench_format("w%u", w + 1));
    } else if (cluster->workers[w] != NULL) {
        test_quota_set(cluster->quotas[w], percent, &error);
    } else if (percent > 0 && (cluster->quotas[w] = test_quota_new(percent, &error)) != NULL) {
        start_worker(cluster, w);
    }
    if (error != NULL)
        bench_die("%s", error->message);
}

void throttled_cluster_set_workers(struct throttled_cluster *cluster,
                                   const unsigned percents[THROTTLED_WORKERS])
{
    for (unsigned w = 0; w < THROTTLED_WORKERS; w++)
        throttled_cluster_set_worker(cluster, w, percents[w]);
}

void throttled_cluster_await_workers(struct throttled_cluster *cluster, unsigned count)
{
    for (int polls = 0;; bench_pause("the workers", &polls)) {
        struct fps_json_reply reply = {0};
        fps_client_call(cluster->client, FPS_SERVER_STATUS, NULL, &reply, FPS_QUICK_MS, NULL);
        g_autofree char *text = reply.json;
        g_autoptr(json_t) status = json_loads(text != NULL ? text : "", 0, NULL);
        if (fps_json_number_at(status, "workers") == count)
            return;
    }
}

void throttled_cluster_await_count(struct throttled_cluster *cluster, const char *id,
                                   const char *what, unsigned count)
{
    struct fps_job_query query = {.id = (char *)id, .wait_ms = 1000};
    for (bool reached = false; !reached;) {
        struct fps_job_record record = {0};
        if (!fps_client_call(cluster->client, FPS_JOB_SHOW, &query, &record, FPS_QUICK_MS, NULL))
            bench_die("lost sight of the job: %s", bench_read("server.log"));
        g_autoptr(json_t) summary = json_loads(record.summary, 0, NULL);
        reached = fps_json_number_at(summary, what) >= count ||
                  json_is_null(fps_json_at(summary, "waiting_for"));
        query.revision = record.revision;
        fps_wire_clear(&fps_job_record_schema, &record);
    }
}
