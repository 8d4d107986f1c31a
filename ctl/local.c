#include "ctl/local.h"

#include "common/clock.h"
#include "common/list.h"
#include "ctl/interrupt.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOP_PATIENCE_SECONDS = 5,
    LAST_WORDS_BYTES = 1024,
    LONGEST_SOCKET_FOLDER = 70, /* a socket's whole path has about a hundred bytes */
};

struct child {
    char *label;
    GPid pid; /* 0 once it has been waited for */
    int log_fd;
};

struct fps_local {
    char *folder; /* of the sockets */
    char *url;
    FPS_LIST(struct child) children;
};

static void prepare_child(void *parent)
{
    setpgid(0, 0); /* Ctrl-C is for flexpsctl, which stops the daemons in order */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != GPOINTER_TO_INT(parent))
        _exit(1);
}

/* The daemons are installed beside flexpsctl, and built beside it too. */
static char *program_path(const char *name, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    g_autofree char *folder = self != NULL ? g_path_get_dirname(self) : NULL;
    return folder != NULL ? g_build_filename(folder, name, NULL) : NULL;
}

static bool spawn(fps_local *local, const char *label, const char **argv, GError **error)
{
    g_autofree char *program = program_path(argv[0], error);
    if (program == NULL)
        return false;
    argv[0] = program;
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "FLEXPS_TOKEN_FILE");
    environment = g_environ_unsetenv(environment, "FLEXPS_TLS_DIR");
    struct child *child = fps_list_add(local->children);
    *child = (struct child){g_strdup(label), 0, memfd_create("log", MFD_CLOEXEC)};
    return g_spawn_async_with_fds(NULL, (char **)argv, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  prepare_child, GINT_TO_POINTER(getpid()), &child->pid, -1,
                                  child->log_fd, child->log_fd, error);
}

static bool spawn_all(fps_local *local, const char *state_dir, struct fps_local_size size,
                      GError **error)
{
    const char *server[] = {"flexps-server", "--local", "--listen", local->url,
                            "--state-dir",   state_dir, NULL};
    if (!spawn(local, "server", server, error))
        return false;
    /* The server's store has the layout of a cache, so local workers read units in place. */
    g_autofree char *store = g_build_filename(state_dir, "store", NULL);
    g_autofree char *thread_count = g_strdup_printf("%u", size.threads);
    for (unsigned w = 1; w <= size.workers; w++) {
        g_autofree char *name = g_strdup_printf("w%u", w);
        g_autofree char *label = g_strconcat("worker ", name, NULL);
        const char *worker[] = {
            "flexps-worker", "--server",    local->url,
            "--name",        name,          "--threads",
            thread_count,    "--cache-dir", store,
            "--cache-bytes", "0",           size.plugin_dir != NULL ? "--plugin-dir" : NULL,
            size.plugin_dir, NULL};
        if (!spawn(local, label, worker, error))
            return false;
    }
    return true;
}

static void reap(struct child *child, int64_t until_us)
{
    while (child->pid != 0 && waitpid(child->pid, NULL, WNOHANG) == 0) {
        if (g_get_monotonic_time() > until_us)
            kill(child->pid, SIGKILL);
        g_usleep(200);
    }
    child->pid = 0;
}

/* Workers first, so that they find the server there to say goodbye to. */
static void stop_children(void *data)
{
    fps_local *local = data;
    int64_t until_us = g_get_monotonic_time() + STOP_PATIENCE_SECONDS * FPS_US_PER_SECOND;
    for (size_t i = 1; i < local->children.count; i++)
        if (local->children.at[i].pid != 0)
            kill(local->children.at[i].pid, SIGTERM);
    for (size_t i = local->children.count; i-- > 0;) {
        if (i == 0 && local->children.at[0].pid != 0) {
            kill(local->children.at[0].pid, SIGTERM);
            until_us += STOP_PATIENCE_SECONDS * FPS_US_PER_SECOND;
        }
        reap(&local->children.at[i], until_us);
    }
    g_autoptr(GDir) dir = g_dir_open(local->folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(local->folder, name, NULL);
        unlink(path);
    }
    rmdir(local->folder);
}

fps_local *fps_local_start(const char *state_dir, struct fps_local_size size, GError **error)
{
    const char *temporary =
        strlen(g_get_tmp_dir()) <= LONGEST_SOCKET_FOLDER ? g_get_tmp_dir() : "/tmp";
    g_autofree char *folder = g_build_filename(temporary, "flexps-XXXXXX", NULL);
    if (g_mkdtemp(folder) == NULL) {
        fps_set_errno(error, FPS_FAILED, "cannot create a folder in %s", temporary);
        return NULL;
    }
    g_autoptr(fps_local) local = g_new0(fps_local, 1);
    local->url = g_strconcat("ipc://", folder, "/server", NULL);
    local->folder = g_steal_pointer(&folder);
    fps_interrupt_add(stop_children, local);
    fps_interrupt_defer();
    bool started = spawn_all(local, state_dir, size, error);
    fps_interrupt_allow();
    return started ? g_steal_pointer(&local) : NULL;
}

const char *fps_local_url(const fps_local *local)
{
    return local->url;
}

static char *last_words(const struct child *child)
{
    char text[LAST_WORDS_BYTES + 1] = "";
    off_t size = lseek(child->log_fd, 0, SEEK_END);
    if (pread(child->log_fd, text, LAST_WORDS_BYTES, MAX(size - LAST_WORDS_BYTES, 0)) <= 0)
        return g_strdup("it gave no reason");
    const char *line = strrchr(g_strchomp(text), '\n');
    line = line != NULL ? line + 1 : text;
    const char *after_name = g_str_has_prefix(line, "flexps-") ? strchr(line, ' ') : NULL;
    return g_strdup(after_name != NULL ? after_name + 1 : line);
}

static bool check_children(fps_local *local, GError **error)
{
    FPS_EACH (child, local->children) {
        int status = 0;
        if (child->pid == 0 || waitpid(child->pid, &status, WNOHANG) != child->pid)
            continue;
        child->pid = 0;
        g_autofree char *why =
            WIFSIGNALED(status) ? g_strdup(g_strsignal(WTERMSIG(status))) : last_words(child);
        return fps_fail(error, FPS_FAILED, "the local %s stopped: %s", child->label, why);
    }
    return true;
}

bool fps_local_check(fps_local *local, GError **error)
{
    fps_interrupt_defer();
    bool running = check_children(local, error);
    fps_interrupt_allow();
    return running;
}

void fps_local_stop(fps_local *local)
{
    fps_interrupt_remove(local);
    fps_interrupt_defer();
    stop_children(local);
    fps_interrupt_allow();
    FPS_EACH (child, local->children) {
        close(child->log_fd);
        g_free(child->label);
    }
    fps_list_clear(local->children);
    g_free(local->folder);
    g_free(local->url);
    g_free(local);
}
