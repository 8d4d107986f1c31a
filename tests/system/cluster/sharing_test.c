/* How jobs share workers, and workers a job. */
#include "tests/support/quota.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <stdio.h>

START_TEST(two_jobs_make_progress_at_once)
{
    struct cluster cluster = cluster_start(2, NULL);
    const char *ids[] = {cluster_submit(&cluster, job_endless()),
                         cluster_submit(&cluster, job_endless())};
    for (size_t turn = 0; turn < 4; turn++) {
        const char *id = ids[turn % 2];
        double rounds = fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds");
        cluster_await_rounds(&cluster, id, rounds + 1);
    }
    assert_number(ctl_json(&cluster, "status"), "jobs.running", 2);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    assert_tiny_ranks("tiny-out");
}
END_TEST

START_TEST(jobs_beyond_the_limit_are_queued)
{
    struct cluster cluster = cluster_start(1, "\"max_running_jobs\": 1");
    const char *first = cluster_submit(&cluster, job_endless());
    const char *second = cluster_submit(&cluster, job_endless());
    const char *third = cluster_submit(&cluster, job_tiny());
    cluster_await_rounds(&cluster, first, 1);
    json_t *summary = ctl_json(&cluster, "show %s", second);
    assert_member(summary, "state", "queued");
    assert_contains(fps_json_text_at(summary, "waiting_for"), "its turn");
    assert_number(ctl_json(&cluster, "status"), "jobs.queued", 2);

    ctl_run(&cluster, 0, "cancel %s", first);
    cluster_await_rounds(&cluster, second, 1);
    assert_member(ctl_json(&cluster, "show %s", third), "state", "queued");
    ctl_run(&cluster, 0, "cancel %s", second);
    ctl_run(&cluster, 0, "wait %s", third);
}
END_TEST

START_TEST(a_job_waits_for_min_workers_and_says_so)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *id = cluster_submit(&cluster, test_format("%s --set min_workers=2", job_tiny()));
    AWAIT(g_strrstr(ctl_run(&cluster, 0, "jobs")->out, "more workers: 1 of 2") != NULL);
    cluster_start_worker(&cluster, 1, NULL);
    ctl_run(&cluster, 0, "wait %s", id);
}
END_TEST

START_TEST(a_job_that_lacks_workers_does_not_block_the_queue)
{
    struct cluster cluster = cluster_start(1, "\"max_running_jobs\": 1");
    cluster_submit(&cluster, test_format("%s --set min_workers=2", job_endless()));
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

START_TEST(a_resumed_job_is_spread_over_all_its_workers_again)
{
    struct cluster cluster = cluster_start(3, NULL);
    const char *id =
        cluster_submit(&cluster, test_format("%s --set balance=static", job_endless()));
    cluster_await_rounds(&cluster, id, 1);
    command_stop(cluster.server);
    cluster_start_server(&cluster);
    json_t *workers = fps_json_at(cluster_await_rounds(&cluster, id, 1), "workers");
    unsigned busy = 0;
    for (size_t w = 0; w < json_array_size(workers); w++)
        busy += fps_json_number_at(json_array_get(workers, w), "units") > 0;
    ck_assert_uint_gt(busy, 1);
}
END_TEST

static const unsigned percents[] = {40, 40, 40, 10};
static test_quota *quotas[G_N_ELEMENTS(percents)];

/* These two run outside the test's process, so the cgroups go even if it fails. */
static void make_quotas(void)
{
    g_autoptr(GError) error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++)
        assert_ok((quotas[i] = test_quota_new(percents[i], &error)) != NULL, error);
}

static void remove_quotas(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++)
        g_clear_pointer(&quotas[i], test_quota_free);
}

/* At most half of an even share, where its quota earns it a third. */
static bool has_shed_units(const json_t *summary, const char *name)
{
    json_t *worker = system_json_find(fps_json_at(summary, "workers"), "name", name);
    size_t workers = G_N_ELEMENTS(percents);
    return fps_json_number_at(worker, "units") <=
           fps_json_number_at(summary, "units") / (double)workers / 2;
}

static json_t *move_from_slower(const json_t *events, const char *name)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (g_str_equal(fps_json_text_at(event, "type"), "move") &&
            g_str_equal(fps_json_text_at(event, "from"), name) &&
            fps_json_number_at(event, "slowdown") >= 1.5)
            return event;
    }
    return NULL;
}

START_TEST(units_leave_a_slow_worker_and_events_say_why)
{
    const char *job = job_generated(17);
    struct cluster cluster = cluster_start(0, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++)
        cluster_start_worker(&cluster, 1, test_quota_folder(quotas[i]));
    const char *id = cluster_submit(
        &cluster, test_format("%s --set min_workers=4 --set iterations=1000000000", job));
    cluster_await_rounds(&cluster, id, 1);
    AWAIT(has_shed_units(ctl_json(&cluster, "show %s", id), "w4"));

    json_t *move;
    AWAIT((move = move_from_slower(ctl_json(&cluster, "events %s", id), "w4")) != NULL);
    ck_assert_double_lt(fps_json_number_at(move, "after_seconds"),
                        fps_json_number_at(move, "before_seconds"));
    assert_contains(fps_json_text_at(move, "message"), "x slower");
    assert_contains(ctl_run(&cluster, 0, "events %s", id)->out, fps_json_text_at(move, "message"));
    ck_assert_double_gt(fps_json_number_at(ctl_json(&cluster, "cancel %s", id), "moves.units"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sharing");
    TCase *queue = system_case(suite, "queue");
    tcase_add_test(queue, two_jobs_make_progress_at_once);
    tcase_add_test(queue, jobs_beyond_the_limit_are_queued);
    tcase_add_test(queue, a_job_waits_for_min_workers_and_says_so);
    tcase_add_test(queue, a_job_that_lacks_workers_does_not_block_the_queue);
    tcase_add_test(queue, a_resumed_job_is_spread_over_all_its_workers_again);
    TCase *stragglers = system_case(suite, "stragglers");
    const struct test_skip *skip = test_lacks_quotas();
    if (skip == NULL) {
        test_run_alone();
        tcase_add_unchecked_fixture(stragglers, make_quotas, remove_quotas);
    }
    test_add_unless(skip, stragglers, units_leave_a_slow_worker_and_events_say_why);
    return suite;
}
