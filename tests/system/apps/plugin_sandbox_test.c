/* A plug-in can compute, and can reach nothing of its worker's or its server's. */
#include "common/base/settings.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"
#include "tests/support/system/tls_cluster.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The probes of probe_plugin.c. */
static const char *const forbidden[] = {"read the token",
                                        "read a token beside the plug-in",
                                        "read the key",
                                        "read the server's token",
                                        "read it through /proc",
                                        "link to it",
                                        "write the server's token",
                                        "change its mode",
                                        "create in the state folder",
                                        "truncate there",
                                        "truncate by opening",
                                        "remove there",
                                        "list the cache",
                                        "read the cache",
                                        "connect to the server",
                                        "make a tcp socket",
                                        "make a datagram socket",
                                        "read the worker's environment",
                                        "open the worker's memory",
                                        "copy the worker's memory",
                                        "list the worker's descriptors",
                                        "signal the worker",
                                        "signal its thread",
                                        "aim SIGIO at it",
                                        "reach its limits",
                                        "outlive the job",
                                        "gain privileges",
                                        NULL};
static const char *const ordinary[] = {"start a thread",
                                       "run a program",
                                       "load a system library",
                                       "signal itself",
                                       "read its own maps",
                                       "make a new temporary file",
                                       NULL};

static void install_probe(void)
{
    plugins_install("plugins");
    command_run(0, "!install -D -t plugins %s", test_build_path("tests/plugins/probe.so"));
    command_run(0, "!install -D -t plugins/lib %s", test_build_path("tests/plugins/libprobe.so"));
    test_write("data/table", "1 2 3\n");
    test_write("results/old", "");
}

/* A server on a socket and on tcp, with the files that the probes name. Returns the options of a
 * worker that has credentials. */
static const char *start_server(struct cluster *cluster)
{
    struct tls_cluster secure = tls_cluster_start("ipc://events.sock");
    *cluster = secure.cluster;
    install_probe();
    ck_assert_int_eq(symlink(cluster->url + strlen("ipc://"), "probed.sock"), 0);
    ck_assert_int_eq(symlink(cluster->state_dir, "state"), 0);
    test_write("state/spare", "");
    test_write("token", test_read("state/worker.token"));
    test_write("plugins/token", test_read("token"));
    return test_format("--server %s --token-file token --tls-dir worker --cache-dir cache "
                       "--threads 1 --plugin-dir plugins",
                       secure.tls_url);
}

/* Returns all that the worker has printed. */
static const char *run_probe(const struct cluster *cluster, const struct command *worker)
{
    ctl_run(cluster, 0, "run %s", plugins_job("probe", TINY_EDGES));
    return test_read(worker->err_path);
}

static void assert_probes(const char *log, const char *const *names, const char *result)
{
    for (; *names != NULL; names++)
        ck_assert_msg(strstr(log, test_format("<%s: %s>", *names, result)) != NULL,
                      "\"%s\" is not \"%s\" in:\n%.3000s", *names, result, log);
}

static void assert_confined(const char *log)
{
    assert_probes(log, forbidden, "no");
    assert_probes(log, FPS_WORDS("hold capabilities", "write data", "empty data"), "no");
    assert_probes(log, ordinary, "yes");
}

START_TEST(by_default_a_plugin_can_work_and_reaches_nothing_else)
{
    struct cluster cluster;
    const char *options = start_server(&cluster);
    const char *log = run_probe(&cluster, command_start("flexps-worker %s", options));
    assert_confined(log);
    assert_probes(log, FPS_WORDS("read data", "write results"), "no");
}
END_TEST

/* So it is the sandbox that stops each probe. */
START_TEST(without_the_sandbox_every_probe_succeeds)
{
    struct cluster cluster;
    const char *options = start_server(&cluster);
    const char *log =
        run_probe(&cluster, command_start("flexps-worker %s --plugin-sandbox off", options));
    assert_probes(log, forbidden, "yes");
    assert_probes(log, FPS_WORDS("read data", "write data", "empty data", "write results"), "yes");
    assert_probes(log, FPS_WORDS("hold capabilities"), geteuid() == 0 ? "yes" : "no");
}
END_TEST

START_TEST(the_operator_may_allow_more_files)
{
    struct cluster cluster;
    const char *options = start_server(&cluster);
    const char *log = run_probe(
        &cluster,
        command_start("flexps-worker %s --plugin-read data --plugin-write results", options));
    assert_confined(log);
    assert_probes(log, FPS_WORDS("read data", "write results"), "yes");
}
END_TEST

START_TEST(a_worker_refuses_paths_that_hold_its_secrets)
{
    struct cluster cluster;
    const char *worker = test_format("flexps-worker %s --check-config", start_server(&cluster));
    ck_assert_int_eq(symlink("worker", "alias"), 0);
    assert_refused(78, "/token, since they may read", "%s --plugin-read .", worker);
    assert_refused(78, "/token, since they may read /;", "%s --plugin-write /", worker);
    assert_refused(78, "/worker, since they may read", "%s --plugin-read alias", worker);
    assert_refused(78, "plug-ins could read", "%s --plugin-read data --cache-dir data/a/b", worker);
    assert_refused(78, "plug-ins could read", "CREDENTIALS_DIRECTORY=data %s --plugin-read data",
                   worker);
    assert_refused(78, "they may read /usr/share", "%s --cache-dir /usr/share/cache", worker);
    assert_refused(78, "gone: No such file", "%s --plugin-read gone", worker);
}
END_TEST

START_TEST(a_job_inherits_no_process_and_no_temporary_file)
{
    struct cluster cluster;
    struct command *worker = command_start("flexps-worker %s", start_server(&cluster));
    run_probe(&cluster, worker);
    const char *rows = test_read("probe-out/rows.tsv");
    assert_contains(rows, "\t15\n");
    ck_assert_ptr_null(strstr(run_probe(&cluster, worker), "temporary file: no"));
    ck_assert_str_eq(test_read("probe-out/rows.tsv"), rows);
    AWAIT(folder_count("tmp") == 0);
}
END_TEST

START_TEST(a_library_is_found_by_the_library_path)
{
    struct cluster cluster;
    const char *options = start_server(&cluster);
    ck_assert_int_eq(rename("plugins/lib", "libraries"), 0);
    assert_confined(run_probe(
        &cluster, command_start("LD_LIBRARY_PATH=libraries:. flexps-worker %s", options)));
}
END_TEST

/* Runs a program as on another kernel, by changing the answer about Landlock's version.
 * LeakSanitizer cannot work under strace. */
static struct command *start_on_kernel(const char *answer, const char *program,
                                       const char *arguments)
{
    return command_start(
        "ASAN_OPTIONS=detect_leaks=0 !strace -f -o trace -e trace=landlock_create_ruleset "
        "-e inject=landlock_create_ruleset:%s:when=1 %s %s",
        answer, test_build_path(program), arguments);
}

static void stop_traced(struct command *command)
{
    test_process_signal_group(command->process, SIGTERM);
    command_finish(command, 0);
}

START_TEST(older_versions_of_landlock_confine_as_well)
{
    struct cluster cluster;
    struct command *worker =
        start_on_kernel(test_format("retval=%d", _i), "flexps-worker",
                        test_format("%s --plugin-read data", start_server(&cluster)));
    assert_confined(run_probe(&cluster, worker));
    stop_traced(worker);
    assert_contains(test_read("trace"), "INJECTED");
}
END_TEST

START_TEST(without_landlock_only_a_local_run_loads_a_plugin)
{
    struct cluster cluster;
    struct command *worker =
        start_on_kernel("error=ENOSYS", "flexps-worker", start_server(&cluster));
    assert_contains(ctl_run(&cluster, 1, "run %s", plugins_job("probe", TINY_EDGES))->err,
                    "its sandbox needs Landlock");
    ctl_run(&cluster, 0, "run %s", job_tiny());
    stop_traced(worker);
    ck_assert_ptr_null(strstr(worker->err, "<read the token"));
    const char *local =
        test_format("run %s --local --plugin-dir plugins", plugins_job("labels", TINY_EDGES));
    command_finish(start_on_kernel("error=ENOSYS", "flexpsctl", local), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plugin_sandbox");
    TCase *tcase = system_case(suite, "sandbox");
    tcase_add_test(tcase, by_default_a_plugin_can_work_and_reaches_nothing_else);
    tcase_add_test(tcase, without_the_sandbox_every_probe_succeeds);
    tcase_add_test(tcase, the_operator_may_allow_more_files);
    tcase_add_test(tcase, a_worker_refuses_paths_that_hold_its_secrets);
    tcase_add_test(tcase, a_job_inherits_no_process_and_no_temporary_file);
    tcase_add_test(tcase, a_library_is_found_by_the_library_path);
    TCase *kernels = system_case(suite, "kernels");
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    test_add_loop_unless(test_lacks_programs("strace"), kernels,
                         older_versions_of_landlock_confine_as_well, 1,
                         (int)CLAMP(version, 1, 3) + 1);
    test_add_unless(test_lacks_programs("strace"), kernels,
                    without_landlock_only_a_local_run_loads_a_plugin);
    return suite;
}
