/* flexpsctl top, on a pseudo-terminal and without one. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define LEAVE_SCREEN "\x1b[?25h\x1b[?1049l"

struct terminal {
    int master, slave; /* the user's end, and the program's */
    test_process *top;
    GString *seen; /* since the last thing awaited */
};

static void resize(const struct terminal *terminal, unsigned short columns, unsigned short rows)
{
    ck_assert_int_eq(ioctl(terminal->master, TIOCSWINSZ, &(struct winsize){rows, columns, 0, 0}),
                     0);
}

static bool shows(struct terminal *terminal, const char *part)
{
    char bytes[4096];
    for (ssize_t count; (count = read(terminal->master, bytes, sizeof bytes)) > 0;)
        g_string_append_len(terminal->seen, bytes, count);
    return strstr(terminal->seen->str, part) != NULL;
}

static void await_text(struct terminal *terminal, const char *part)
{
    AWAIT(shows(terminal, part));
    const char *end = strstr(terminal->seen->str, part) + strlen(part);
    g_string_erase(terminal->seen, 0, end - terminal->seen->str);
}

static bool echoes(const struct terminal *terminal)
{
    struct termios settings;
    ck_assert_int_eq(tcgetattr(terminal->slave, &settings), 0);
    return (settings.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

static struct terminal start_top(const struct cluster *cluster)
{
    struct terminal terminal = {.master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                                .seen = g_string_new(NULL)};
    ck_assert(terminal.master >= 0 && grantpt(terminal.master) == 0 &&
              unlockpt(terminal.master) == 0);
    const char *path = ptsname(terminal.master);
    ck_assert_int_ge(terminal.slave = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC), 0);
    resize(&terminal, 100, 30);
    const char *argv[] = {test_build_path("flexpsctl"), "top", "--server", cluster->url, NULL};
    const char *environment[] = {
        "TERM=xterm", "FLEXPS_TOKEN_FILE",
        test_format("LSAN_OPTIONS=suppressions=%s", test_path("logs/excused-leaks")), NULL};
    struct test_launch launch = {.argv = argv,
                                 .environment = environment,
                                 .in_path = path,
                                 .out_path = path,
                                 .err_path = path};
    g_autoptr(GError) error = NULL;
    assert_ok((terminal.top = test_process_start(&launch, &error)) != NULL, error);
    await_text(&terminal, "q quits");
    ck_assert(!echoes(&terminal));
    return terminal;
}

/* Signal 0 stands for the key q. */
static void end_top(struct terminal *terminal, int signal_number)
{
    if (signal_number != 0)
        test_process_signal(terminal->top, signal_number);
    else
        ck_assert_int_eq(write(terminal->master, "q", 1), 1);
    struct test_exit exit;
    g_autoptr(GError) error = NULL;
    assert_ok(test_process_wait(terminal->top, AWAIT_TIMEOUT_SECONDS, &exit, &error), error);
    ck_assert_int_eq(exit.status, signal_number != 0 ? 130 : 0);
    ck_assert(echoes(terminal));
    await_text(terminal, LEAVE_SCREEN);
    ck_assert_str_eq(terminal->seen->str, "");
    test_process_free(terminal->top);
    g_string_free(terminal->seen, TRUE);
    close(terminal->slave);
    close(terminal->master);
}

START_TEST(every_exit_restores_the_terminal)
{
    struct cluster cluster = cluster_start(0, NULL);
    static const int signals[] = {0, SIGINT, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct terminal terminal = start_top(&cluster);
        end_top(&terminal, signals[i]);
    }
}
END_TEST

START_TEST(a_small_terminal_shows_unhealthy_workers_and_counts_the_rest)
{
    struct cluster cluster = cluster_start(4, "\"lease_seconds\": 2");
    struct terminal terminal = start_top(&cluster);
    await_text(&terminal, "w4");
    command_kill(cluster.workers[3]);
    AWAIT(shows(&terminal, "suspect") || shows(&terminal, "dead"));
    resize(&terminal, 30, 5);
    await_text(&terminal, "~");
    await_text(&terminal, "\x1b[4H\x1b[Kw4");
    await_text(&terminal, "\x1b[5H\x1b[Kand 3 more");
    ck_assert(!shows(&terminal, "\x1b[6H"));
    end_top(&terminal, 0);
}
END_TEST

START_TEST(jobs_come_and_go_across_a_restart)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct terminal terminal = start_top(&cluster);
    command_kill(cluster.server);
    await_text(&terminal, "no answer for");
    cluster_start_server(&cluster);
    const char *id = cluster_submit(&cluster, job_tiny());
    await_text(&terminal, "tiny");
    ctl_run(&cluster, 0, "cancel %s", id);
    await_text(&terminal, "\x1b[3H\x1b[K\x1b[1mWORKER");
    end_top(&terminal, 0);
}
END_TEST

START_TEST(without_a_terminal_top_prints_once_and_escapes_names)
{
    struct cluster cluster = cluster_start(0, NULL);
    command_start("flexps-worker --server %s --name 'w\x1b[2J' --threads 1 --cache-dir cache",
                  cluster.url);
    const char *id = cluster_submit(&cluster, job_endless());
    cluster_await_rounds(&cluster, id, 1);
    const char *out = ctl_run(&cluster, 0, "top")->out;
    assert_contains(out, "1 running");
    assert_contains(out, "w\\x1b[2J");
    ck_assert_ptr_null(strchr(out, '\x1b'));
    const json_t *snapshot = ctl_json(&cluster, "top");
    assert_member(json_array_get(fps_json_at(snapshot, "jobs"), 0), "id", id);
    assert_member(json_array_get(fps_json_at(snapshot, "workers"), 0), "name", "w\x1b[2J");
    assert_refused(3, "cannot reach", "flexpsctl top");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("top");
    TCase *tcase = system_case(suite, "view");
    tcase_add_test(tcase, every_exit_restores_the_terminal);
    tcase_add_test(tcase, a_small_terminal_shows_unhealthy_workers_and_counts_the_rest);
    tcase_add_test(tcase, jobs_come_and_go_across_a_restart);
    tcase_add_test(tcase, without_a_terminal_top_prints_once_and_escapes_names);
    return suite;
}
