/* Jobs that pause for those of other users, and for their owner's more urgent ones. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#define AS_ADA "--token-file ada.token "
#define AS_BO "--token-file bo.token "

static struct cluster start_with_users(unsigned workers, const char *settings)
{
    struct cluster cluster = cluster_start(workers, settings);
    ctl_run(&cluster, 0, "users add ada --output ada.token");
    ctl_run(&cluster, 0, "users add bo --output bo.token");
    return cluster;
}

static unsigned count_events(const struct cluster *cluster, const char *type)
{
    json_t *events = ctl_json(cluster, "events");
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += strcmp(fps_json_text_at(json_array_get(events, i), "type"), type) == 0;
    return count;
}

START_TEST(eight_long_jobs_keep_no_other_users_job_queued)
{
    struct cluster cluster = start_with_users(1, NULL);
    const char *endless = test_format(AS_ADA "%s", job_endless()), *last = NULL;
    for (int i = 0; i < 8; i++)
        cluster_await_rounds(&cluster, last = cluster_submit(&cluster, endless), 1);
    const char *ninth = cluster_submit(&cluster, endless);
    ctl_run(&cluster, 0, AS_BO "run %s", job_tiny());
    assert_tiny_ranks("tiny-out");
    assert_contains(fps_json_text_at(cluster_event(&cluster, last, "job_paused"), "message"),
                    "of bo");
    AWAIT(cluster_event(&cluster, last, "job_restarted") != NULL);
    ck_assert_double_gt(fps_json_number_at(cluster_event(&cluster, last, "job_restarted"), "round"),
                        0);
    assert_member(ctl_json(&cluster, "show %s", ninth), "state", "queued");
    ck_assert_uint_eq(count_events(&cluster, "job_paused"), 1);
}
END_TEST

START_TEST(a_paused_job_is_queued_and_ends_with_the_same_model)
{
    struct cluster cluster = start_with_users(1, "\"max_running_jobs\": 1");
    const char *job = test_format(AS_ADA "%s --set checkpoint_seconds=1000",
                                  job_checkpointed((enum job_app)_i, 2));
    const char *expected = cluster_digest(&cluster, job);
    const char *id = cluster_submit(&cluster, job);
    cluster_await_rounds(&cluster, id, 1);
    command_freeze(cluster.workers[0]);
    const char *other = cluster_submit(&cluster, test_format(AS_BO "%s", job_endless()));
    json_t *summary;
    AWAIT(strcmp(fps_json_text_at(summary = ctl_json(&cluster, "show %s", id), "state"),
                 "running") != 0);
    command_thaw(cluster.workers[0]);
    if (strcmp(fps_json_text_at(summary, "state"), "succeeded") != 0) { /* on a slow machine */
        assert_member(summary, "state", "queued");
        assert_contains(fps_json_text_at(summary, "waiting_for"), "pause");
    }
    cluster_await_rounds(&cluster, other, 50);
    ctl_run(&cluster, 0, "cancel %s", other);
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait %s", id)), expected);
}
END_TEST

START_TEST(a_higher_priority_goes_first_among_its_owners_jobs)
{
    struct cluster cluster = start_with_users(1, "\"max_running_jobs\": 1");
    const char *first =
        cluster_submit(&cluster, test_format(AS_ADA "%s --set priority=5", job_endless()));
    cluster_await_rounds(&cluster, first, 1);
    const char *low =
        cluster_submit(&cluster, test_format(AS_ADA "%s --set priority=-1", job_tiny()));
    const char *high =
        cluster_submit(&cluster, test_format(AS_ADA "%s --set priority=2", job_endless()));
    ctl_run(&cluster, 0, AS_ADA "run %s --set priority=6", job_tiny());
    ck_assert_ptr_nonnull(cluster_event(&cluster, first, "job_paused"));
    ctl_run(&cluster, 0, "cancel %s", first);
    cluster_await_rounds(&cluster, high, 1);
    assert_member(ctl_json(&cluster, "show %s", low), "state", "queued");
}
END_TEST

START_TEST(a_job_that_has_paused_finishes_a_round_before_it_pauses_again)
{
    struct cluster cluster = start_with_users(1, "\"max_running_jobs\": 1");
    const char *endless = test_format(AS_ADA "%s", job_endless());
    const char *id = cluster_submit(&cluster, endless);
    cluster_await_rounds(&cluster, id, 1);
    const char *urgent = cluster_submit(&cluster, test_format("%s --set priority=1", endless));
    AWAIT(strstr(fps_json_text_at(ctl_json(&cluster, "show %s", id), "waiting_for"),
                 "has paused") != NULL);
    command_freeze(cluster.workers[0]);
    ctl_run(&cluster, 0, "cancel %s", urgent);
    AWAIT(cluster_event(&cluster, id, "job_restarted") != NULL);
    const char *next = cluster_submit(&cluster, test_format("%s --set priority=1", endless));
    assert_number(ctl_json(&cluster, "status"), "jobs.queued", 1);
    ck_assert_uint_eq(count_events(&cluster, "job_paused"), 1);
    command_thaw(cluster.workers[0]);
    cluster_await_rounds(&cluster, next, 1);
}
END_TEST

/* The worker has room for one of these networks, and not for two. */
START_TEST(a_job_pauses_to_give_another_user_its_memory)
{
    struct cluster cluster = start_with_users(0, NULL);
    command_run(0, "flexpsctl generate table --records 200 --output table.csv");
    test_write("net.json", "{\"app\": \"mlp\", \"input\": {\"path\": \"table.csv\"}, \"units\": 1,"
                           " \"params\": {\"hidden\": [1500, 1500]}, \"iterations\": 1}");
    double needed = fps_json_number_at(
        system_json(command_run(0, "flexpsctl check net.json --threads 1 --json")->out),
        "memory_bytes.lone_worker");
    command_start("flexps-worker --server %s --threads 1 --cache-dir cache --memory %.0f",
                  cluster.url, needed / (1 << 20) + 8);
    const char *id = cluster_submit(&cluster, AS_ADA "net.json --set iterations=1000000000");
    cluster_await_rounds(&cluster, id, 1);
    ctl_run(&cluster, 0, AS_BO "run net.json");
    ck_assert_ptr_nonnull(cluster_event(&cluster, id, "job_paused"));
    AWAIT(cluster_event(&cluster, id, "job_restarted") != NULL);
    ctl_run(&cluster, 0, "cancel %s", id);
}
END_TEST

START_TEST(a_job_whose_checkpoint_fails_goes_on_instead_of_pausing)
{
    struct cluster cluster = start_with_users(1, "\"max_running_jobs\": 1");
    const char *id = cluster_submit(&cluster, test_format(AS_ADA "%s", job_endless()));
    cluster_await_rounds(&cluster, id, 1);
    test_write(test_format("%s/checkpoints/%s", cluster.state_dir, id), "not a folder");
    ctl_run(&cluster, 0, AS_BO "run %s", job_tiny());
    AWAIT(cluster_event(&cluster, id, "checkpoint_failed") != NULL);
    AWAIT(strcmp(fps_json_text_at(ctl_json(&cluster, "show %s", id), "state"), "running") == 0);
    ck_assert_ptr_null(cluster_event(&cluster, id, "job_restarted"));
    ctl_run(&cluster, 0, "cancel %s", id);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("turns");
    TCase *tcase = system_case(suite, "turns");
    tcase_add_test(tcase, eight_long_jobs_keep_no_other_users_job_queued);
    tcase_add_loop_test(tcase, a_paused_job_is_queued_and_ends_with_the_same_model, 0, JOB_APPS);
    tcase_add_test(tcase, a_higher_priority_goes_first_among_its_owners_jobs);
    tcase_add_test(tcase, a_job_that_has_paused_finishes_a_round_before_it_pauses_again);
    tcase_add_test(tcase, a_job_pauses_to_give_another_user_its_memory);
    tcase_add_test(tcase, a_job_whose_checkpoint_fails_goes_on_instead_of_pausing);
    return suite;
}
