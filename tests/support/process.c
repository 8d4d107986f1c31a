#include "tests/support/process.h"

#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNAL_STATUS_BASE = 128,
    POLL_MS = 1, /* between polls, on a kernel with no pidfd */
};

struct test_process {
    char *name;
    pid_t id;
    int end_fd; /* readable once the program has ended, or -1 */
    double started_seconds;
    bool ended;
    struct test_exit result;
};

/* All that the child needs, made before the fork because it may not allocate after it. */
struct child {
    const struct test_launch *launch;
    const char *program;
    char **environment;
    const char *cgroup_procs_path;
    pid_t parent;
};

/* What a child that could not exec reports to its parent. A fork keeps the pointer valid. */
struct failure {
    const char *subject;
    int cause;
};

static bool redirect(int target, const char *path, int flags)
{
    int fd = open(path != NULL ? path : "/dev/null", flags | O_NOCTTY, 0600);
    return fd == target || (fd >= 0 && dup2(fd, target) == target && close(fd) == 0);
}

static bool join_cgroup(const char *cgroup_procs_path)
{
    int fd = open(cgroup_procs_path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, "0", 1) == 1;
}

static bool join_network(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && setns(fd, CLONE_NEWNET) == 0;
}

/* A shell starts background commands with SIGINT ignored, and exec would inherit that. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only on failure, with the path that was at fault. */
static const char *exec_child(const struct child *child)
{
    const struct test_launch *launch = child->launch;
    const int writing = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    reset_signals();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != child->parent || setpgid(0, 0) != 0)
        return child->program;
    if (child->cgroup_procs_path != NULL && !join_cgroup(child->cgroup_procs_path))
        return child->cgroup_procs_path;
    if (launch->network != NULL && !join_network(launch->network))
        return launch->network;
    if (!redirect(STDIN_FILENO, launch->in_path, O_RDONLY))
        return launch->in_path;
    if (!redirect(STDOUT_FILENO, launch->out_path, writing))
        return launch->out_path;
    if (!redirect(STDERR_FILENO, launch->err_path, writing))
        return launch->err_path;
    if (launch->folder != NULL && chdir(launch->folder) != 0)
        return launch->folder;
    execve(child->program, (char *const *)launch->argv, child->environment);
    return child->program;
}

static pid_t spawn(const struct child *child, GError **error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        fps_set_errno(error, FPS_FAILED, "cannot start %s", child->program);
        return -1;
    }
    pid_t id = fork();
    struct failure failure = {.subject = "fork", .cause = errno};
    if (id == 0) {
        failure.subject = exec_child(child);
        failure.cause = errno;
        _exit(write(report[1], &failure, sizeof failure) > 0 ? 127 : 126);
    }
    close(report[1]);
    if (id > 0 && TEMP_FAILURE_RETRY(read(report[0], &failure, sizeof failure)) > 0) {
        waitpid(id, NULL, 0);
        id = -1;
    }
    close(report[0]);
    if (id < 0)
        fps_set_error(error, FPS_FAILED, "cannot start %s: %s: %s", child->program,
                      failure.subject != NULL ? failure.subject : "/dev/null",
                      g_strerror(failure.cause));
    return id;
}

static char **changed_environment(const char *const *changes)
{
    char **environment = g_get_environ();
    for (; changes != NULL && *changes != NULL; changes++) {
        g_auto(GStrv) parts = g_strsplit(*changes, "=", 2);
        environment = parts[1] != NULL ? g_environ_setenv(environment, parts[0], parts[1], TRUE)
                                       : g_environ_unsetenv(environment, parts[0]);
    }
    return environment;
}

test_process *test_process_start(const struct test_launch *launch, GError **error)
{
    g_autofree char *found = g_find_program_in_path(launch->argv[0]);
    if (found == NULL) {
        fps_set_error(error, FPS_NOT_FOUND, "%s: no such program", launch->argv[0]);
        return NULL;
    }
    g_autofree char *program = g_canonicalize_filename(found, NULL);
    g_auto(GStrv) environment = changed_environment(launch->environment);
    g_autofree char *cgroup_procs_path =
        launch->cgroup != NULL ? g_build_filename(launch->cgroup, "cgroup.procs", NULL) : NULL;

    double started_seconds = fps_wall_seconds();
    pid_t id =
        spawn(&(struct child){launch, program, environment, cgroup_procs_path, getpid()}, error);
    if (id < 0)
        return NULL;
    test_process *process = g_new(test_process, 1);
    *process = (test_process){
        .name = g_path_get_basename(program),
        .id = id,
        .end_fd = (int)syscall(SYS_pidfd_open, id, 0),
        .started_seconds = started_seconds,
    };
    return process;
}

void test_process_free(test_process *process)
{
    if (process == NULL)
        return;
    if (!process->ended) {
        kill(process->id, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(process->id, NULL, 0));
    }
    if (process->end_fd >= 0)
        close(process->end_fd);
    g_free(process->name);
    g_free(process);
}

pid_t test_process_id(const test_process *process)
{
    return process->id;
}

void test_process_signal(test_process *process, int signal_number)
{
    if (!process->ended)
        kill(process->id, signal_number);
}

void test_process_signal_group(test_process *process, int signal_number)
{
    if (!process->ended)
        kill(-process->id, signal_number);
}

static bool has_ended(test_process *process)
{
    int status;
    if (!process->ended && wait4(process->id, &status, WNOHANG, &process->result.usage) > 0) {
        process->ended = true;
        process->result.wall_seconds = fps_wall_seconds() - process->started_seconds;
        process->result.status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
    }
    return process->ended;
}

bool test_process_wait(test_process *process, double timeout_seconds, struct test_exit *result,
                       GError **error)
{
    double deadline_seconds = fps_wall_seconds() + timeout_seconds;
    while (!has_ended(process)) {
        double left_seconds = deadline_seconds - fps_wall_seconds();
        if (left_seconds <= 0)
            return fps_fail(error, FPS_TIMEOUT, "%s still runs after %g seconds", process->name,
                            timeout_seconds);
        struct pollfd end = {.fd = process->end_fd, .events = POLLIN};
        poll(&end, 1, end.fd >= 0 ? (int)(MIN(left_seconds, 60) * 1000) + 1 : POLL_MS);
    }
    *result = process->result;
    return true;
}

bool test_process_run(const struct test_launch *launch, double timeout_seconds,
                      struct test_exit *result, GError **error)
{
    g_autoptr(test_process) process = test_process_start(launch, error);
    return process != NULL && test_process_wait(process, timeout_seconds, result, error);
}
