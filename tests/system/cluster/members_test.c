/* Draining workers, and who may join as a shard server. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

static json_t *worker_named(const struct cluster *cluster, const char *name)
{
    return system_json_find(ctl_json(cluster, "workers"), "name", name);
}

static bool drain_all_and_resume(struct cluster *cluster, unsigned length)
{
    const char *job =
        test_format("%s --set checkpoint_seconds=1000", job_checkpointed(JOB_LDA, length));
    const char *id = cluster_submit(cluster, job);
    cluster_await_rounds(cluster, id, 1);
    json_t *drained = ctl_json(cluster, "drain w1");
    assert_member(drained, "state", "drained");
    assert_number(drained, "units", 0);
    assert_contains(ctl_run(cluster, 0, "drain w2")->out, "w2 is drained");
    json_t *summary;
    AWAIT(strstr(fps_json_text_at(summary = ctl_json(cluster, "show %s", id), "waiting_for"),
                 "all are drained") != NULL ||
          *fps_json_text_at(summary, "model_digest") != '\0');
    ctl_run(cluster, 0, "undrain w1");
    ctl_run(cluster, 0, "undrain w2");
    const char *digest = summary_digest(ctl_json(cluster, "wait %s", id));
    ck_assert_str_eq(digest, cluster_digest(cluster, job));
    ck_assert_ptr_null(cluster_event(cluster, id, "job_restarted"));
    return *fps_json_text_at(summary, "model_digest") == '\0';
}

START_TEST(draining_every_worker_loses_no_state)
{
    struct cluster cluster = cluster_start(2, NULL);
    cluster_start_shard_server(&cluster);
    for (unsigned length = 1; !drain_all_and_resume(&cluster, length);)
        length *= 2;
}
END_TEST

START_TEST(a_rolling_restart_of_workers_loses_no_state)
{
    struct cluster cluster = cluster_start(2, NULL);
    const char *id = cluster_submit(&cluster, test_format("%s --set checkpoint_seconds=1000",
                                                          job_checkpointed(JOB_LDA, 1000000)));
    double rounds = fps_json_number_at(cluster_await_rounds(&cluster, id, 1), "rounds");
    for (unsigned w = 0; w < 3; w++) {
        command_stop(cluster.workers[w]);
        if (w > 0)
            command_await_text(cluster_start_worker(&cluster, 1, NULL), "joined");
        rounds = fps_json_number_at(cluster_await_rounds(&cluster, id, rounds + 20), "rounds");
    }
    ck_assert_ptr_null(cluster_event(&cluster, id, "job_restarted"));
}
END_TEST

START_TEST(a_new_worker_without_the_plugin_does_not_fail_a_job)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct command *with_plugin =
        command_start("flexps-worker --server %s --name able --cache-dir able --plugin-dir %s",
                      cluster.url, test_build_path("plugins"));
    const char *id = cluster_submit(
        &cluster, test_format("%s --set app=plugin --set iterations=1000000000 --set "
                              "params.name=labels --set params.stop_early=false",
                              job_tiny()));
    cluster_await_rounds(&cluster, id, 1);
    cluster_start_worker(&cluster, 1, NULL);
    AWAIT(cluster_await_rounds(&cluster, id, 1) != NULL &&
          cluster_event(&cluster, id, "job_lost_worker") != NULL);
    command_stop(with_plugin);
    AWAIT(strstr(ctl_run(&cluster, 0, "jobs")->out, "a worker that can take part: w1") != NULL);
    double rounds = fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds");
    command_start("%s", with_plugin->line);
    cluster_await_rounds(&cluster, id, rounds + 5);
}
END_TEST

START_TEST(a_name_stays_drained_through_restarts)
{
    struct cluster cluster = cluster_start(2, NULL);
    ctl_run(&cluster, 0, "drain w1");
    command_kill(cluster.server);
    command_stop(cluster.workers[0]);
    cluster_start_server(&cluster);
    command_start("%s", cluster.workers[0]->line);
    cluster_await_workers(&cluster, 2);
    assert_member(worker_named(&cluster, "w1"), "state", "drained");
    ck_assert_ptr_null(system_json_find(
        fps_json_at(ctl_json(&cluster, "run %s", job_tiny()), "workers"), "name", "w1"));
    assert_member(ctl_json(&cluster, "undrain w1"), "state", "ready");
    ctl_run(&cluster, 0, "run tiny.json --set min_workers=2");
    assert_refused(4, "no worker or server is named \"w9\"", "%s", ctl_line(&cluster, "drain w9"));
}
END_TEST

START_TEST(a_drain_that_cannot_end_times_out)
{
    struct cluster cluster = cluster_start(2, "\"lease_seconds\": 600");
    cluster_await_rounds(
        &cluster, cluster_submit(&cluster, test_format("%s --set balance=static", job_endless())),
        1);
    command_freeze(cluster.workers[0]);
    assert_refused(5, "goes on draining", "%s", ctl_line(&cluster, "drain w1 --timeout 0.2"));
    command_thaw(cluster.workers[0]);
    AWAIT(strcmp(fps_json_text_at(worker_named(&cluster, "w1"), "state"), "drained") == 0);
}
END_TEST

START_TEST(only_the_administrator_drains_or_joins)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *role = _i == 0 ? "user" : "worker";
    const char *token = test_format("--token-file %s/%s.token", cluster.state_dir, role);
    assert_refused(6, test_format("a %s token may not call", role),
                   "flexpsctl drain w1 --server %s %s", cluster.tcp_url, token);
    assert_contains(command_run(78, "flexps-server --join %s --listen ipc://shards.sock %s",
                                cluster.tcp_url, token)
                        ->err,
                    "may not call server.beat");
    assert_member(worker_named(&cluster, "w1"), "state", "ready");
    ck_assert_uint_eq(json_array_size(fps_json_at(ctl_json(&cluster, "status"), "servers")), 1);
}
END_TEST

START_TEST(a_shard_server_that_cannot_be_dialled_is_named_and_not_used)
{
    struct cluster cluster = cluster_start(1, NULL);
    command_start("flexps-server --join %s --listen ipc://here.sock --advertise ipc://there.sock",
                  cluster.url);
    AWAIT(strstr(ctl_run(&cluster, 0, "status")->out, "unreachable: ") != NULL);
    assert_number(ctl_json(&cluster, "run %s", job_tiny()), "servers", 1);
}
END_TEST

static const struct {
    const char *options, *message;
} bad_options[] = {
    {"--join ipc://head.sock", "needs an address of its own"},
    {"--join head", "join: "},
    {"--join ipc://head.sock --listen tcp://127.0.0.1:0", "admin.token"},
    {"--join tcp://127.0.0.1:1 --listen ipc://a.sock", "needs a token"},
    {"--join ipc://head.sock --listen tcp://0.0.0.0:0 --insecure-plaintext",
     "advertise: others cannot dial"},
    {"--join ipc://head.sock --listen ipc://a.sock --events-listen ipc://b.sock",
     "does not go with join"},
    {"--token-file admin.token", "goes with join"},
};

START_TEST(a_shard_server_that_could_not_work_is_refused)
{
    assert_refused(78, bad_options[_i].message, "flexps-server --check-config %s",
                   bad_options[_i].options);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("members");
    TCase *drains = system_case(suite, "drains");
    tcase_add_test(drains, draining_every_worker_loses_no_state);
    tcase_add_test(drains, a_rolling_restart_of_workers_loses_no_state);
    tcase_add_test(drains, a_new_worker_without_the_plugin_does_not_fail_a_job);
    tcase_add_test(drains, a_name_stays_drained_through_restarts);
    tcase_add_test(drains, a_drain_that_cannot_end_times_out);
    tcase_add_loop_test(drains, only_the_administrator_drains_or_joins, 0, 2);
    TCase *servers = system_case(suite, "shard servers");
    tcase_add_test(servers, a_shard_server_that_cannot_be_dialled_is_named_and_not_used);
    tcase_add_loop_test(servers, a_shard_server_that_could_not_work_is_refused, 0,
                        G_N_ELEMENTS(bad_options));
    return suite;
}
