/* Signals other than those that stop a daemon: SIGHUP reloads its config, and the rest do nothing.
 */
#include "tests/support/system/events.h"
#include "tests/support/system/filled_table.h"
#include "tests/support/system/jobs.h"

#include <signal.h>

enum daemon {
    COORDINATOR,
    SHARD_SERVER,
    WORKER,
    DAEMONS,
};

/* A cluster of one of each, with a running job and a table that has not been flushed. */
struct busy_cluster {
    struct cluster cluster;
    struct command *daemons[DAEMONS];
    const char *configs[DAEMONS];
    const char *job;
    flexps_table *table;
};

static struct busy_cluster start_busy(void)
{
    struct busy_cluster busy = {.cluster = cluster_start(0, NULL)};
    busy.configs[COORDINATOR] = busy.cluster.config_path;
    busy.daemons[COORDINATOR] = busy.cluster.server;
    busy.daemons[SHARD_SERVER] =
        command_start("flexps-server --join %s --listen ipc://shards.sock --config %s",
                      busy.cluster.url, busy.configs[SHARD_SERVER] = test_write("s.json", "{}"));
    busy.daemons[WORKER] =
        command_start("flexps-worker --server %s --threads 1 --config %s", busy.cluster.url,
                      busy.configs[WORKER] = test_write("w.json", "{}"));
    cluster_await_servers(&busy.cluster, 2);
    busy.job = cluster_submit(&busy.cluster, job_checkpointed(JOB_LDA, 1000000));
    assert_number(cluster_await_rounds(&busy.cluster, busy.job, 1), "servers", 2);
    busy.table = filled_table_create(&busy.cluster, false);
    return busy;
}

static void assert_undisturbed(const struct busy_cluster *busy)
{
    const struct cluster *cluster = &busy->cluster;
    double rounds = fps_json_number_at(ctl_json(cluster, "show %s", busy->job), "rounds");
    assert_number(cluster_await_rounds(cluster, busy->job, rounds + 5), "servers", 2);
    ck_assert_uint_eq(events_count(cluster, "job_restarted", ""), 0);
    ck_assert_uint_eq(events_count(cluster, "worker_joined", ""), 1);
    ck_assert_uint_eq(filled_table_missing(busy->table).count, 0);
    MUST(flexps_close(busy->table));
    ctl_run(cluster, 0, "cancel %s", busy->job);
}

static void reload(struct command *daemon, const char *path, const char *config, const char *answer)
{
    g_autofree char *name = g_path_get_basename(path);
    test_write(name, config);
    test_process_signal(daemon->process, SIGHUP);
    command_await_text(daemon, answer);
}

START_TEST(sighup_reloads_and_keeps_a_bad_config_out)
{
    struct busy_cluster busy = start_busy();
    for (enum daemon i = 0; i < DAEMONS; i++) {
        struct command *daemon = busy.daemons[i];
        reload(daemon, busy.configs[i], "{\"stop_seconds\": 71, \"stpo\": 1}",
               "keeping its settings");
        reload(daemon, busy.configs[i], "{\"stop_seconds\": 72, \"memory\": 4000}",
               "reloaded its settings");
        const char *log = test_read(daemon->err_path);
        assert_contains(log, "stop_seconds is now 72");
        assert_contains(log, "memory has changed, which takes effect only after a restart");
        ck_assert_ptr_null(strstr(log, "is now 71"));
    }
    assert_undisturbed(&busy);
}
END_TEST

START_TEST(other_signals_do_nothing)
{
    static const int numbers[] = {SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM};
    struct busy_cluster busy = start_busy();
    for (enum daemon i = 0; i < DAEMONS; i++) {
        for (size_t n = 0; n < G_N_ELEMENTS(numbers); n++)
            test_process_signal(busy.daemons[i]->process, numbers[n]);
        reload(busy.daemons[i], busy.configs[i], "{}", "reloaded its settings");
    }
    assert_undisturbed(&busy);
}
END_TEST

START_TEST(a_reloaded_limit_lets_a_queued_job_start)
{
    struct cluster cluster = cluster_start(1, "\"max_running_jobs\": 1");
    cluster_await_rounds(&cluster, cluster_submit(&cluster, job_endless()), 1);
    const char *id = cluster_submit(&cluster, job_tiny());
    assert_member(ctl_json(&cluster, "show %s", id), "state", "queued");
    reload(cluster.server, cluster.config_path, "{\"max_running_jobs\": 2}", "is now 2");
    summary_digest(ctl_json(&cluster, "wait %s", id));
}
END_TEST

START_TEST(a_reloaded_limit_trims_a_workers_cache)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct command *worker =
        command_start("flexps-worker --server %s --cache-dir cache --config %s", cluster.url,
                      test_write("w.json", "{}"));
    ctl_run(&cluster, 0, "run %s", job_ring(1));
    ck_assert_uint_gt(folder_count("cache/blobs"), 0);
    reload(worker, "w.json", "{\"cache_bytes\": 1}", "cache_bytes is now 1");
    AWAIT(folder_count("cache/blobs") == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("signals");
    TCase *tcase = system_case(suite, "signals");
    tcase_add_test(tcase, sighup_reloads_and_keeps_a_bad_config_out);
    tcase_add_test(tcase, other_signals_do_nothing);
    tcase_add_test(tcase, a_reloaded_limit_lets_a_queued_job_start);
    tcase_add_test(tcase, a_reloaded_limit_trims_a_workers_cache);
    return suite;
}
