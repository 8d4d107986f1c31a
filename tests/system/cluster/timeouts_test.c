/* With no --timeout, every wait for something absent still ends, with its own status. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

/* The built-in waits take up to twenty idle seconds each, so they run concurrently. */
START_TEST(every_wait_times_out_by_default)
{
    struct cluster killed = cluster_start(0, NULL);
    struct command *wait_on_killed =
        ctl_start(&killed, "wait %s", cluster_submit(&killed, job_tiny()));
    command_await_text(wait_on_killed, "is waiting for a worker");
    command_kill(killed.server);

    struct cluster no_workers = cluster_start(0, NULL);
    struct command *run_without_workers = ctl_start(&no_workers, "run tiny.json");

    struct cluster frozen = cluster_start(0, NULL);
    struct command *run_on_frozen = ctl_start(&frozen, "run tiny.json");
    command_await_text(run_on_frozen, "is waiting for a worker");
    command_freeze(frozen.server);
    struct command *status_on_frozen = ctl_start(&frozen, "status");

    struct cluster with_worker = cluster_start(1, "\"lease_seconds\": 600");
    struct command *duplicate_worker = command_start("%s", with_worker.workers[0]->line);

    command_finish_refused(duplicate_worker, 1, "another worker is named \"w1\"");
    ctl_run(&with_worker, 0, "run tiny.json");
    command_finish_refused(status_on_frozen, 3, "no answer");
    assert_contains(command_finish(run_without_workers, 5)->err,
                    "none is connected; start flexps-worker");
    assert_member(ctl_json(&no_workers, "show tiny"), "state", "cancelled");
    assert_contains(command_finish(wait_on_killed, 3)->err, "cannot reach the server");
    assert_contains(command_finish(run_on_frozen, 3)->err, "cannot reach the server");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("timeouts");
    tcase_add_test(system_case(suite, "waits"), every_wait_times_out_by_default);
    return suite;
}
