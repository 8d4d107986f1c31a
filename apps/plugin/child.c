#include "apps/plugin/child.h"

#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHECK_MS = 50,
    EXIT_WAIT_US = 1000,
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

/* Only a few variables are passed on, because the worker's environment may hold secrets. */
static GStrv child_environment(void)
{
    static const char *const kept[] = {"PATH", "TMPDIR", "LD_LIBRARY_PATH", "ASAN_OPTIONS",
                                       "UBSAN_OPTIONS"};
    GStrv environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_getenv(kept[i]) != NULL)
            environment = g_environ_setenv(environment, kept[i], g_getenv(kept[i]), TRUE);
    return environment;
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

bool fps_child_start(struct fps_child *child, const char *path, const char *own_params,
                     const struct fps_region *table, GError **error)
{
    int wakeup_fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wakeup_fds) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot start a process");
    /* This path is the running program even after an upgrade has replaced its file. */
    const char *argv[] = {
        "/proc/self/exe", "flexps-worker", FPS_CHILD_ARGUMENT, path, own_params, NULL};
    const int ours[] = {wakeup_fds[1], table->fd, child->unit.fd, child->shm.fd};
    const int theirs[] = {FPS_WAKEUP_FD, FPS_TABLE_FD, FPS_UNIT_FD, FPS_SHM_FD};
    g_auto(GStrv) environment = child_environment();
    bool started = g_spawn_async_with_pipes_and_fds(
        NULL, argv, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, detach, NULL, -1, -1, -1, ours,
        theirs, G_N_ELEMENTS(ours), &child->pid, NULL, NULL, NULL, error);
    close(wakeup_fds[1]);
    if (started)
        child->wakeup_fd = wakeup_fds[0];
    else
        close(wakeup_fds[0]);
    return started || fps_error_recode(error, FPS_FAILED);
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

bool fps_child_await(const struct fps_child *child, const atomic_bool *stopping,
                     const atomic_bool *abandoned, GError **error)
{
    while (!*stopping && !*abandoned) {
        if (poll(&(struct pollfd){.fd = child->wakeup_fd, .events = POLLIN}, 1, CHECK_MS) > 0) {
            char byte = 0;
            if (recv(child->wakeup_fd, &byte, 1, 0) == 1)
                return check_failure(child->shm.at, error);
            g_usleep(EXIT_WAIT_US); /* the socket closes a moment before the exit status is there */
        }
        if (!check_alive(child, error))
            return false;
    }
    return fps_fail(error, FPS_CANCELLED, "interrupted");
}

void fps_child_clear(struct fps_child *child)
{
    if (child->pid > 0) {
        kill(-child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
        close(child->wakeup_fd);
    }
    fps_region_close(&child->unit);
    fps_region_close(&child->shm);
    child->pid = 0;
}
