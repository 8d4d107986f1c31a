/* A job that takes daemons down is failed, costs other jobs nothing, and can be resumed. */
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"
#include "tests/system/apps/test_plugin.h"

static const char *state_of(const struct cluster *cluster, const char *id)
{
    return fps_json_text_at(ctl_json(cluster, "show %s", id), "state");
}

/* Restarts the worker if it has died, as systemd would. */
static void supervise(struct cluster *cluster)
{
    struct test_exit result;
    if (!test_process_wait(cluster->workers[0]->process, 0, &result, NULL))
        return;
    command_kill(cluster->workers[0]);
    cluster->worker_count = 0;
    plugins_start_worker(cluster, "plugins", 1, NULL);
}

/* The plug-in's processes of killed workers are left to us. */
static void stop(const struct cluster *cluster)
{
    command_stop(cluster->workers[0]);
    command_stop(cluster->server);
    system_reap_orphans();
}

static const char *submit_killer(const struct cluster *cluster)
{
    return cluster_submit(cluster,
                          test_format("%s --set params.fault=%d --set iterations=5",
                                      plugins_job("trial", TINY_EDGES), FAULT_KILL_WORKER));
}

START_TEST(a_job_that_kills_workers_is_failed_and_its_neighbour_keeps_its_digest)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *job = test_format("%s --set checkpoint_seconds=1000", job_checkpointed(JOB_LDA, 4));
    const char *expected = cluster_digest(&cluster, job);
    command_freeze(cluster.workers[0]);
    const char *neighbour = cluster_submit(&cluster, job), *killer = submit_killer(&cluster);
    command_thaw(cluster.workers[0]);
    AWAIT((supervise(&cluster), g_str_equal(state_of(&cluster, killer), "failed")));
    assert_contains(fps_json_text_at(ctl_json(&cluster, "show %s", killer), "error"),
                    "it keeps taking workers down");
    ck_assert_ptr_nonnull(cluster_event(&cluster, killer, "job_isolated"));
    AWAIT((supervise(&cluster), !g_str_equal(state_of(&cluster, neighbour), "running") &&
                                    !g_str_equal(state_of(&cluster, neighbour), "queued")));
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "show %s", neighbour)), expected);
    stop(&cluster);
}
END_TEST

START_TEST(a_failed_job_resumes_from_its_checkpoint_even_after_a_restart)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *job = test_format("%s --set params.fault=%d --set iterations=5",
                                  plugins_job("trial", TINY_EDGES), FAULT_KILL_WORKER);
    const char *id =
        cluster_submit(&cluster, test_format("%s --set checkpoint_seconds=0.001", job));
    AWAIT((supervise(&cluster), g_str_equal(state_of(&cluster, id), "failed")));
    double round = fps_json_number_at(ctl_json(&cluster, "show %s", id), "checkpoint_round");
    ck_assert_double_gt(round, 0);
    test_write("mended", "");
    cluster_kill_and_restart(&cluster);
    ctl_run(&cluster, 0, "resume %s", id);
    AWAIT((supervise(&cluster), g_str_equal(state_of(&cluster, id), "succeeded")));
    json_t *restart = cluster_event(&cluster, id, "job_restarted");
    assert_number(restart, "round", round);
    assert_contains(fps_json_text_at(restart, "message"), "it was resumed");
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "show %s", id)),
                     cluster_digest(&cluster, job));
    assert_contains(ctl_run(&cluster, 1, "resume %s", id)->err, "failed");
    stop(&cluster);
}
END_TEST

static bool has_run(const struct cluster *cluster, const char *id)
{
    json_t *summary = ctl_json(cluster, "show %s", id);
    return fps_json_number_at(summary, "servers") > 0 &&
           *fps_json_text_at(summary, "crashes.runs") != '\0' &&
           fps_json_number_at(summary, "rounds") > 0;
}

START_TEST(the_count_of_rollbacks_outlasts_the_coordinator)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *id = cluster_submit(&cluster, job_endless());
    for (int kills = 0; kills < 2; kills++) {
        AWAIT(fps_json_number_at(ctl_json(&cluster, "show %s", id), "crashes.rollbacks") == kills &&
              has_run(&cluster, id));
        cluster_kill_and_restart(&cluster);
    }
    AWAIT(fps_json_number_at(ctl_json(&cluster, "show %s", id), "crashes.rollbacks") == 2);
    ctl_run(&cluster, 0, "cancel %s", id);
}
END_TEST

Suite *test_suite(void)
{
    g_setenv("FLEXPS_PLUGIN_SANDBOX", "off", TRUE); /* lets a plug-in kill its worker */
    Suite *suite = suite_create("blame");
    TCase *tcase = system_case(suite, "crashes");
    tcase_add_test(tcase, a_job_that_kills_workers_is_failed_and_its_neighbour_keeps_its_digest);
    tcase_add_test(tcase, a_failed_job_resumes_from_its_checkpoint_even_after_a_restart);
    tcase_add_test(tcase, the_count_of_rollbacks_outlasts_the_coordinator);
    return suite;
}
