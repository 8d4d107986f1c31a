#include "tests/bench/support/throttled_cluster.h"

#include <signal.h>

enum {
    SERVER_HOST = RIG_WORKERS,
    START_SECONDS = 30,
};

/* A command line that runs in a host's namespace, if there is one. */
static GStrv inside(const test_process *host, const char *const *argv)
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
    g_auto(GStrv) line = inside(host, argv);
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
    g_auto(GStrv) line = inside(host, ARGV("sh", "-ec", script));
    bench_run((const char *const *)line, NULL);
}

static void link_hosts(struct rig *rig, unsigned megabits)
{
    for (size_t h = 0; h <= SERVER_HOST; h++)
        rig->hosts[h] = start_host();
    configure(rig->hosts[SERVER_HOST], "ip link set lo up");
    for (unsigned w = 0; w < RIG_WORKERS; w++) {
        configure(rig->hosts[SERVER_HOST],
                  bench_format("ip link add link%u type veth peer name link%u netns %d", w, w,
                               test_process_id(rig->hosts[w])));
        for (unsigned end = 1; end <= 2; end++)
            configure(rig->hosts[end == 1 ? SERVER_HOST : w],
                      bench_format(
                          "ip address add 10.0.%u.%u/30 dev link%u; ip link set link%u up; "
                          "tc qdisc add dev link%u root tbf rate %umbit burst 16kb latency 200ms",
                          w, end, w, w, w, megabits));
    }
}

void rig_start(struct rig *rig, unsigned megabits)
{
    *rig = (struct rig){0};
    if (megabits > 0)
        link_hosts(rig, megabits);
    rig->server =
        start(rig->hosts[SERVER_HOST],
              megabits > 0 ? ARGV("flexps-server", "--state-dir", "state", "--listen", RIG_URL,
                                  "--listen", "tcp://0.0.0.0:7411", "--insecure-plaintext")
                           : ARGV("flexps-server", "--state-dir", "state", "--listen", RIG_URL),
              NULL, "server.log");
    rig->client = fps_client_new(RIG_URL, NULL);
    if (!fps_client_await(rig->client, START_SECONDS * 1000))
        bench_die("the server did not start: %s", bench_read("server.log"));
}

void rig_free_downlinks(struct rig *rig)
{
    for (unsigned w = 0; w < RIG_WORKERS; w++)
        configure(rig->hosts[SERVER_HOST], bench_format("tc qdisc del dev link%u root", w));
}

void rig_stop(struct rig *rig)
{
    for (unsigned w = 0; w < RIG_MAX_WORKERS; w++)
        rig_set_worker(rig, w, 0);
    fps_client_free(rig->client);
    bench_stop(&rig->server, SIGTERM);
    for (size_t h = 0; h <= SERVER_HOST; h++)
        bench_stop(&rig->hosts[h], SIGTERM);
}

static void start_worker(struct rig *rig, unsigned w)
{
    const test_process *host = w < RIG_WORKERS ? rig->hosts[w] : NULL;
    const char *name = bench_format("w%u", w + 1), *site = bench_format("sites/%s", name);
    const char *url = host != NULL ? bench_format("tcp://10.0.%u.1:7411", w) : RIG_URL;
    rig->workers[w] = start(host,
                            ARGV("flexps-worker", "--server", url, "--token-file",
                                 "state/worker.token", "--name", name, "--threads", "1",
                                 "--cache-dir", name, "--plugin-dir", bench_built("plugins"),
                                 g_file_test(site, G_FILE_TEST_EXISTS) ? "--dataset" : NULL,
                                 bench_format("d=%s", site)),
                            test_quota_folder(rig->quotas[w]), bench_format("%s.log", name));
}

void rig_set_worker(struct rig *rig, unsigned w, unsigned percent)
{
    g_autoptr(GError) error = NULL;
    if (percent == 0 && rig->workers[w] != NULL) {
        test_quota_lift(rig->quotas[w], NULL);
        bench_stop(&rig->workers[w], SIGTERM);
        g_clear_pointer(&rig->quotas[w], test_quota_free);
        bench_remove(bench_format("w%u", w + 1));
    } else if (rig->workers[w] != NULL) {
        test_quota_set(rig->quotas[w], percent, &error);
    } else if (percent > 0 && (rig->quotas[w] = test_quota_new(percent, &error)) != NULL) {
        start_worker(rig, w);
    }
    if (error != NULL)
        bench_die("%s", error->message);
}

void rig_set_workers(struct rig *rig, const unsigned percents[RIG_WORKERS])
{
    for (unsigned w = 0; w < RIG_WORKERS; w++)
        rig_set_worker(rig, w, percents[w]);
}

void rig_await_workers(struct rig *rig, unsigned count)
{
    for (int polls = 0;; bench_pause("the workers", &polls)) {
        struct fps_json_reply reply = {0};
        fps_client_call(rig->client, FPS_SERVER_STATUS, NULL, &reply, FPS_QUICK_MS, NULL);
        g_autofree char *text = reply.json;
        g_autoptr(json_t) status = json_loads(text != NULL ? text : "", 0, NULL);
        if (fps_json_number_at(status, "workers") == count)
            return;
    }
}

void rig_await_count(struct rig *rig, const char *id, const char *what, unsigned count)
{
    struct fps_job_query query = {.id = (char *)id, .wait_ms = 1000};
    for (bool reached = false; !reached;) {
        struct fps_job_record record = {0};
        if (!fps_client_call(rig->client, FPS_JOB_SHOW, &query, &record, FPS_QUICK_MS, NULL))
            bench_die("lost sight of the job: %s", bench_read("server.log"));
        g_autoptr(json_t) summary = json_loads(record.summary, 0, NULL);
        reached = fps_json_number_at(summary, what) >= count ||
                  json_is_null(fps_json_at(summary, "waiting_for"));
        query.revision = record.revision;
        fps_wire_clear(&fps_job_record_schema, &record);
    }
}
