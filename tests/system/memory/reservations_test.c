/* Jobs and tables reserve memory, and what does not fit waits, uses fewer threads or is refused. */
#include "tests/support/quota.h"
#include "tests/support/system/client.h"
#include "tests/support/system/jobs.h"

#define MIB 0x1p20

/* Its memory grows with the threads. */
static const char *job_mlp(unsigned iterations)
{
    if (!g_file_test("mlp.json", G_FILE_TEST_EXISTS))
        command_run(0, "flexpsctl generate table --records 256 --output table.csv");
    test_write("mlp.json", "{\"app\": \"mlp\", \"input\": {\"path\": \"table.csv\"}, \"units\": 4, "
                           "\"params\": {\"hidden\": [1200, 1200]}}");
    return test_format("mlp.json --set iterations=%u", iterations);
}

static struct command *start_worker(const struct cluster *cluster, const char *name,
                                    const char *options, const char *cgroup)
{
    return command_launch((struct test_launch){.cgroup = cgroup},
                          test_format("flexps-worker --server %s --name %s --cache-dir %s %s",
                                      cluster->url, name, name, options));
}

static double reserved_mib(const struct cluster *cluster)
{
    return fps_json_number_at(json_array_get(ctl_json(cluster, "workers"), 0), "reserved_bytes") /
           MIB;
}

/* What the job reserves on an unlimited worker of one thread, with that worker's own. */
static unsigned mib_for_one_thread(const struct cluster *cluster)
{
    struct command *worker = start_worker(cluster, "probe", "--threads 1", NULL);
    const char *id = cluster_submit(cluster, job_mlp(1000000));
    AWAIT(reserved_mib(cluster) > 0);
    unsigned mib = (unsigned)reserved_mib(cluster) + 16;
    ctl_run(cluster, 0, "cancel %s", id);
    command_stop(worker);
    return mib;
}

static void await_reason(const struct cluster *cluster, const char *id, const char *part)
{
    AWAIT(strstr(fps_json_text_at(ctl_json(cluster, "show %s", id), "waiting_for"), part) != NULL);
}

START_TEST(a_job_uses_fewer_threads_and_the_next_waits_with_a_reason)
{
    struct cluster cluster = cluster_start(0, NULL);
    start_worker(&cluster, "w",
                 test_format("--threads 4 --memory %u", mib_for_one_thread(&cluster)), NULL);
    const char *first = cluster_submit(&cluster, job_mlp(1000000));
    cluster_await_rounds(&cluster, first, 1);
    assert_number(cluster_event(&cluster, first, "job_low_memory"), "threads", 1);
    const char *second = cluster_submit(&cluster, job_mlp(2));
    await_reason(&cluster, second, "other jobs or tables hold the workers' memory");
    ctl_run(&cluster, 0, "cancel %s", first);
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait %s", second)),
                     summary_digest(system_json(
                         command_run(0, "flexpsctl run %s --local --json", job_mlp(2))->out)));
    AWAIT(reserved_mib(&cluster) == 0);
}
END_TEST

START_TEST(a_job_that_no_worker_can_hold_fails_at_once_and_resumes_with_a_larger_one)
{
    struct cluster cluster = cluster_start(0, NULL);
    start_worker(&cluster, "small", "--memory 32", NULL);
    cluster_await_workers(&cluster, 1);
    assert_contains(ctl_run(&cluster, 1, "run %s", job_mlp(1))->err, "of memory on a worker");
    ctl_run(&cluster, 0, "run %s", job_tiny());
    start_worker(&cluster, "large", "", NULL);
    cluster_await_workers(&cluster, 2);
    ctl_run(&cluster, 0, "resume mlp");
    json_t *workers = fps_json_at(ctl_json(&cluster, "wait mlp"), "workers");
    ck_assert(json_array_size(workers) == 1 && system_json_find(workers, "name", "large") != NULL);
}
END_TEST

START_TEST(workers_in_one_cgroup_share_it_and_none_is_killed)
{
    struct cluster cluster = cluster_start(0, NULL);
    unsigned cap_mib = mib_for_one_thread(&cluster) * 3 / 2;
    g_autoptr(test_quota) cap = test_quota_new_memory((uint64_t)cap_mib << 20, NULL);
    struct command *workers[] = {
        start_worker(&cluster, "a", "--threads 4", test_quota_folder(cap)),
        start_worker(&cluster, "b", "--threads 4", test_quota_folder(cap))};
    cluster_await_workers(&cluster, 2);
    ck_assert_double_le(
        fps_json_number_at(json_array_get(ctl_json(&cluster, "workers"), 0), "memory_bytes") / MIB,
        cap_mib / 2.0);
    const char *ids[3];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = cluster_submit(&cluster, job_mlp(3));
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait %s", ids[i])),
                         summary_digest(ctl_json(&cluster, "wait %s", ids[0])));
    command_stop(workers[0]);
    command_stop(workers[1]);
    ck_assert_int_le(test_quota_oom_kills(cap), 0);
}
END_TEST

/* In the second case the worker's disk holds nothing either. */
START_TEST(input_larger_than_a_workers_memory_gives_the_same_model)
{
    struct cluster cluster = cluster_start(0, NULL);
    command_run(0, "flexpsctl generate table --records 60000 --features 200 --output wide.csv");
    const char *job = test_write(
        "wide.json", "{\"app\": \"linear\", \"input\": {\"path\": \"wide.csv\"}, "
                     "\"units\": 64, \"iterations\": 3, \"params\": {\"solver\": \"lbfgs\"}}");
    struct command *unlimited = start_worker(&cluster, "unlimited", "", NULL);
    const char *expected = cluster_digest(&cluster, job);
    command_stop(unlimited);
    g_autoptr(test_quota) cap = test_quota_new_memory(40 << 20, NULL);
    struct command *capped =
        start_worker(&cluster, "capped", _i == 0 ? "" : "--cache-bytes 1", test_quota_folder(cap));
    ck_assert_str_eq(cluster_digest(&cluster, job), expected);
    command_stop(capped);
    ck_assert_int_le(test_quota_oom_kills(cap), 0);
}
END_TEST

START_TEST(a_pipelines_cached_features_outlast_the_units_that_a_worker_drops)
{
    struct cluster cluster = cluster_start(0, NULL);
    command_run(0, "flexpsctl generate table --records 16000 --features 200 --output wide.csv");
    const char *job = test_write(
        "wide.json", "{\"app\": \"linear\", \"input\": {\"path\": \"wide.csv\"}, \"units\": 64, "
                     "\"pipeline\": [{\"op\": \"cosine\", \"features\": 600}], "
                     "\"iterations\": 3, \"params\": {\"solver\": \"lbfgs\"}}");
    struct command *unlimited = start_worker(&cluster, "unlimited", "", NULL);
    const char *expected = cluster_digest(&cluster, job);
    command_stop(unlimited);
    start_worker(&cluster, "small", "--memory 48", NULL);
    ck_assert_str_eq(cluster_digest(&cluster, job), expected);
}
END_TEST

START_TEST(tables_and_jobs_share_a_servers_memory)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *id = cluster_submit(&cluster, job_mlp(1000000));
    cluster_await_rounds(&cluster, id, 1);
    double job_mib =
        fps_json_number_at(json_array_get(ctl_json(&cluster, "servers"), 0), "reserved_bytes") /
        MIB;
    command_stop(cluster.server);
    test_write(cluster.config_path, test_format("{\"memory\": %.0f}", job_mib + 48));
    cluster_start_server(&cluster);
    AWAIT(cluster_event(&cluster, id, "job_restarted") != NULL);

    g_autoptr(flexps) connection = NULL;
    flexps_table *table = NULL;
    struct flexps_spec spec = {256, .rows = 40000, .memory_bytes = 64 << 20};
    MUST(flexps_connect(&(struct flexps_options){.server = cluster.url}, &connection));
    assert_status(flexps_create(connection, "t", &spec, &table), FLEXPS_FULL, "wait for its jobs");
    ctl_run(&cluster, 0, "cancel %s", id);
    AWAIT(flexps_create(connection, "t", &spec, &table) == FLEXPS_OK);
    MUST(flexps_close(table));
    id = cluster_submit(&cluster, job_mlp(1));
    await_reason(&cluster, id, "other jobs or tables hold the servers' memory");
    ctl_run(&cluster, 0, "cancel %s", id);
    command_stop(cluster.server);
    cluster_start_server(&cluster);
    id = cluster_submit(&cluster, job_mlp(1));
    await_reason(&cluster, id, "other jobs or tables hold the servers' memory");
    MUST(flexps_drop(connection, "t"));
    summary_digest(ctl_json(&cluster, "wait %s", id));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reservations");
    TCase *tcase = system_case(suite, "reservations");
    tcase_add_test(tcase, a_job_uses_fewer_threads_and_the_next_waits_with_a_reason);
    tcase_add_test(tcase,
                   a_job_that_no_worker_can_hold_fails_at_once_and_resumes_with_a_larger_one);
    tcase_add_test(tcase, a_pipelines_cached_features_outlast_the_units_that_a_worker_drops);
    tcase_add_test(tcase, tables_and_jobs_share_a_servers_memory);
    test_add_unless(test_lacks_memory_caps(), tcase,
                    workers_in_one_cgroup_share_it_and_none_is_killed);
    test_add_loop_unless(test_lacks_memory_caps(), tcase,
                         input_larger_than_a_workers_memory_gives_the_same_model, 0, 2);
    return suite;
}
