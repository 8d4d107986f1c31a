/* The daemons under systemd: sd_notify, the watchdog, credentials, and the units' sandbox. */
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"
#include "tests/support/system/tls_cluster.h"

#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WATCHDOG_MS = 400
};

static const char *const units[] = {"systemd/flexps-server.service",
                                    "systemd/flexps-worker@.service"};

/* The thread whose standstill would leave each daemon useless. NULL is the main one. */
static const struct {
    const char *line, *thread;
} daemons[] = {
    {"flexps-server --state-dir state --listen ipc://own.sock", "coordinator"},
    {"flexps-server --state-dir state --listen ipc://own.sock", NULL},
    {"flexps-server --join ipc://nobody.sock --listen ipc://own.sock", NULL},
    {"flexps-worker --server ipc://nobody.sock", NULL},
};

struct fake_systemd {
    int fd;
    const char *environment;
};

static struct fake_systemd start_fake_systemd(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "flexps-test-%d", getpid());
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)),
                     0);
    return (struct fake_systemd){fd, test_format("NOTIFY_SOCKET=@%s WATCHDOG_USEC=%d000",
                                                 address.sun_path + 1, WATCHDOG_MS)};
}

/* "" if nothing comes in time. */
static const char *next_notification(struct fake_systemd systemd, double seconds)
{
    char text[256] = "";
    if (poll(&(struct pollfd){systemd.fd, .events = POLLIN}, 1, (int)(seconds * 1000)) > 0)
        ck_assert_int_gt(recv(systemd.fd, text, sizeof text - 1, 0), 0);
    return test_format("%s", text);
}

static pid_t thread_of(const struct command *command, const char *name)
{
    pid_t process = test_process_id(command->process);
    g_auto(GStrv) threads = folder_paths(test_format("/proc/%d/task", process));
    for (char **thread = threads; name != NULL && *thread != NULL; thread++)
        if (g_str_has_prefix(test_read(test_format("%s/comm", *thread)), name))
            return (pid_t)g_ascii_strtoll(strrchr(*thread, '/') + 1, NULL, 10);
    ck_assert_ptr_null(name);
    return process;
}

START_TEST(a_daemon_notifies_ready_watchdog_and_stopping)
{
    struct fake_systemd systemd = start_fake_systemd();
    struct command *daemon = command_start("%s %s", systemd.environment, daemons[_i].line);
    ck_assert_str_eq(next_notification(systemd, AWAIT_TIMEOUT_SECONDS), "READY=1");
    ck_assert(g_file_test("own.sock", G_FILE_TEST_EXISTS) ||
              strstr(daemons[_i].line, "--listen") == NULL);
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(next_notification(systemd, AWAIT_TIMEOUT_SECONDS), "WATCHDOG=1");

    pid_t thread = thread_of(daemon, daemons[_i].thread);
    ck_assert(ptrace(PTRACE_SEIZE, thread, 0, 0) == 0 &&
              ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0);
    ck_assert_int_eq(waitpid(thread, NULL, __WALL), thread);
    AWAIT(*next_notification(systemd, 2e-3 * WATCHDOG_MS) == '\0');
    ck_assert_int_eq(ptrace(PTRACE_DETACH, thread, 0, 0), 0);
    ck_assert_str_eq(next_notification(systemd, AWAIT_TIMEOUT_SECONDS), "WATCHDOG=1");

    test_process_signal(daemon->process, SIGTERM);
    AWAIT(g_str_has_prefix(next_notification(systemd, 1), "STOPPING=1\nEXTEND_TIMEOUT_USEC="));
    command_finish(daemon, 0);
}
END_TEST

START_TEST(neither_a_failed_start_nor_a_local_run_notifies)
{
    struct fake_systemd systemd = start_fake_systemd();
    command_run(1, "%s flexps-server --state-dir state --listen ipc://%s/own.sock",
                systemd.environment, test_write("file", ""));
    command_run(0, "%s flexpsctl run %s --local", systemd.environment, job_tiny());
    ck_assert_str_eq(next_notification(systemd, 0), "");
}
END_TEST

START_TEST(tokens_and_certificates_come_as_credentials)
{
    struct tls_cluster secure = tls_cluster_start("ipc://events.sock");
    const char *line =
        test_format("CREDENTIALS_DIRECTORY=worker flexps-worker --server %s", secure.tls_url);
    assert_refused(78, "token", "%s", line);
    test_write("worker/token", test_read(test_format("%s/worker.token", secure.cluster.state_dir)));
    command_start("%s", line);
    ctl_run(&secure.cluster, 0, "run %s", job_tiny());
}
END_TEST

START_TEST(the_exposure_of_a_unit_is_at_most_2)
{
    command_run(0, "!systemd-analyze security --offline=true --threshold=20 %s",
                test_build_path(units[_i]));
}
END_TEST

static const char *value_in(const char *unit, const char *key)
{
    const char *line = strstr(test_read(test_build_path(unit)), test_format("\n%s=", key));
    ck_assert_ptr_nonnull(line);
    const char *value = strchr(line, '=') + 1;
    return test_format("%.*s", (int)strcspn(value, "\n"), value);
}

static bool has_line(const char *path, const char *pattern)
{
    return g_regex_match_simple(pattern, test_read(path), G_REGEX_MULTILINE, 0);
}

/* The accounts are made in a scratch tree: anew, or over those of version 0.1.0. */
START_TEST(the_workers_account_may_open_the_socket_and_not_the_state)
{
    test_write("root/etc/passwd", _i == 0 ? "" : "flexps:x:999:999::/var/lib/flexps:/bin/false\n");
    test_write("root/etc/group", _i == 0 ? "" : "flexps:x:999:ada\n");
    command_run(0, "!systemd-sysusers --root %s %s", test_path("root"),
                test_source_path("systemd/flexps.conf"));
    const char *worker = value_in(units[1], "User");
    ck_assert_str_eq(worker, "flexps-worker");
    ck_assert_str_ne(worker, value_in(units[0], "User"));
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        ck_assert(has_line("root/etc/passwd", test_format("^%s:", value_in(units[i], "User"))));
        ck_assert(has_line("root/etc/group", test_format("^%s:", value_in(units[i], "Group"))));
    }
    ck_assert(has_line("root/etc/group",
                       test_format("^%s:.*[:,]%s$", value_in(units[0], "Group"), worker)));
    ck_assert_str_eq(value_in(units[0], "RuntimeDirectoryMode"), "0750");
    ck_assert_str_eq(value_in(units[0], "StateDirectoryMode"), "0700");
}
END_TEST

/* Adds or removes a call, or all of a group such as @system-service. */
static void apply_filter(GHashTable *allowed, const char *name, bool allow)
{
    if (*name != '@') {
        if (allow)
            g_hash_table_add(allowed, (char *)test_format("%s", name));
        else
            g_hash_table_remove(allowed, name);
        return;
    }
    g_auto(GStrv) lines =
        g_strsplit(command_run(0, "!systemd-analyze syscall-filter %s", name)->out, "\n", -1);
    for (char **line = lines + 1; *line != NULL; line++)
        if (*g_strstrip(*line) != '#' && **line != '\0')
            apply_filter(allowed, *line, allow);
}

static void assert_calls_pass(const char *unit, const char *trace)
{
    g_autoptr(GHashTable) allowed = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) lines = g_strsplit(test_read(test_build_path(unit)), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) words = g_strsplit_set(*line, "=~ ", -1);
        for (size_t i = 1; g_strcmp0(words[0], "SystemCallFilter") == 0 && words[i] != NULL; i++)
            apply_filter(allowed, words[i], strchr(*line, '~') == NULL);
    }
    /* SQLite and a plug-in's sandbox call these as root, which no unit is. */
    apply_filter(allowed, "fchown", geteuid() == 0);
    apply_filter(allowed, "capset", geteuid() == 0);
    g_auto(GStrv) calls = g_strsplit(test_read(trace), "\n", -1);
    ck_assert_uint_gt(g_strv_length(calls), 30);
    for (char **call = calls; *call != NULL; call++)
        if (!g_regex_match_simple("^(|syscall|total|-+|System call .*)$", g_strstrip(*call), 0, 0))
            ck_assert_msg(g_hash_table_contains(allowed, *call), "%s would refuse %s", unit, *call);
}

static struct command *start_traced(const char *trace, const char *program, const char *arguments)
{
    return command_start("!strace -f -c -U name -o %s %s %s", trace, test_build_path(program),
                         arguments);
}

static void stop_traced(struct command *command)
{
    test_process_signal_group(command->process, SIGTERM);
    command_finish(command, 0);
}

/* With TLS, names to resolve, metrics, checkpoints, every app, and pruning. */
START_TEST(the_filters_allow_every_call_that_the_daemons_make)
{
    tls_cluster_issue_certificates();
    struct cluster cluster = cluster_new(NULL);
    struct command *server =
        start_traced("server.trace", "flexps-server",
                     test_format("--state-dir state --listen %s --listen tls+tcp://127.0.0.1:0 "
                                 "--tls-dir server --metrics 127.0.0.1:0",
                                 cluster.url));
    command_await_text(server, "listening on tls+tcp://");
    const char *url =
        json_string_value(json_array_get(fps_json_at(ctl_json(&cluster, "status"), "listen"), 1));
    const char *named = test_format("tls+tcp://localhost%s", strrchr(url, ':'));
    struct command *shards =
        start_traced("shards.trace", "flexps-server",
                     test_format("--join %s --listen tls+tcp://127.0.0.1:0 --tls-dir server "
                                 "--token-file state/admin.token",
                                 named));
    struct command *worker = start_traced(
        "worker.trace", "flexps-worker",
        test_format("--server %s --tls-dir worker --token-file state/worker.token --plugin-dir %s",
                    named, plugins_install("plugins")));
    cluster_await_servers(&cluster, 2);
    for (enum job_app app = 0; app < JOB_APPS; app++)
        ctl_run(&cluster, 0, "run %s --set iterations=3 --timeout 80", job_checkpointed(app, 1));
    ctl_run(&cluster, 0, "run %s", plugins_job("labels", TINY_EDGES));
    ctl_run(&cluster, 0, "prune --max-size 0");
    stop_traced(worker);
    stop_traced(shards);
    stop_traced(server);
    assert_calls_pass(units[0], "server.trace");
    assert_calls_pass(units[0], "shards.trace");
    assert_calls_pass(units[1], "worker.trace");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("systemd");
    TCase *tcase = system_case(suite, "systemd");
    tcase_add_loop_test(tcase, a_daemon_notifies_ready_watchdog_and_stopping, 0,
                        G_N_ELEMENTS(daemons));
    tcase_add_test(tcase, neither_a_failed_start_nor_a_local_run_notifies);
    tcase_add_test(tcase, tokens_and_certificates_come_as_credentials);
    test_add_loop_unless(test_lacks_programs("systemd-analyze"), tcase,
                         the_exposure_of_a_unit_is_at_most_2, 0, G_N_ELEMENTS(units));
    test_add_loop_unless(test_lacks_programs("systemd-sysusers"), tcase,
                         the_workers_account_may_open_the_socket_and_not_the_state, 0, 2);
    const struct test_skip *skip =
        test_under_sanitizer("a sanitizer makes system calls of its own");
    if (skip == NULL)
        skip = test_lacks_programs("systemd-analyze strace");
    test_add_unless(skip, tcase, the_filters_allow_every_call_that_the_daemons_make);
    return suite;
}
