/* flexpsctl top. A separate thread polls the server, so that keys and resizes are handled at once
 * even if the server is slow. */
#include "common/base/clock.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"
#include "ctl/ui/top_frame.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER_SCREEN "\x1b[?1049h\x1b[?25l\x1b[?7l"
#define LEAVE_SCREEN "\x1b[?7h\x1b[?25h\x1b[?1049l"
#define STALE_AFTER_SECONDS 2.0

enum {
    REFRESH_MS = 500,
    TICK_MS = 100,
    MAX_JOBS_FOLLOWED = 64,
};

struct poller {
    fps_ctl *ctl;
    json_t *jobs;      /* summaries of the jobs that have not ended, oldest first */
    uint64_t last_job; /* where the list of jobs has been read up to */
    double uptime_seconds;
};

struct view {
    struct poller poller; /* used by the polling thread only */
    GMutex lock;
    GCond stopped;
    bool stopping;
    json_t *snapshot;
    double last_reply_seconds;
    GError *error;
    struct termios terminal; /* as we found it */
};

static bool add_live_jobs(fps_ctl *ctl, struct fps_page_query *query, json_t *jobs, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    if (!fps_ctl_read_pages(ctl, FPS_JOB_LIST, query, lines, error))
        return false;
    g_autoptr(json_t) summaries = fps_json_from_lines(lines->str);
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        const char *state = fps_json_text_at(json_array_get(summaries, i), "state");
        if (strcmp(state, "running") == 0 || strcmp(state, "queued") == 0)
            json_array_append(jobs, json_array_get(summaries, i));
    }
    return true;
}

/* Asks again about the jobs that were live, and then for any new ones. */
static bool follow_jobs(struct poller *poller, GError **error)
{
    g_autoptr(json_t) jobs = json_array();
    for (size_t i = 0; i < json_array_size(poller->jobs); i++) {
        json_t *job = json_array_get(poller->jobs, i);
        struct fps_page_query one = {.job = (char *)fps_json_text_at(job, "id")};
        if (json_array_size(jobs) >= MAX_JOBS_FOLLOWED)
            json_array_append(jobs, job);
        else if (!add_live_jobs(poller->ctl, &one, jobs, error))
            return false;
    }
    struct fps_page_query newer = {.after = poller->last_job};
    if (!add_live_jobs(poller->ctl, &newer, jobs, error))
        return false;
    poller->last_job = newer.after;
    json_decref(poller->jobs);
    poller->jobs = g_steal_pointer(&jobs);
    return true;
}

static json_t *take_snapshot(struct poller *poller, size_t max_jobs, GError **error)
{
    g_autoptr(json_t) status = fps_ctl_call_json(poller->ctl, FPS_SERVER_STATUS, error);
    double uptime_seconds = fps_json_number_at(status, "uptime_seconds");
    if (uptime_seconds < poller->uptime_seconds) { /* restarted, perhaps with other jobs */
        g_clear_pointer(&poller->jobs, json_decref);
        poller->last_job = 0;
    }
    poller->uptime_seconds = uptime_seconds;
    g_autoptr(json_t) workers =
        status != NULL ? fps_ctl_call_json(poller->ctl, FPS_WORKER_LIST, error) : NULL;
    if (workers == NULL || !follow_jobs(poller, error))
        return NULL;
    json_t *jobs = json_array();
    for (size_t i = 0; i < MIN(json_array_size(poller->jobs), max_jobs); i++)
        json_array_append_new(jobs, json_deep_copy(json_array_get(poller->jobs, i)));
    return json_pack("{sO so sO}", "status", status, "jobs", jobs, "workers", workers);
}

/* False when it is time to stop. */
static bool await_refresh(struct view *view)
{
    int64_t until_us = g_get_monotonic_time() + REFRESH_MS * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&view->lock);
    while (!view->stopping && g_cond_wait_until(&view->stopped, &view->lock, until_us))
        ;
    return !view->stopping && view->error == NULL;
}

static void *poll_loop(void *data)
{
    struct view *view = data;
    while (await_refresh(view)) {
        g_autoptr(GError) error = NULL;
        json_t *snapshot = take_snapshot(&view->poller, MAX_JOBS_FOLLOWED, &error);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&view->lock);
        if (snapshot != NULL) {
            json_decref(view->snapshot);
            view->snapshot = snapshot;
            view->last_reply_seconds = fps_wall_seconds();
        } else if (fps_error_status(error) != FPS_UNREACHABLE && !view->stopping) {
            view->error = g_steal_pointer(&error);
        }
    }
    return NULL;
}

static struct fps_frame_size terminal_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct fps_frame_size){size.ws_col > 0 ? size.ws_col : 80,
                                   size.ws_row > 0 ? size.ws_row : 24};
}

/* NULL if the server has refused us. */
static char *render_frame(struct view *view, struct fps_frame_size size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&view->lock);
    double silent_seconds = fps_wall_seconds() - view->last_reply_seconds;
    g_autofree char *notice = silent_seconds > STALE_AFTER_SECONDS
                                  ? g_strdup_printf("[no answer for %.0f s]", silent_seconds)
                                  : g_strdup("[q quits]");
    return view->error == NULL ? fps_top_frame(view->snapshot, notice, size) : NULL;
}

static void paint(const char *frame, unsigned rows)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(frame, "\n", -1);
    unsigned row = 0;
    for (; lines[row + 1] != NULL; row++) {
        bool heading = row == 0 || *lines[row - 1] == '\0';
        g_string_append_printf(out, "\x1b[%uH\x1b[K%s%s\x1b[m", row + 1, heading ? "\x1b[1m" : "",
                               lines[row]);
    }
    if (row < rows)
        g_string_append_printf(out, "\x1b[%uH\x1b[J", row + 1);
    fps_interrupt_defer(); /* nothing may be painted once the screen is restored */
    fputs(out->str, stdout);
    fflush(stdout);
    fps_interrupt_allow();
}

/* Waits for a tick. A terminal that has hung up counts as a q. */
static bool quit_is_pressed(void)
{
    char key = 0;
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, TICK_MS) > 0 &&
           (read(STDIN_FILENO, &key, 1) <= 0 || g_ascii_tolower(key) == 'q');
}

static void show_until_quit(struct view *view)
{
    g_autofree char *shown = NULL;
    struct fps_frame_size shown_size = {0};
    do {
        struct fps_frame_size size = terminal_size();
        char *frame = render_frame(view, size);
        if (frame == NULL)
            return;
        if (g_strcmp0(frame, shown) != 0 || size.rows != shown_size.rows ||
            size.columns != shown_size.columns)
            paint(frame, size.rows);
        g_free(shown);
        shown = frame;
        shown_size = size;
    } while (!quit_is_pressed());
}

static void leave_screen(void *data)
{
    const struct view *view = data;
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, &view->terminal);
}

/* Turns off the keys that would suspend or abort us without restoring the screen. */
static void enter_screen(struct view *view)
{
    struct termios keys = view->terminal;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = keys.c_cc[VSTOP] = _POSIX_VDISABLE;
    fps_interrupt_add(leave_screen, view);
    fps_interrupt_defer();
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    fputs(ENTER_SCREEN, stdout);
    fps_interrupt_allow();
}

static bool watch(struct view *view, GError **error)
{
    view->poller.ctl->caller.retry_timeout_ms = 0;
    view->last_reply_seconds = fps_wall_seconds();
    GThread *thread = g_thread_new("top-poller", poll_loop, view);
    enter_screen(view);
    show_until_quit(view);
    leave_screen(view);
    fps_interrupt_remove(view);
    g_mutex_lock(&view->lock);
    view->stopping = true;
    g_cond_signal(&view->stopped);
    g_mutex_unlock(&view->lock);
    fps_client_close(view->poller.ctl->caller.client);
    g_thread_join(thread);
    if (view->error != NULL)
        g_propagate_error(error, view->error);
    return view->error == NULL;
}

static void print_once(const fps_ctl *ctl, json_t *snapshot)
{
    if (ctl->options.json) {
        fps_print_json(json_incref(snapshot));
        return;
    }
    g_autofree char *frame =
        fps_top_frame(snapshot, "", (struct fps_frame_size){G_MAXINT, G_MAXINT});
    fputs(frame, stdout);
}

bool fps_command_top(fps_ctl *ctl, GError **error)
{
    struct view view = {.poller.ctl = ctl};
    bool live = !ctl->options.json && isatty(STDOUT_FILENO) &&
                g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
                tcgetattr(STDIN_FILENO, &view.terminal) == 0;
    g_mutex_init(&view.lock);
    g_cond_init(&view.stopped);
    bool ok = fps_ctl_connect(ctl, error) &&
              (view.snapshot =
                   take_snapshot(&view.poller, live ? MAX_JOBS_FOLLOWED : SIZE_MAX, error)) != NULL;
    if (ok && live)
        ok = watch(&view, error);
    else if (ok)
        print_once(ctl, view.snapshot);
    json_decref(view.snapshot);
    json_decref(view.poller.jobs);
    g_cond_clear(&view.stopped);
    g_mutex_clear(&view.lock);
    return ok;
}
