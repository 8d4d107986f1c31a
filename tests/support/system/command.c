#include "tests/support/system/command.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAUSE_US = 10000,
    MAX_PAUSE_US = 100000,
    STATUS_INTERRUPTED = 128 + SIGINT,
    STATUS_KILLED = 128 + SIGKILL,
};

static GPtrArray *commands;
static json_t *documents;

void system_pause(double since_seconds, const char *condition, const char *file, int line)
{
    double waited_seconds = fps_wall_seconds() - since_seconds;
    ck_assert_msg(waited_seconds < AWAIT_TIMEOUT_SECONDS, "%s:%d: waited in vain for %s", file,
                  line, condition);
    /* Many conditions start a program, and would otherwise take a whole core. */
    g_usleep((gulong)CLAMP(waited_seconds * 1e6 / 4, PAUSE_US, MAX_PAUSE_US));
}

static void enter_scratch(void)
{
    commands = g_ptr_array_new();
    documents = json_array();
    ck_assert_int_eq(chdir(test_path(".")), 0);
    ck_assert_int_eq(mkdir("logs", 0700), 0);
    ck_assert_int_eq(mkdir("tmp", 0700), 0);
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
}

unsigned system_reap_orphans(void)
{
    unsigned count = 0;
    pid_t found;
    AWAIT((found = waitpid(-1, NULL, WNOHANG), count += found > 0, found < 0 && errno == ECHILD));
    return count;
}

/* LeakSanitizer writes only this if its process is killed while it looks for leaks, as a plug-in's
 * may be when its worker has died. */
static bool is_interrupted_leak_check(const char *report)
{
    return g_regex_match_simple("\\A(==\\d+==Unable to get registers from thread \\d+\\.\\n)+\\z",
                                report, 0, 0);
}

static void assert_no_sanitizer_report(void)
{
    glob_t reports;
    if (glob("logs/sanitizer.*", 0, NULL, &reports) != 0)
        return;
    for (size_t i = 0; i < reports.gl_pathc; i++) {
        const char *report = test_read(reports.gl_pathv[i]);
        ck_assert_msg(is_interrupted_leak_check(report), "%.3000s", report);
    }
    globfree(&reports);
}

static void leave_scratch(void)
{
    for (guint i = commands->len; i-- > 0;) {
        struct command *command = commands->pdata[i];
        if (!command->finished) {
            command_thaw(command);
            command_stop(command);
        }
    }
    ck_assert_msg(system_reap_orphans() == 0, "a process was left behind");
    assert_no_sanitizer_report();
}

TCase *system_case(Suite *suite, const char *name)
{
    TCase *tcase = test_case(suite, name);
    tcase_set_timeout(tcase, 3 * AWAIT_TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tcase, enter_scratch, leave_scratch);
    return tcase;
}

/* Keeps commands away from the user's files and servers, even a command that names no server. */
static void add_isolated_environment(GPtrArray *environment)
{
    static const char *const folders[][2] = {{"HOME", "home"},
                                             {"XDG_STATE_HOME", "home/state"},
                                             {"XDG_CACHE_HOME", "home/cache"},
                                             {"TMPDIR", "tmp"}};
    static const char *const fixed[] = {
        "FLEXPS_SERVER=ipc://nobody.sock", "FLEXPS_TOKEN_FILE", "FLEXPS_TLS_DIR",
        "G_DEBUG=fatal-criticals",         "TERM=xterm",        "LC_ALL=C"};
    static const char *const sanitizers[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        g_ptr_array_add(environment,
                        (char *)test_format("%s=%s", folders[i][0], test_path(folders[i][1])));
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_ptr_array_add(environment, (char *)fixed[i]);
    /* Reports go to files, since nobody reads the stderr of a local run's daemons. */
    for (size_t i = 0; i < G_N_ELEMENTS(sanitizers); i++) {
        const char *given = g_getenv(sanitizers[i]);
        g_ptr_array_add(environment, (char *)test_format("%s=%s:log_path=%s", sanitizers[i],
                                                         given != NULL ? given : "",
                                                         test_path("logs/sanitizer")));
    }
}

struct command *command_launch(struct test_launch launch, const char *line)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = NULL;
    assert_ok(g_shell_parse_argv(line, NULL, &words, &error), error);
    g_autoptr(GPtrArray) environment = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    add_isolated_environment(environment);
    char **argv = words;
    while (strchr(*argv, '=') != NULL)
        g_ptr_array_add(environment, *argv++);
    g_autofree char *name = *argv;
    *argv = g_strdup(g_str_has_prefix(name, "!") ? name + 1 : test_build_path(name));

    struct command *command = g_new0(struct command, 1);
    g_ptr_array_add(commands, command);
    command->line = test_format("%s", line);
    command->out_path = test_write(test_format("logs/%u.out", commands->len), "");
    command->err_path = test_write(test_format("logs/%u.err", commands->len), "");
    launch.argv = (const char *const *)argv;
    launch.environment = (const char *const *)environment->pdata;
    launch.out_path = command->out_path;
    if (launch.err_path == NULL)
        launch.err_path = command->err_path;
    assert_ok((command->process = test_process_start(&launch, &error)) != NULL, error);
    return command;
}

static const char *tail_of(const char *text)
{
    size_t length = strlen(text);
    return text + length - MIN(length, 1500);
}

struct command *command_finish(struct command *command, int status)
{
    struct test_exit result = {0};
    bool ended = test_process_wait(command->process, AWAIT_TIMEOUT_SECONDS, &result, NULL);
    command->out = test_read(command->out_path);
    command->err = test_read(command->err_path);
    command->finished = true;
    g_clear_pointer(&command->process, test_process_free);
    assert_no_sanitizer_report();
    ck_assert_msg(ended, "`%s` hangs:\n%s", command->line, tail_of(command->err));
    ck_assert_msg(result.status == status && strstr(command->err, "runtime error") == NULL,
                  "`%s` exited %d, and %d was expected:\n%s", command->line, result.status, status,
                  tail_of(command->err));
    return command;
}

void command_finish_refused(struct command *command, int status, const char *part)
{
    const char *err = command_finish(command, status)->err;
    const char *line_end = strchr(err, '\n');
    ck_assert_msg(strstr(err, part) != NULL && line_end != NULL && line_end[1] == '\0',
                  "`%s` should say \"%s\" in one line, but said:\n%s", command->line, part,
                  tail_of(err));
    ck_assert_str_eq(command->out, "");
}

void command_stop(struct command *command)
{
    test_process_signal(command->process, SIGTERM);
    command_finish(command, 0);
}

void command_kill(struct command *command)
{
    test_process_signal(command->process, SIGKILL);
    command_finish(command, STATUS_KILLED);
}

void command_freeze(struct command *command)
{
    siginfo_t info;
    test_process_signal(command->process, SIGSTOP);
    ck_assert_int_eq(
        waitid(P_PID, (id_t)test_process_id(command->process), &info, WSTOPPED | WEXITED | WNOWAIT),
        0);
    ck_assert_msg(info.si_code == CLD_STOPPED, "`%s` has ended", command->line);
}

void command_thaw(struct command *command)
{
    test_process_signal(command->process, SIGCONT);
}

struct command *command_interrupt(struct command *command)
{
    test_process_signal_group(command->process, SIGINT);
    return command_finish(command, STATUS_INTERRUPTED);
}

static bool has_printed(struct command *command, const char *part)
{
    struct test_exit result;
    bool ended = test_process_wait(command->process, 0, &result, NULL);
    const char *err = test_read(command->err_path);
    bool printed = strstr(err, part) != NULL || strstr(test_read(command->out_path), part) != NULL;
    ck_assert_msg(printed || !ended, "`%s` ended without saying \"%s\":\n%s", command->line, part,
                  tail_of(err));
    return printed;
}

void command_await_text(struct command *command, const char *part)
{
    AWAIT(has_printed(command, part));
}

json_t *system_json(const char *text)
{
    json_error_t json_error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &json_error);
    ck_assert_msg(value != NULL, "not JSON (%s): %.1500s", json_error.text, text);
    json_array_append_new(documents, value);
    return value;
}

json_t *system_json_find(const json_t *array, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (strcmp(fps_json_text_at(json_array_get(array, i), key), text) == 0)
            return json_array_get(array, i);
    return NULL;
}
