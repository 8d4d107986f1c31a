/* Real daemons are killed, frozen and partitioned, and PageRank, MF and LDA end on the same model.
 * A job may end before the fault reaches it, so each test lengthens it until one was caught
 * running. */
#include "tests/support/hosts.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#define SETTINGS "\"lease_seconds\": 1, \"insecure_plaintext\": true"

struct testbed {
    struct cluster cluster;
    test_hosts *hosts;
    struct command *shards, *worker;
};

struct fault {
    void (*inject)(struct testbed *testbed);
    void (*heal)(struct testbed *testbed); /* once the fault has been detected */
    const char *event;                     /* that shows the detection */
};

static void start_worker(struct testbed *testbed)
{
    testbed->worker = cluster_start_worker(&testbed->cluster, 1, NULL);
}

static void start_shards(struct testbed *testbed)
{
    testbed->shards = cluster_start_shard_server(&testbed->cluster);
}

static void kill_worker(struct testbed *testbed)
{
    command_kill(testbed->worker);
}

static void freeze_worker(struct testbed *testbed)
{
    command_freeze(testbed->worker);
}

static void thaw_worker(struct testbed *testbed)
{
    command_thaw(testbed->worker);
}

static void kill_shards(struct testbed *testbed)
{
    command_kill(testbed->shards);
}

static void freeze_shards(struct testbed *testbed)
{
    command_freeze(testbed->shards);
}

static void thaw_shards(struct testbed *testbed)
{
    command_thaw(testbed->shards);
}

static void restart_coordinator(struct testbed *testbed)
{
    command_kill(testbed->cluster.server);
    cluster_start_server(&testbed->cluster);
}

enum host {
    COORDINATOR_HOST,
    SHARDS_HOST,
    WORKER_HOST,
    HOSTS,
};

static void partition_shards(struct testbed *testbed)
{
    ck_assert(test_hosts_partition(testbed->hosts, SHARDS_HOST, NULL));
}

static void partition_worker(struct testbed *testbed)
{
    ck_assert(test_hosts_partition(testbed->hosts, WORKER_HOST, NULL));
}

static void heal_partitions(struct testbed *testbed)
{
    ck_assert(test_hosts_heal(testbed->hosts, SHARDS_HOST, NULL) &&
              test_hosts_heal(testbed->hosts, WORKER_HOST, NULL));
}

static const struct fault signals[] = {
    {kill_worker, start_worker, "job_lost_worker"}, {freeze_worker, thaw_worker, "job_lost_worker"},
    {kill_shards, start_shards, "job_restarted"},   {freeze_shards, thaw_shards, "job_restarted"},
    {restart_coordinator, NULL, "job_restarted"},
};

static const struct fault partitions[] = {
    {partition_worker, heal_partitions, "job_lost_worker"},
    {partition_shards, heal_partitions, "job_restarted"},
};

static void assert_each_round_once(const char *folder, const json_t *summary)
{
    g_autoptr(json_t) rounds =
        fps_json_from_lines(test_read(test_format("%s/rounds.jsonl", folder)));
    assert_number(summary, "rounds", (double)json_array_size(rounds));
    for (size_t i = 0; i < json_array_size(rounds); i++)
        if (fps_json_number_at(json_array_get(rounds, i), "round") != (double)i + 1)
            ck_abort_msg("line %zu of rounds.jsonl is of another round", i + 1);
}

static bool run_with_fault(struct testbed *testbed, const struct fault *fault, enum job_app app,
                           unsigned length)
{
    const struct cluster *cluster = &testbed->cluster;
    const char *name = test_format("job%u", length), *job = job_checkpointed(app, length);
    cluster_await_servers(cluster, 2);
    cluster_await_workers(cluster, 2);
    struct command *run = ctl_start(cluster, "run %s --set name=%s --json", job, name);
    json_t *before = cluster_await_checkpoint(cluster, name, 0);
    fault->inject(testbed);
    AWAIT(cluster_event(cluster, name, fault->event) != NULL ||
          cluster_event(cluster, name, "job_succeeded") != NULL);
    if (fault->heal != NULL)
        fault->heal(testbed);

    json_t *summary = system_json(command_finish(run, 0)->out);
    struct command *undisturbed =
        command_run(0, "flexpsctl run %s --set checkpoint_seconds=1000 --local --json", job);
    ck_assert_str_eq(summary_digest(summary), summary_digest(system_json(undisturbed->out)));
    assert_each_round_once(test_format("%s-out", name), summary);
    json_t *restart = cluster_event(cluster, name, "job_restarted");
    if (restart != NULL)
        ck_assert_double_ge(fps_json_number_at(restart, "round"),
                            fps_json_number_at(before, "checkpoint_round"));
    return cluster_event(cluster, name, fault->event) != NULL;
}

START_TEST(a_killed_or_frozen_daemon_does_not_change_the_model)
{
    struct testbed testbed = {.cluster = cluster_start(1, SETTINGS)};
    start_worker(&testbed);
    start_shards(&testbed);
    for (unsigned length = 1;
         !run_with_fault(&testbed, &signals[_i / JOB_APPS], (enum job_app)(_i % JOB_APPS), length);)
        length *= 2;
}
END_TEST

static struct command *start_on(const struct testbed *testbed, enum host host, const char *line)
{
    return command_launch((struct test_launch){.network = test_hosts_network(testbed->hosts, host)},
                          line);
}

/* The test reaches the coordinator through its socket file. */
static struct testbed testbed_on(test_hosts *hosts)
{
    struct testbed testbed = {cluster_new(SETTINGS), .hosts = hosts};
    struct cluster *cluster = &testbed.cluster;
    const char *url = test_format("tcp://%s:7411", test_hosts_address(hosts, COORDINATOR_HOST));
    cluster->server =
        start_on(&testbed, COORDINATOR_HOST,
                 test_format("flexps-server --config %s --state-dir state --listen %s --listen %s",
                             cluster->config_path, cluster->url, url));
    command_await_text(cluster->server, "listening on tcp://");
    testbed.shards = start_on(
        &testbed, SHARDS_HOST,
        test_format("flexps-server --join %s --token-file state/admin.token --insecure-plaintext "
                    "--listen tcp://0.0.0.0:7411 --advertise tcp://%s:7411",
                    url, test_hosts_address(hosts, SHARDS_HOST)));
    for (enum host host = COORDINATOR_HOST; host < HOSTS; host += WORKER_HOST)
        testbed.worker =
            start_on(&testbed, host,
                     test_format("flexps-worker --server %s --token-file state/worker.token --name "
                                 "w%u --threads 1 --cache-dir w%u",
                                 url, host, host));
    return testbed;
}

START_TEST(a_partition_does_not_change_the_model)
{
    g_autoptr(test_hosts) hosts = test_hosts_new(HOSTS, NULL);
    struct testbed testbed = testbed_on(hosts);
    for (unsigned length = 1; !run_with_fault(&testbed, &partitions[_i / JOB_APPS],
                                              (enum job_app)(_i % JOB_APPS), length);)
        length *= 2;
}
END_TEST

static void route_to_shards(const struct testbed *testbed, const char *verb)
{
    const char *script = test_format("ip route %s unreachable %s", verb,
                                     test_hosts_address(testbed->hosts, SHARDS_HOST));
    ck_assert(test_hosts_configure(testbed->hosts, WORKER_HOST, script, NULL));
}

START_TEST(a_worker_that_cannot_reach_a_shard_server_says_so_and_comes_back)
{
    g_autoptr(test_hosts) hosts = test_hosts_new(HOSTS, NULL);
    struct testbed testbed = testbed_on(hosts);
    const struct cluster *cluster = &testbed.cluster;
    cluster_await_servers(cluster, 2);
    cluster_await_workers(cluster, 2);
    route_to_shards(&testbed, "add");
    const char *job = test_format("%s --set iterations=5", job_checkpointed(JOB_PAGERANK, 1));
    const char *digest = cluster_digest(cluster, job);
    assert_contains(
        fps_json_text_at(cluster_event(cluster, "pagerank", "job_lost_worker"), "message"),
        "w2: cannot reach the server at tcp://");

    ctl_run(cluster, 0, "drain w0");
    const char *id = cluster_submit(cluster, job);
    AWAIT(strstr(ctl_run(cluster, 0, "jobs")->out, "a worker that can take part: w2") != NULL);
    route_to_shards(&testbed, "del");
    ck_assert_str_eq(summary_digest(ctl_json(cluster, "wait %s", id)), digest);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("crashes");
    tcase_add_loop_test(system_case(suite, "signals"),
                        a_killed_or_frozen_daemon_does_not_change_the_model, 0,
                        JOB_APPS * G_N_ELEMENTS(signals));
    const struct test_skip *skip = test_lacks_hosts();
    TCase *tcase = system_case(suite, "partitions");
    test_add_loop_unless(skip, tcase, a_partition_does_not_change_the_model, 0,
                         JOB_APPS * G_N_ELEMENTS(partitions));
    test_add_unless(skip, tcase, a_worker_that_cannot_reach_a_shard_server_says_so_and_comes_back);
    return suite;
}
