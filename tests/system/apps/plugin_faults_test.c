/* A plug-in that goes wrong fails its own job, and nothing else. */
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"
#include "tests/system/apps/test_plugin.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *job_with_fault(enum plugin_fault fault)
{
    return test_format("%s --set params.fault=%d", plugins_job("trial", TINY_EDGES), fault);
}

static void assert_runs_a_good_job(const struct cluster *cluster)
{
    ctl_run(cluster, 0, "run %s", job_with_fault(FAULT_NONE));
    ck_assert_str_eq(test_read("trial-out/rows.tsv"),
                     "id\tv0\nbo\t5\ncy\t5\nada\t6\ndee\t6\neli\t6\n");
}

static const struct {
    enum plugin_fault fault;
    const char *setting, *reason;
} failures[] = {
    {FAULT_NONE, "name=trail", "; did you mean \"trial.so\"?"},
    {FAULT_NONE, "name=text", "plug-in text: cannot load it as a shared object"},
    {FAULT_NONE, "name=nameless", "does not define the symbol flexps_plugin"},
    {FAULT_NONE, "name=newer", "built for ABI version 999, but this worker has version 1"},
    {FAULT_NONE, "width=3", "params.width: it needs 1, not 3"},
    {FAULT_NONE, "stepp=2", "params.stepp: unknown key; did you mean \"step\"?"},
    {FAULT_NONE, "wieghted=true", "did you mean \"weighted\"?"},
    {FAULT_NONE, "step=big", "params.step: expected a number"},
    {FAULT_NONE, "step=11", "params.step: expected a number from 0 to 10"},
    {FAULT_CRASH, "step=1", "plug-in trial: parameter \"cy\": crashed: signal 11"},
    {FAULT_EXIT, "step=1", "parameter \"cy\": exited with status 0"},
    {FAULT_WRITE, "step=1", "parameter \"cy\": wrote to the table"},
    {FAULT_NAN, "step=1", "parameter \"cy\": gave NaN in row[0]"},
    {FAULT_METRIC, "step=1", "parameter \"cy\": gave an infinity in metrics[0]"},
    {FAULT_ERROR, "step=1", "parameter \"cy\": 3 records are too many"},
    {FAULT_ERROR_AND_HANG, "step=1", "parameter \"cy\": 3 records are too many"},
};

START_TEST(each_fault_fails_its_job_with_the_reason_and_leaves_the_worker_up)
{
    struct cluster cluster = plugins_start_cluster(1, 2);
    test_write("plugins/text.so", "not machine code\n");
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        const char *job = job_with_fault(failures[i].fault);
        assert_contains(
            ctl_run(&cluster, 1, "run %s --set params.%s", job, failures[i].setting)->err,
            failures[i].reason);
        assert_runs_a_good_job(&cluster);
    }
    command_await_text(cluster.workers[0], "hello from cy");
}
END_TEST

START_TEST(a_worker_without_a_folder_says_what_to_do)
{
    struct cluster cluster = cluster_start(1, NULL);
    assert_contains(ctl_run(&cluster, 1, "run %s", job_with_fault(FAULT_NONE))->err,
                    "--plugin-dir");
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

START_TEST(a_job_needs_a_name_that_is_no_path)
{
    const char *job = job_with_fault(FAULT_NONE);
    assert_refused(2, "plain name", "flexpsctl check %s --set params.name=../trial", job);
    assert_refused(2, "plain name", "flexpsctl check %s --set params.name=trial.so", job);
    assert_refused(2, "params.name: missing", "flexpsctl check %s --set params.name=null", job);
}
END_TEST

START_TEST(workers_with_different_copies_fail_the_job)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    plugins_install("others");
    FILE *copy = fopen("others/trial.so", "ae");
    ck_assert(copy != NULL && fputc(0, copy) == 0 && fclose(copy) == 0);
    plugins_start_worker(&cluster, "others", 1, NULL);
    const char *job = job_with_fault(FAULT_NONE);
    assert_contains(
        ctl_run(&cluster, 1, "run %s --set min_workers=2 --set balance=static", job)->err,
        "copies of trial.so differ");
    plugins_install("others");
    assert_runs_a_good_job(&cluster);
}
END_TEST

static pid_t await_hanging_child(struct command *worker)
{
    static const char words[] = "hanging in process ";
    command_await_text(worker, words);
    return (pid_t)strtol(strstr(test_read(worker->err_path), words) + strlen(words), NULL, 10);
}

START_TEST(cancelling_ends_a_plugin_that_never_returns)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *id = cluster_submit(&cluster, job_with_fault(FAULT_HANG));
    pid_t child = await_hanging_child(cluster.workers[0]);
    ctl_run(&cluster, 0, "cancel %s", id);
    AWAIT(kill(child, 0) != 0);
    assert_runs_a_good_job(&cluster);
}
END_TEST

START_TEST(a_stopped_worker_leaves_no_child_behind)
{
    struct cluster cluster = plugins_start_cluster(1, 2);
    cluster_submit(&cluster, job_with_fault(FAULT_HANG));
    pid_t child = await_hanging_child(cluster.workers[0]);
    command_stop(cluster.workers[0]);
    ck_assert_int_ne(kill(child, 0), 0);
}
END_TEST

START_TEST(children_die_with_a_killed_worker)
{
    struct cluster cluster = plugins_start_cluster(1, 2);
    cluster_submit(&cluster, job_with_fault(FAULT_HANG));
    await_hanging_child(cluster.workers[0]);
    command_kill(cluster.workers[0]);
    command_stop(cluster.server);
    ck_assert_uint_eq(system_reap_orphans(), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plugin_faults");
    TCase *faults = system_case(suite, "faults");
    tcase_add_test(faults, each_fault_fails_its_job_with_the_reason_and_leaves_the_worker_up);
    tcase_add_test(faults, a_worker_without_a_folder_says_what_to_do);
    tcase_add_test(faults, a_job_needs_a_name_that_is_no_path);
    tcase_add_test(faults, workers_with_different_copies_fail_the_job);
    TCase *endings = system_case(suite, "endings");
    tcase_add_test(endings, cancelling_ends_a_plugin_that_never_returns);
    tcase_add_test(endings, a_stopped_worker_leaves_no_child_behind);
    tcase_add_test(endings, children_die_with_a_killed_worker);
    return suite;
}
