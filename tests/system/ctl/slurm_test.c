/* run --slurm, against a real Slurm of one node in a network namespace of its own. */
#include "common/base/settings.h"
#include "tests/support/hosts.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

static test_hosts *host;
static struct command *daemons[3];

static const char *write_config(void)
{
    g_autofree char *name = g_strndup(g_get_host_name(), strcspn(g_get_host_name(), "."));
    const char *here = test_path(".");
    return test_write(
        "slurm.conf",
        test_format(
            "ClusterName=test\nSlurmctldHost=%s(127.0.0.1)\nSlurmUser=root\nAuthInfo=socket=%s/"
            "munge\n"
            "StateSaveLocation=%s/saved\nSlurmdSpoolDir=%s/spool\nSlurmctldPidFile=%s/"
            "slurmctld.pid\nSlurmdPidFile=%s/slurmd.pid\n"
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nMailProg=/bin/true\n"
            "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/"
            "none\nMpiDefault=none\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n"
            "SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=1\n"
            "NodeName=node1 NodeHostname=%s NodeAddr=127.0.0.1 CPUs=4\nPartitionName=main "
            "Nodes=node1 Default=YES\n",
            name, here, here, here, here, here, name));
}

static const char *queue(const char *options)
{
    return command_run(0, "!squeue --noheader %s", options)->out;
}

static void start_slurm(void)
{
    g_autoptr(GError) error = NULL;
    assert_ok((host = test_hosts_new(1, &error)) != NULL && test_hosts_enter(host, 0, &error),
              error);
    g_auto(GStrv) inherited = g_listenv();
    for (char **name = inherited; *name != NULL; name++)
        if (g_regex_match_simple("^(SLURM|SALLOC|SRUN|SQUEUE|SINFO)_", *name, 0, 0))
            g_unsetenv(*name);
    g_setenv("SLURM_CONF", write_config(), TRUE);
    command_run(0, "!mungekey --create --keyfile munge.key");
    daemons[0] = command_start("!munged --foreground --force --key-file munge.key --socket %s "
                               "--pid-file munge.pid --seed-file munge.seed",
                               test_path("munge"));
    AWAIT(g_file_test("munge.pid", G_FILE_TEST_EXISTS));
    daemons[1] = command_start("!slurmctld -D -i");
    command_await_text(daemons[1], "Running as primary controller");
    daemons[2] = command_start("!slurmd -D -N node1");
    AWAIT(strcmp(command_run(0, "!sinfo --noheader --format=%%T")->out, "idle\n") == 0);
}

/* Whatever a test did, the allocation and every secret must be gone. */
static void stop_slurm(void)
{
    AWAIT(*queue("") == '\0');
    for (size_t i = G_N_ELEMENTS(daemons); i-- > 0;)
        command_stop(daemons[i]);
    system_reap_orphans(); /* slurmstepd leaves its parent */
    test_hosts_free(host);
}

static json_t *newest_run(void)
{
    const json_t *runs = system_json(command_run(0, "flexpsctl history --local --json")->out);
    return json_array_get(runs, json_array_size(runs) - 1);
}

static void assert_released(const char *state)
{
    ck_assert_str_eq(queue("--states=PENDING,RUNNING"), "");
    AWAIT(folder_count("tmp") == 0);
    assert_member(newest_run(), "state", state);
}

static struct command *start_endless(void)
{
    struct command *run = command_start("flexpsctl run %s --slurm --workers 2", job_endless());
    AWAIT(strcmp(fps_json_text_at(newest_run(), "state"), "running") == 0 &&
          strstr(queue("--steps --format=%j"), "flexps-worker") != NULL);
    return run;
}

START_TEST(a_local_run_repeats_under_slurm_and_is_recorded_here)
{
    const json_t *original =
        system_json(command_run(0, "flexpsctl run %s --local --json", job_generated(12))->out);
    const json_t *summary =
        system_json(command_run(0, "SLURM_LABELIO=1 SQUEUE_PARTITION=other flexpsctl reproduce "
                                   "generated --slurm --workers 2 --threads 2 --json")
                        ->out);
    ck_assert_str_eq(summary_digest(summary), summary_digest(original));
    assert_number(system_json_find(fps_json_at(summary, "workers"), "name", "node1-1"), "threads",
                  2);
    ck_assert_str_eq(test_read("generated-reproduced/ranks.tsv"),
                     test_read("generated-out/ranks.tsv"));
    assert_contains(test_read("generated-reproduced/events.jsonl"), "job_succeeded");
    assert_contains(test_read("generated-reproduced/rounds.jsonl"), "\"round\":10,");
    assert_released("succeeded");
    assert_member(summary, "owner", g_get_user_name());
    assert_member(newest_run(), "owner", g_get_user_name());
    ck_assert_str_eq(queue("--states=all --format=%j,%C,%T"),
                     "flexps-generated-reproduced,4,COMPLETED\n");
    assert_contains(
        command_run(0, "flexpsctl reproduce %s --local", fps_json_text_at(summary, "id"))->out,
        "The digest matched");
}
END_TEST

START_TEST(a_run_that_keeps_no_input_leaves_only_what_fetch_needs)
{
    command_run(0, "flexpsctl run %s --local --state-dir local --set keep_input=false", job_tiny());
    command_run(0, "flexpsctl run tiny.json --slurm --state-dir slurm --set keep_input=false");
    ck_assert_uint_eq(folder_count("slurm/store/links"), 0);
    ck_assert_uint_eq(folder_count("slurm/store/blobs"), folder_count("local/store/blobs"));
    assert_contains(command_run(0, "flexpsctl prune --max-size 0 --dry-run --state-dir slurm")->out,
                    "Would remove 1 run");
    command_run(0, "flexpsctl fetch tiny --state-dir slurm --output again");
    assert_tiny_ranks("again");
}
END_TEST

START_TEST(a_run_uses_an_existing_allocation)
{
    const char *job = plugins_job("labels", TINY_EDGES);
    command_run(0, "!salloc --ntasks=3 %s run %s --slurm --plugin-dir %s",
                test_build_path("flexpsctl"), job, plugins_install("plugins"));
    assert_released("succeeded");
    ck_assert_uint_eq(json_array_size(fps_json_at(newest_run(), "workers")), 3);
    ck_assert_str_eq(queue("--states=all --format=%i"), "1\n");
    command_run(0, "!salloc --nodes=1 --exclusive %s run %s --slurm", test_build_path("flexpsctl"),
                job_tiny());
    assert_number(json_array_get(fps_json_at(newest_run(), "workers"), 0), "threads", 4);
    assert_refused(2, "give --workers",
                   "flexpsctl run tiny.json --slurm --slurm-option=--ntasks=4");
}
END_TEST

/* Wrappers, for the front of PATH, that add to `record` all that Slurm's commands are given and all
 * that they print. bash keeps each command's process id, and leaves the stdin of tee to flexpsctl.
 */
static const char *install_recorders(void)
{
    for (const char *const *name = FPS_WORDS("srun", "salloc"); *name != NULL; name++) {
        g_autofree char *real = g_find_program_in_path(*name);
        const char *script = test_format("#!/bin/bash\n{ echo \"$@\"; env; } >>record\n"
                                         "exec %s \"$@\" < <(tee -a record) > >(tee -a record) "
                                         "2> >(tee -a record >&2)\n",
                                         real);
        ck_assert_int_eq(chmod(test_write(test_format("bin/%s", *name), script), 0700), 0);
    }
    return test_path("bin");
}

/* The recorded text, and what each of its words decodes to as base64. */
static GString *read_record(void)
{
    GString *record = g_string_new(test_read("record"));
    g_string_append(record, command_run(0, "!scontrol --details show job")->out);
    g_string_append(record, command_run(0, "!scontrol show step")->out);
    g_auto(GStrv) words = g_strsplit_set(record->str, " \n", -1);
    for (char **word = words; *word != NULL; word++) {
        size_t size_bytes = 0;
        g_autofree void *decoded = g_base64_decode(*word, &size_bytes);
        g_string_append_len(record, decoded, (gssize)size_bytes);
    }
    return record;
}

START_TEST(no_secret_passes_through_slurm_in_clear)
{
    struct command *run = command_start("PATH=%s:%s flexpsctl run %s --slurm --workers 2",
                                        install_recorders(), g_getenv("PATH"), job_endless());
    AWAIT(strcmp(fps_json_text_at(newest_run(), "state"), "running") == 0);
    AWAIT(g_regex_match_simple("slurm-task worker.*flexps-secrets .*\\n", test_read("record"),
                               G_REGEX_DOTALL, 0));
    g_autoptr(GString) record = read_record();
    g_auto(GStrv) secrets = g_strsplit(
        command_run(0, "!grep -rhE --include=*.token --include=*key* ^[[:alnum:]+/]{32} tmp")->out,
        "\n", -1);
    ck_assert_uint_ge(g_strv_length(secrets), 10);
    for (char **secret = secrets; **secret != '\0'; secret++)
        ck_assert_msg(memmem(record->str, record->len, *secret, 32) == NULL, "%s is in the record",
                      *secret);
    command_interrupt(run);
    AWAIT(*queue("") == '\0');
}
END_TEST

START_TEST(a_failure_releases_everything)
{
    assert_contains(
        command_run(1, "flexpsctl run %s --slurm", plugins_job("labels", TINY_EDGES))->err,
        "labels");
    assert_released("failed");
    assert_contains(command_run(1, "flexpsctl run labels.json --slurm --plugin-dir gone")->err,
                    "gone is not a folder");
    assert_contains(
        command_run(1, "flexpsctl run %s --slurm --slurm-option=--partition=none", job_tiny())->err,
        "partition");
    assert_refused(2, "No such file", "flexpsctl run tiny.json --slurm --set input.path=gone.txt");
    assert_released("failed");
}
END_TEST

START_TEST(ctrl_c_releases_everything)
{
    command_interrupt(start_endless());
    assert_released("cancelled");
}
END_TEST

START_TEST(killing_flexpsctl_releases_the_allocation)
{
    command_kill(start_endless());
    AWAIT(*queue("") == '\0');
}
END_TEST

START_TEST(the_end_of_the_allocation_fails_the_run)
{
    struct command *run = start_endless();
    command_run(0, "!scancel 1");
    assert_contains(command_finish(run, 1)->err, "Slurm");
    assert_released("failed");
}
END_TEST

START_TEST(a_wait_in_the_queue_can_time_out_or_be_interrupted)
{
    const char *held = test_format("flexpsctl run %s --slurm --slurm-option=--hold", job_tiny());
    assert_contains(command_run(5, "%s --timeout 0.5", held)->err, "waiting for Slurm");
    struct command *run = command_start("%s", held);
    AWAIT(*queue("--states=PENDING") != '\0');
    assert_member(newest_run(), "waiting_for", "a Slurm allocation");
    command_run(0, "flexpsctl prune --local --timeout 0");
    command_interrupt(run);
    assert_released("cancelled");
}
END_TEST

START_TEST(options_that_cannot_apply_are_refused)
{
    const char *job = job_tiny();
    assert_refused(2, "not on PATH", "PATH=/nowhere flexpsctl run %s --slurm", job);
    assert_refused(2, "cannot be detached", "flexpsctl run %s --slurm --detach", job);
    assert_refused(2, "either --local or --slurm", "flexpsctl run %s --slurm --local", job);
    assert_refused(2, "goes with --slurm", "flexpsctl run %s --slurm-option=--hold", job);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("slurm");
    tcase_add_test(system_case(suite, "usage"), options_that_cannot_apply_are_refused);
    const struct test_skip *skip = test_lacks_programs("munged mungekey slurmctld slurmd salloc");
    if (skip == NULL)
        skip = test_lacks_hosts();
    TCase *tcase = system_case(suite, "slurm");
    tcase_add_checked_fixture(tcase, start_slurm, stop_slurm);
    test_add_unless(skip, tcase, a_local_run_repeats_under_slurm_and_is_recorded_here);
    test_add_unless(skip, tcase, a_run_that_keeps_no_input_leaves_only_what_fetch_needs);
    test_add_unless(skip, tcase, a_run_uses_an_existing_allocation);
    test_add_unless(skip, tcase, no_secret_passes_through_slurm_in_clear);
    test_add_unless(skip, tcase, a_failure_releases_everything);
    test_add_unless(skip, tcase, ctrl_c_releases_everything);
    test_add_unless(skip, tcase, killing_flexpsctl_releases_the_allocation);
    test_add_unless(skip, tcase, the_end_of_the_allocation_fails_the_run);
    test_add_unless(skip, tcase, a_wait_in_the_queue_can_time_out_or_be_interrupted);
    return suite;
}
