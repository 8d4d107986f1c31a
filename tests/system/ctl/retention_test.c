/* What leaves the state folder, and when: unfetched results, failed jobs, the server's retention
 * limits, and the records of jobs that do not keep their input. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "proto/rpc/client.h"

#include <sys/stat.h>

static const char *in_state(const struct cluster *cluster, const char *name)
{
    return test_format("%s/%s", cluster->state_dir, name);
}

static const char *run_unfetched(const struct cluster *cluster, const char *job)
{
    const char *id = cluster_submit(cluster, job);
    ctl_run(cluster, 0, "wait %s", id);
    return id;
}

static bool is_listed(const struct cluster *cluster, const char *id)
{
    return system_json_find(ctl_json(cluster, "jobs"), "id", id) != NULL;
}

START_TEST(prune_keeps_a_result_until_it_is_fetched)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *ids[3];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ids[i] = run_unfetched(&cluster, job_ring((unsigned)i + 1));
    ctl_run(&cluster, 0, "run %s", job_tiny());
    const char *printed = ctl_run(&cluster, 0, "prune --max-size 0")->out;
    assert_contains(printed, "Removed 1 run");
    assert_contains(printed, test_format("Kept 3 runs that nobody has fetched (%s", ids[2]));
    ctl_run(&cluster, 0, "fetch %s", ids[0]);
    ctl_run(&cluster, 0, "export %s run.tar", ids[1]);
    const json_t *result = ctl_json(&cluster, "prune --older-than 0s");
    ck_assert_uint_eq(json_array_size(fps_json_at(result, "removed")), 2);
    ck_assert_str_eq(json_string_value(json_array_get(fps_json_at(result, "unfetched"), 0)),
                     ids[2]);
    assert_number(ctl_json(&cluster, "prune --unfetched"), "kept", 1);
    assert_number(ctl_json(&cluster, "prune --older-than 0s --unfetched"), "kept_bytes", 0);
}
END_TEST

/* Killing a local server fails its job. */
static const char *fail_with_checkpoint(const char *options)
{
    struct cluster cluster = cluster_new(NULL);
    cluster.server =
        command_start("flexps-server --local --state-dir state --listen %s", cluster.url);
    cluster_start_worker(&cluster, 1, NULL);
    AWAIT(g_file_test(cluster.socket_path, G_FILE_TEST_EXISTS));
    const char *job_file =
        test_format("%s --set checkpoint_seconds=0.02 %s", job_endless(), options);
    cluster_await_checkpoint(&cluster, cluster_submit(&cluster, job_file), 0);
    command_kill(cluster.server);
    command_kill(cluster.workers[0]);
    const json_t *job = json_array_get(
        system_json(command_run(0, "flexpsctl jobs --state-dir state --json")->out), 0);
    assert_member(job, "state", "failed");
    return fps_json_text_at(job, "id");
}

static json_t *prune_state(const char *options)
{
    return system_json(command_run(0, "flexpsctl prune --state-dir state --json %s", options)->out);
}

static double disk_bytes(const char *folder)
{
    g_auto(GStrv) paths = folder_paths(folder);
    double size_bytes = 0;
    struct stat info;
    for (char **path = paths; *path != NULL; path++)
        size_bytes += stat(*path, &info) == 0 ? (double)info.st_size : 0;
    return size_bytes;
}

/* How many of the units that the cluster's worker has cached are in this store. */
static unsigned units_in(const char *state_dir)
{
    g_auto(GStrv) paths = folder_paths("cache-w1/blobs");
    unsigned count = 0;
    for (char **path = paths; *path != NULL; path++)
        count += 0 != g_file_test(test_format("%s/store/blobs%s", state_dir, strrchr(*path, '/')),
                                  G_FILE_TEST_EXISTS);
    return count;
}

START_TEST(a_failed_job_keeps_its_checkpoints_and_records_until_it_is_pruned)
{
    const char *folder =
        test_format("state/checkpoints/%s", fail_with_checkpoint("--set keep_input=false"));
    double checkpoints = disk_bytes(folder), store = disk_bytes("state/store/blobs");
    ck_assert_double_gt(checkpoints, 0);
    ck_assert_uint_eq(folder_count("state/store/links"), 1);
    assert_number(prune_state("--dry-run"), "kept_bytes", store + checkpoints);
    assert_number(prune_state(test_format("--max-size %.0fB", store + checkpoints - 1)),
                  "freed_bytes", store + checkpoints);
    ck_assert_uint_eq(folder_count("state/checkpoints"), 0);
}
END_TEST

START_TEST(retention_by_age_removes_what_was_fetched)
{
    struct cluster cluster = cluster_start(1, "\"retention_days\": 1e-6");
    const char *unfetched = run_unfetched(&cluster, job_tiny());
    const char *fetched = fps_json_text_at(ctl_json(&cluster, "run %s", job_ring(2)), "id");
    AWAIT(!is_listed(&cluster, fetched));
    command_await_text(cluster.server, "retention removed 1 run");
    command_await_text(cluster.server, "that nobody has fetched");
    ctl_run(&cluster, 0, "fetch %s", unfetched);
    AWAIT(folder_count(in_state(&cluster, "store/blobs")) == 0);
}
END_TEST

static double catalog_bytes(const struct cluster *cluster)
{
    struct stat file = {0}, wal = {0};
    stat(in_state(cluster, "catalog.db"), &file);
    stat(in_state(cluster, "catalog.db-wal"), &wal);
    return (double)(file.st_size + wal.st_size);
}

/* The ring's rounds exceed the limit, and the blobs do not. */
START_TEST(retention_by_size_counts_the_catalog_and_shrinks_it)
{
    struct cluster cluster = cluster_start(1, "\"retention_bytes\": 300000");
    ctl_run(&cluster, 0, "run %s", job_tiny());
    const char *id = run_unfetched(&cluster, job_ring(1500));
    ck_assert_double_gt(catalog_bytes(&cluster), 400000);
    ck_assert_double_lt(disk_bytes(in_state(&cluster, "store/blobs")), 300000);
    ctl_run(&cluster, 0, "fetch %s", id);
    AWAIT(!is_listed(&cluster, id));
    AWAIT(cluster_event(&cluster, "", "pruned") != NULL);
    command_stop(cluster.server);
    ck_assert_double_lt(catalog_bytes(&cluster), 100000);
}
END_TEST

START_TEST(records_leave_the_store_unless_another_job_needs_them)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *running =
        cluster_submit(&cluster, test_format("%s --set keep_input=false", job_endless()));
    cluster_await_rounds(&cluster, running, 1);
    unsigned units = units_in(cluster.state_dir);
    const char *ended =
        run_unfetched(&cluster, test_format("%s --set keep_input=false", job_ring(2)));
    command_stop(cluster.server); /* which removes all that is due */
    ck_assert(units > 0 && units_in(cluster.state_dir) == units);

    cluster_start_server(&cluster);
    g_autoptr(fps_client) client = fps_client_new(cluster.url, NULL);
    AWAIT(fps_client_call(client, FPS_STORE_PIN, &(struct fps_pin){0}, NULL, FPS_BULK_MS, NULL));
    ctl_run(&cluster, 0, "cancel %s", running);
    ctl_run(&cluster, 1, "wait %s", running);
    ck_assert_uint_eq(units_in(cluster.state_dir), units);
    g_clear_pointer(&client, fps_client_free);
    AWAIT(units_in(cluster.state_dir) == 0);
    ck_assert_uint_eq(folder_count(in_state(&cluster, "store/links")), 0);
    ctl_run(&cluster, 0, "fetch %s", ended);
}
END_TEST

static const char *const apps[][3] = {
    {"pagerank", "graph --scale 8", "ranks.tsv"},
    {"mf", "ratings --users 60 --items 20 --ratings 400", "seen.bin"},
    {"lda", "corpus --documents 20 --words 50 --length 10", "doc_topic.tsv"},
    {"linear", "table --records 100", "weights.npy"},
    {"forecast", "series --records 200", "recent.npy"},
};

/* The cluster keeps the input, and shows which blobs are units. The output of forecast has the rows
 * of one unit, which therefore stays. */
START_TEST(a_local_run_leaves_no_records_and_can_be_fetched_again)
{
    const char *app = apps[_i][0];
    const char *input = strcmp(app, "linear") == 0 ? "input.csv" : "input.txt";
    command_run(0, "flexpsctl generate %s --output %s", apps[_i][1], input);
    test_write("job.json", test_format("{\"app\": \"%s\", \"input\": {\"path\": \"%s\"}, "
                                       "\"iterations\": 2}",
                                       app, input));
    struct cluster cluster = cluster_start(1, NULL);
    const char *digest = cluster_digest(&cluster, "job.json --output kept");
    const json_t *summary = system_json(
        command_run(0,
                    "flexpsctl run job.json --local --state-dir own --set keep_input=false --json")
            ->out);
    ck_assert_str_eq(summary_digest(summary), digest);
    unsigned left = strcmp(app, "forecast") == 0;
    ck_assert_uint_gt(units_in(cluster.state_dir), left);
    ck_assert_uint_eq(units_in("own"), left);
    ck_assert_uint_eq(folder_count("own/store/links"), 0);
    command_run(0, "flexpsctl prune --state-dir own");
    command_run(0, "flexpsctl fetch job --state-dir own --output again");
    command_run(0, "!cmp kept/%s again/%s", apps[_i][2], apps[_i][2]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("retention");
    TCase *pruning = system_case(suite, "pruning");
    tcase_add_test(pruning, prune_keeps_a_result_until_it_is_fetched);
    tcase_add_test(pruning, a_failed_job_keeps_its_checkpoints_and_records_until_it_is_pruned);
    tcase_add_test(pruning, retention_by_age_removes_what_was_fetched);
    tcase_add_test(pruning, retention_by_size_counts_the_catalog_and_shrinks_it);
    TCase *records = system_case(suite, "records");
    tcase_add_test(records, records_leave_the_store_unless_another_job_needs_them);
    tcase_add_loop_test(records, a_local_run_leaves_no_records_and_can_be_fetched_again, 0,
                        G_N_ELEMENTS(apps));
    return suite;
}
