#include "apps/plugin/child.h"

#include "common/base/text.h"
#include "common/base/yield.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHECK_MS = 2, /* each check is a yield point */
    EXIT_WAIT_US = 1000,
    PIPE_BYTES = 65536,
};

bool fps_region_open(struct fps_region *region, size_t size_bytes, bool writable, GError **error)
{
    int fd = memfd_create("flexps-plugin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *at = fd >= 0 && ftruncate(fd, (off_t)size_bytes) == 0
                   ? mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                   : MAP_FAILED;
    if (at == MAP_FAILED) {
        fps_set_errno(error, FPS_FAILED, "cannot share %zu bytes of memory", size_bytes);
        if (fd >= 0)
            close(fd);
        return false;
    }
    *region = (struct fps_region){at, size_bytes, fd};
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | (writable ? 0 : F_SEAL_FUTURE_WRITE);
    return fcntl(fd, F_ADD_SEALS, seals) == 0 ||
           fps_fail_errno(error, FPS_FAILED, "cannot protect shared memory");
}

void fps_region_close(struct fps_region *region)
{
    if (region->at == NULL)
        return;
    munmap(region->at, region->size_bytes);
    close(region->fd);
    *region = (struct fps_region){0};
}

/* A sanitizer could not create its log file in the sandbox. */
static GStrv report_to_stderr(GStrv environment, const char *variable)
{
    const char *given = g_environ_getenv(environment, variable);
    if (given == NULL || strstr(given, "log_path") == NULL)
        return environment;
    g_autofree char *options = g_strconcat(given, ":log_path=stderr", NULL);
    return g_environ_setenv(environment, variable, options, TRUE);
}

/* Only a few variables are passed on, because the worker's environment may hold secrets. */
static GStrv child_environment(const struct fps_child_options *options)
{
    static const char *const kept[] = {"PATH", "TMPDIR", "LD_LIBRARY_PATH", "ASAN_OPTIONS",
                                       "UBSAN_OPTIONS"};
    GStrv environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_getenv(kept[i]) != NULL)
            environment = g_environ_setenv(environment, kept[i], g_getenv(kept[i]), TRUE);
    if (options->access->sandbox == FPS_SANDBOX_OFF)
        return environment;
    environment = g_environ_setenv(environment, "TMPDIR", options->tmpdir, TRUE);
    return report_to_stderr(report_to_stderr(environment, "ASAN_OPTIONS"), "UBSAN_OPTIONS");
}

static GStrv child_arguments(const struct fps_child_options *options)
{
    const struct fps_plugin_access *access = options->access;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* This path is the running program even after an upgrade has replaced its file. */
    g_strv_builder_add_many(words, "/proc/self/exe", "flexps-worker", FPS_CHILD_ARGUMENT,
                            options->path, access->sandbox == FPS_SANDBOX_OFF ? "off" : "on", NULL);
    if (access->readable != NULL)
        g_strv_builder_addv(words, (const char **)access->readable);
    g_strv_builder_add(words, FPS_WRITABLE_ARGUMENT);
    if (access->writable != NULL)
        g_strv_builder_addv(words, (const char **)access->writable);
    return g_strv_builder_end(words);
}

/* Runs between fork and exec. A session of its own keeps the terminal's signals from the child,
 * and lets one kill reach whatever it starts. */
static void detach(G_GNUC_UNUSED void *data)
{
    setsid();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The child does not get the worker's standard error, which may be a terminal that it could read,
 * or a log that it could erase. */
bool fps_child_start(struct fps_child *child, const struct fps_child_options *options,
                     GError **error)
{
    int wakeup_fds[2];
    g_auto(fps_region) params = {0}; /* not an argument, which any account could read */
    if (!fps_region_open(&params, strlen(options->own_params) + 1, false, error))
        return false;
    memcpy(params.at, options->own_params, params.size_bytes);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wakeup_fds) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot start a process");
    const int ours[] = {wakeup_fds[1], options->table->fd, child->unit.fd, child->shm.fd,
                        params.fd};
    const int theirs[] = {FPS_WAKEUP_FD, FPS_TABLE_FD, FPS_UNIT_FD, FPS_SHM_FD, FPS_PARAMS_FD};
    g_auto(GStrv) argv = child_arguments(options);
    g_auto(GStrv) environment = child_environment(options);
    bool started = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)argv, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_CLOEXEC_PIPES, detach,
        NULL, -1, -1, -1, ours, theirs, G_N_ELEMENTS(ours), &child->pid, NULL, NULL,
        &child->output_fd, error);
    close(wakeup_fds[1]);
    if (!started) {
        close(wakeup_fds[0]);
        return fps_error_recode(error, FPS_FAILED);
    }
    child->wakeup_fd = wakeup_fds[0];
    fcntl(child->output_fd, F_SETFL, O_NONBLOCK);
    return true;
}

void fps_child_wake(const struct fps_child *child)
{
    /* If the child is dead, fps_child_await will report why. */
    send(child->wakeup_fd, "", 1, MSG_NOSIGNAL);
}

/* Leaves a dead child unreaped, so that its id stays ours until fps_child_clear. */
static bool check_alive(const struct fps_child *child, GError **error)
{
    const struct fps_plugin_shm *shm = child->shm.at;
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
        return fps_fail_errno(error, FPS_FAILED, "lost its process");
    if (end.si_pid == 0)
        return true;
    if (shm->wrote_input)
        return fps_fail(error, FPS_FAILED,
                        "wrote to the table or its records, which are read-only");
    if (end.si_code == CLD_EXITED)
        return fps_fail(error, FPS_FAILED, "exited with status %d", end.si_status);
    return fps_fail(error, FPS_FAILED, "%s: signal %d (%s)",
                    end.si_status == SIGKILL ? "was killed, perhaps for lack of memory" : "crashed",
                    end.si_status, g_strsignal(end.si_status));
}

static bool check_failure(const struct fps_plugin_shm *shm, GError **error)
{
    if (shm->failure[0] == '\0')
        return true;
    g_autofree char *failure = g_strndup(shm->failure, sizeof shm->failure);
    g_autofree char *printable = fps_text_printable(failure);
    return fps_fail(error, FPS_FAILED, "%s", printable);
}

/* Takes all that the pipe holds at once, so that the lines of several children do not mix. Returns
 * false if the child has closed the pipe. */
static bool copy_output(const struct fps_child *child)
{
    g_autofree char *text = g_malloc(PIPE_BYTES);
    ssize_t size_bytes = read(child->output_fd, text, PIPE_BYTES);
    if (size_bytes > 0)
        fwrite(text, 1, (size_t)size_bytes, stderr);
    return size_bytes != 0;
}

static void yield_with_child(const struct fps_child *child)
{
    if (!fps_yield_is_due())
        return;
    kill(-child->pid, SIGSTOP);
    fps_yield_wait();
    kill(-child->pid, SIGCONT);
}

bool fps_child_await(const struct fps_child *child, const atomic_bool *stopping,
                     const atomic_bool *abandoned, GError **error)
{
    struct pollfd fds[] = {{child->wakeup_fd, .events = POLLIN},
                           {child->output_fd, .events = POLLIN}};
    while (!*stopping && !*abandoned) {
        bool ready = poll(fds, G_N_ELEMENTS(fds), CHECK_MS) > 0;
        if (ready && fds[1].revents != 0 && !copy_output(child))
            fds[1].fd = -1;
        if (ready && fds[0].revents != 0) {
            char byte = 0;
            if (recv(child->wakeup_fd, &byte, 1, 0) == 1)
                return check_failure(child->shm.at, error);
            g_usleep(EXIT_WAIT_US); /* the socket closes a moment before the exit status is there */
        }
        if (!check_alive(child, error))
            return false;
        yield_with_child(child);
    }
    return fps_fail(error, FPS_CANCELLED, "interrupted");
}

void fps_child_clear(struct fps_child *child)
{
    if (child->pid > 0) {
        kill(-child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
        copy_output(child);
        close(child->output_fd);
        close(child->wakeup_fd);
    }
    fps_region_close(&child->unit);
    fps_region_close(&child->shm);
    child->pid = 0;
}
