/* With no --timeout, every wait for something absent still ends, with its own status. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

/* The built-in waits take up to twenty idle seconds each, so they are sat out side by side. */
START_TEST(no_wait_is_endless)
{
    struct cluster killed = cluster_start(0, NULL);
    struct command *bereft = ctl_start(&killed, "wait %s", cluster_submit(&killed, job_tiny()));
    command_await_text(bereft, "is waiting for a worker");
    command_kill(killed.server);

    struct cluster unstaffed = cluster_start(0, NULL);
    struct command *unserved = ctl_start(&unstaffed, "run tiny.json");

    struct cluster frozen = cluster_start(0, NULL);
    struct command *stranded = ctl_start(&frozen, "run tiny.json");
    command_await_text(stranded, "is waiting for a worker");
    command_freeze(frozen.server);
    struct command *ignored = ctl_start(&frozen, "status");

    struct cluster staffed = cluster_start(1, "\"lease_seconds\": 600");
    struct command *namesake = command_start("%s", staffed.workers[0]->line);

    command_finish_refused(namesake, 1, "another worker is named \"w1\"");
    ctl_run(&staffed, 0, "run tiny.json");
    command_finish_refused(ignored, 3, "no answer");
    assert_contains(command_finish(unserved, 5)->err, "none is connected; start flexps-worker");
    assert_member(ctl_json(&unstaffed, "show tiny"), "state", "cancelled");
    assert_contains(command_finish(bereft, 3)->err, "cannot reach the server");
    assert_contains(command_finish(stranded, 3)->err, "cannot reach the server");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("patience");
    tcase_add_test(system_case(suite, "waits"), no_wait_is_endless);
    return suite;
}
