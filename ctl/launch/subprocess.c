#include "ctl/launch/subprocess.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "ctl/ui/interrupt.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOP_TIMEOUT_SECONDS = 5,
    MAX_OUTPUT_BYTES = 1024,
};

struct child {
    char *label;
    GPid pid; /* 0 once it has been waited for */
    pid_t parent;
    int in_fd, out_fd, log_fd;
    int stdin_fd;     /* the child's end, kept open so that writing never raises SIGPIPE */
    off_t out_offset; /* of the next line */
    int stop_signal;
    bool stops_with_previous, low_priority;
};

struct fps_subprocesses {
    FPS_LIST(struct child) children;
};

char *fps_program_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self != NULL ? self : "");
    return g_build_filename(folder, name, NULL);
}

GStrv fps_child_environment(void)
{
    /* The last three would change what Slurm's commands print, or where. */
    static const char *const own =
        "^(FLEXPS_(SERVER|TOKEN_FILE|TLS_DIR)|CREDENTIALS_DIRECTORY|NOTIFY_SOCKET|WATCHDOG_USEC|"
        "SQUEUE_.*|SINFO_.*|SLURM_(LABELIO|STDOUTMODE|STDERRMODE))$";
    g_autoptr(GRegex) pattern = g_regex_new(own, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    GStrv environment = g_get_environ();
    for (char **name = names; *name != NULL; name++)
        if (g_regex_match(pattern, *name, 0, NULL))
            environment = g_environ_unsetenv(environment, *name);
    return environment;
}

static void prepare_child(void *data)
{
    const struct child *child = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGHUP, SIG_DFL);
    setpgid(0, 0); /* Ctrl-C is for flexpsctl, which stops its children in order */
    if (child->low_priority)
        setpriority(PRIO_PROCESS, 0, PRIO_MAX - 1);
    prctl(PR_SET_PDEATHSIG, child->stop_signal);
    if (getppid() != child->parent)
        _exit(1);
}

static bool spawn(struct child *child, const struct fps_spawn_options *options, GError **error)
{
    int ends[2] = {-1, -1};
    bool ok = !options->has_input ||
              (pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0) ||
              fps_fail_errno(error, FPS_FAILED, "cannot make a pipe");
    child->stdin_fd = ends[0];
    child->in_fd = ends[1];
    g_auto(GStrv) environment = fps_child_environment();
    return ok &&
           g_spawn_async_with_fds(NULL, (char **)options->argv, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, prepare_child,
                                  child, &child->pid, ends[0], child->out_fd, child->log_fd, error);
}

bool fps_subprocesses_spawn(fps_subprocesses *children, const struct fps_spawn_options *options,
                            GError **error)
{
    fps_interrupt_defer();
    struct child *child = fps_list_add(children->children);
    *child = (struct child){g_strdup(options->label),
                            .parent = getpid(),
                            .out_fd = memfd_create("out", MFD_CLOEXEC),
                            .log_fd = memfd_create("log", MFD_CLOEXEC),
                            .stop_signal = options->stop_signal,
                            .stops_with_previous = options->stops_with_previous,
                            .low_priority = options->low_priority};
    bool ok = spawn(child, options, error);
    fps_interrupt_allow();
    return ok;
}

static void request_stop(struct child *child)
{
    if (child->in_fd >= 0)
        close(child->in_fd);
    child->in_fd = -1;
    if (child->pid != 0)
        kill(child->pid, child->stop_signal);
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

static void stop_children(void *data)
{
    fps_subprocesses *children = data;
    for (size_t end = children->children.count, first = end; end > 0; end = first) {
        do
            request_stop(&children->children.at[--first]);
        while (first > 0 && children->children.at[first].stops_with_previous);
        int64_t until_us = g_get_monotonic_time() + STOP_TIMEOUT_SECONDS * FPS_US_PER_SECOND;
        for (size_t i = first; i < end; i++)
            reap(&children->children.at[i], until_us);
    }
}

fps_subprocesses *fps_subprocesses_new(void)
{
    fps_subprocesses *children = g_new0(fps_subprocesses, 1);
    fps_interrupt_add(stop_children, children);
    return children;
}

void fps_subprocesses_free(fps_subprocesses *children)
{
    fps_interrupt_defer();
    stop_children(children);
    fps_interrupt_allow();
    fps_interrupt_remove(children);
    FPS_EACH (child, children->children) {
        if (child->stdin_fd >= 0)
            close(child->stdin_fd);
        close(child->out_fd);
        close(child->log_fd);
        g_free(child->label);
    }
    fps_list_clear(children->children);
    g_free(children);
}

/* A longer line than MAX_OUTPUT_BYTES comes in pieces. */
char *fps_subprocesses_next_line(fps_subprocesses *children)
{
    char text[MAX_OUTPUT_BYTES];
    struct child *newest = &children->children.at[children->children.count - 1];
    ssize_t got = pread(newest->out_fd, text, sizeof text, newest->out_offset);
    const char *end = got > 0 ? memchr(text, '\n', (size_t)got) : NULL;
    if (end == NULL && got < MAX_OUTPUT_BYTES)
        return NULL;
    size_t size = end != NULL ? (size_t)(end - text) : sizeof text;
    newest->out_offset += (off_t)size + (end != NULL);
    newest->stop_signal = 0;
    return g_strndup(text, size);
}

const char *fps_subprocesses_write(fps_subprocesses *children, const char *text)
{
    fps_interrupt_defer();
    ssize_t written =
        write(children->children.at[children->children.count - 1].in_fd, text, strlen(text));
    fps_interrupt_allow();
    return text + MAX(written, 0);
}

/* After the real cause, srun prints lines of its own about exit codes. */
static bool is_noise(const char *line)
{
    return *line == '\0' ||
           g_regex_match_simple("^srun: .*(: tasks? [-,0-9]+: |Job step aborted|Terminating)", line,
                                G_REGEX_RAW, 0);
}

static char *last_error_line(const struct child *child)
{
    char text[MAX_OUTPUT_BYTES + 1] = "";
    off_t size = lseek(child->log_fd, 0, SEEK_END);
    if (pread(child->log_fd, text, MAX_OUTPUT_BYTES, MAX(size - MAX_OUTPUT_BYTES, 0)) <= 0)
        return g_strdup("it gave no reason");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint last = MAX(g_strv_length(lines), 1) - 1;
    while (last > 0 && is_noise(lines[last]))
        last--;
    const char *line = lines[last] != NULL ? lines[last] : "";
    const char *after_name = g_str_has_prefix(line, "flexps") ? strchr(line, ' ') : NULL;
    return g_strdup(after_name != NULL ? after_name + 1 : line);
}

static bool check_children(fps_subprocesses *children, GError **error)
{
    FPS_EACH (child, children->children) {
        int status = 0;
        if (child->pid == 0 || waitpid(child->pid, &status, WNOHANG) != child->pid)
            continue;
        child->pid = 0;
        g_autofree char *why =
            WIFSIGNALED(status) ? g_strdup(g_strsignal(WTERMSIG(status))) : last_error_line(child);
        return fps_fail(error, FPS_FAILED, "%s stopped: %s", child->label, why);
    }
    return true;
}

bool fps_subprocesses_check(fps_subprocesses *children, GError **error)
{
    fps_interrupt_defer();
    bool running = check_children(children, error);
    fps_interrupt_allow();
    return running;
}
