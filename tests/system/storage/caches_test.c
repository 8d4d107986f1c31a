/* A worker's cache of units: damage to it during a job, and records that must leave it. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <fcntl.h>
#include <unistd.h>

#define BLOBS "cache-w1/blobs"

enum harm {
    ZEROED,
    TRUNCATED,
    DELETED,
    HARMS,
};

static void harm_file(const char *path, enum harm harm)
{
    static const char zeros[4096];
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    off_t middle = lseek(fd, 0, SEEK_END) / 2;
    if (harm == ZEROED)
        ck_assert_int_eq(pwrite(fd, zeros, sizeof zeros, middle), sizeof zeros);
    else
        ck_assert_int_eq(harm == TRUNCATED ? ftruncate(fd, middle) : unlink(path), 0);
    close(fd);
}

/* Harms every cached unit, in each way in turn. False if the job has ended before that. */
static bool harm_cache(const struct cluster *cluster, const char *id, struct command *worker)
{
    cluster_await_rounds(cluster, id, 3);
    command_freeze(worker);
    const json_t *summary = ctl_json(cluster, "show %s", id);
    g_auto(GStrv) paths = folder_paths(BLOBS);
    ck_assert_uint_ge(g_strv_length(paths), HARMS);
    for (guint i = 0; paths[i] != NULL; i++)
        harm_file(paths[i], (enum harm)(i % HARMS));
    command_thaw(worker);
    return fps_json_number_at(summary, "iterations") + 2 <
           fps_json_number_at(summary, "max_iterations");
}

/* Its units have 32 MB. */
static const char *job_wide(unsigned iterations)
{
    if (!g_file_test("wide.csv", G_FILE_TEST_EXISTS))
        command_run(0, "flexpsctl generate table --records 40000 --features 200 --output wide.csv");
    test_write("wide.json", "{\"app\": \"linear\", \"input\": {\"path\": \"wide.csv\"}, "
                            "\"units\": 48, \"params\": {\"solver\": \"sgd\", \"batch\": 40000}}");
    return test_format("wide.json --set iterations=%u", iterations);
}

/* The first worker keeps all inputs in memory, and the second reads some for each round. */
START_TEST(damage_during_a_job_changes_nothing)
{
    struct cluster cluster = cluster_start(0, "\"lease_seconds\": 600");
    struct command *worker =
        command_start("flexps-worker --server %s --threads 1 --cache-dir cache-w1 %s", cluster.url,
                      _i == 0 ? "" : "--memory 32");
    for (unsigned iterations = 20;; iterations *= 2) {
        const char *id = cluster_submit(&cluster, job_wide(iterations));
        bool was_in_time = harm_cache(&cluster, id, worker);
        const char *digest = summary_digest(ctl_json(&cluster, "wait %s", id));
        if (!was_in_time)
            continue;
        ck_assert_int_eq(strstr(test_read(worker->err_path), "fetching it again") != NULL, _i);
        ck_assert_str_eq(cluster_digest(&cluster, job_wide(iterations)), digest);
        break;
    }
    ck_assert_ptr_null(cluster_event(&cluster, "", "worker_dead"));
}
END_TEST

static const char *job_pipeline(unsigned iterations)
{
    if (!g_file_test("table.csv", G_FILE_TEST_EXISTS))
        command_run(0, "flexpsctl generate table --records 2000 --features 20 --output table.csv");
    test_write("pipeline.json", "{\"app\": \"linear\", \"input\": {\"path\": \"table.csv\"}, "
                                "\"units\": 8, \"params\": {\"solver\": \"sgd\"}, "
                                "\"pipeline\": [{\"op\": \"cosine\", \"features\": 512}]}");
    return test_format("pipeline.json --set iterations=%u", iterations);
}

/* The worker drops the inputs when the other job ends, and glibc overwrites what is freed. */
START_TEST(cached_features_outlast_the_inputs_that_they_came_from)
{
    struct cluster cluster = cluster_start(0, NULL);
    command_start("MALLOC_PERTURB_=165 flexps-worker --server %s --threads 1", cluster.url);
    const char *digest = cluster_digest(&cluster, job_pipeline(300));
    const char *other = cluster_submit(&cluster, job_pipeline(1000000));
    cluster_await_rounds(&cluster, other, 2);
    const char *id = cluster_submit(&cluster, job_pipeline(300));
    cluster_await_rounds(&cluster, id, 2);
    ctl_run(&cluster, 0, "cancel %s", other);
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait %s", id)), digest);
}
END_TEST

START_TEST(prune_removes_records_from_caches)
{
    struct cluster cluster = cluster_start(1, NULL);
    cluster_await_rounds(&cluster, cluster_submit(&cluster, job_endless()), 1);
    unsigned in_use = folder_count(BLOBS);
    ctl_run(&cluster, 0, "run %s", job_generated(8));
    ck_assert_uint_gt(folder_count(BLOBS), in_use);
    ctl_run(&cluster, 0, "prune --older-than 0s");
    AWAIT(folder_count(BLOBS) == in_use);
}
END_TEST

START_TEST(a_worker_that_was_down_during_a_prune_removes_them_when_it_returns)
{
    struct cluster cluster = cluster_start(1, NULL);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    command_stop(cluster.workers[--cluster.worker_count]);
    ctl_run(&cluster, 0, "prune --older-than 0s");
    ck_assert_uint_gt(folder_count(BLOBS), 0);
    cluster_start_worker(&cluster, 1, NULL);
    AWAIT(folder_count(BLOBS) == 0);
}
END_TEST

START_TEST(records_that_are_not_kept_leave_caches_when_the_job_ends)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *id = cluster_submit(
        &cluster, test_format("%s --set keep_input=false", _i == 0 ? job_ring(5) : job_endless()));
    cluster_await_rounds(&cluster, id, 1);
    if (_i == 1) {
        ck_assert_uint_gt(folder_count(BLOBS), 0);
        ctl_run(&cluster, 0, "cancel %s", id);
    }
    AWAIT(folder_count(BLOBS) == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("caches");
    tcase_add_loop_test(system_case(suite, "damage"), damage_during_a_job_changes_nothing, 0, 2);
    tcase_add_test(system_case(suite, "features"),
                   cached_features_outlast_the_inputs_that_they_came_from);
    TCase *records = system_case(suite, "records");
    tcase_add_test(records, prune_removes_records_from_caches);
    tcase_add_test(records, a_worker_that_was_down_during_a_prune_removes_them_when_it_returns);
    tcase_add_loop_test(records, records_that_are_not_kept_leave_caches_when_the_job_ends, 0, 2);
    return suite;
}
