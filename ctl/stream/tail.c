#include "ctl/stream/tail.h"

#include "common/base/clock.h"
#include "common/base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    POLL_MS = 200, /* for a file that has been replaced, or that inotify cannot watch */
};

static bool open_file(struct fps_tail *tail)
{
    int fd = open(tail->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    if (tail->fd >= 0) {
        close(tail->fd);
        close(tail->watch_fd);
    }
    tail->fd = fd;
    tail->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(tail->watch_fd, tail->path, IN_MODIFY);
    g_string_truncate(tail->buffer, 0);
    tail->start = tail->line = tail->checksum = 0;
    return true;
}

bool fps_tail_open(struct fps_tail *tail, GError **error)
{
    tail->fd = tail->path != NULL ? -1 : STDIN_FILENO;
    tail->buffer = g_string_new(NULL);
    return tail->path == NULL || open_file(tail) ||
           fps_fail_errno(error, FPS_INVALID, "cannot follow %s", tail->path);
}

void fps_tail_clear(struct fps_tail *tail)
{
    if (tail->path != NULL && tail->fd >= 0) {
        close(tail->fd);
        close(tail->watch_fd);
    }
    g_string_free(tail->buffer, TRUE);
}

/* Waits for `fd` for up to `max_ms`. False if it is time to stop. */
static bool await(const struct fps_tail *tail, int fd, int64_t max_ms, bool *is_ready)
{
    int64_t left_us = tail->until_us - g_get_monotonic_time();
    struct pollfd watched[] = {{tail->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    poll(watched, G_N_ELEMENTS(watched), (int)CLAMP(left_us / FPS_US_PER_MS + 1, 0, max_ms));
    *is_ready = watched[1].revents != 0;
    return watched[0].revents == 0 && left_us > 0;
}

static bool await_growth(struct fps_tail *tail)
{
    struct stat ours, named;
    if (fstat(tail->fd, &ours) == 0 && stat(tail->path, &named) == 0 &&
        (named.st_ino != ours.st_ino || named.st_size < lseek(tail->fd, 0, SEEK_CUR)) &&
        open_file(tail))
        return true;
    bool has_events = false;
    bool keep_going = await(tail, tail->watch_fd, POLL_MS, &has_events);
    char events[4096];
    while (has_events && read(tail->watch_fd, events, sizeof events) > 0)
        ;
    return keep_going;
}

static bool read_more(struct fps_tail *tail, bool *is_idle, GError **error)
{
    bool is_ready = false;
    if (!await(tail, tail->fd, tail->path != NULL ? 0 : POLL_MS, &is_ready))
        return false;
    if (!is_ready && tail->path == NULL)
        return *is_idle = true;
    GString *buffer = tail->buffer;
    g_string_erase(buffer, 0, (gssize)tail->start);
    tail->start = 0;
    size_t length = MIN(buffer->len, FPS_MAX_STREAM_LINE_BYTES + 1);
    ssize_t got =
        read(tail->fd, g_string_set_size(buffer, length + READ_BYTES)->str + length, READ_BYTES);
    g_string_truncate(buffer, length + (size_t)MAX(got, 0));
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        return fps_fail_errno(error, FPS_INVALID, "cannot read %s", fps_tail_name(tail));
    if (got > 0)
        return true;
    if (tail->path != NULL) {
        *is_idle = tail->has_reached_eof = true;
        return await_growth(tail);
    }
    tail->has_ended = got == 0;
    if (tail->has_ended && buffer->len > 0)
        g_string_append_c(buffer, '\n');
    return true;
}

/* The end of the next line, or NULL. A CR ends a line at once, so an LF that follows is skipped
 * here. */
static const char *find_end(struct fps_tail *tail)
{
    const char *limit = tail->buffer->str + tail->buffer->len;
    if (tail->is_after_cr && tail->start < tail->buffer->len) {
        tail->start += tail->buffer->str[tail->start] == '\n';
        tail->is_after_cr = false;
    }
    for (const char *at = tail->buffer->str + tail->start; at < limit; at++)
        if (*at == '\n' || *at == '\r')
            return at;
    return NULL;
}

bool fps_tail_next(struct fps_tail *tail, GString *line, GError **error)
{
    const char *end = NULL;
    g_string_truncate(line, 0);
    for (bool is_idle = false; (end = find_end(tail)) == NULL;) {
        if (is_idle)
            return true;
        if (tail->has_ended || !read_more(tail, &is_idle, error))
            return false;
    }
    const char *start = tail->buffer->str + tail->start;
    g_string_append_len(line, start, MIN(end - start, FPS_MAX_STREAM_LINE_BYTES + 1));
    tail->start += (size_t)(end - start) + 1;
    tail->is_after_cr = *end == '\r';
    tail->checksum = fps_mix64(tail->checksum + g_string_hash(line));
    tail->line++;
    return true;
}

bool fps_file_position_matches(struct fps_file_position position, const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    struct fps_tail tail = {path, .stop_fd = -1, .until_us = INT64_MAX};
    g_autoptr(GString) line = g_string_new(NULL);
    bool is_open = fps_tail_open(&tail, NULL);
    while (is_open && (double)tail.line < position.lines && !tail.has_reached_eof)
        is_open = fps_tail_next(&tail, line, NULL);
    struct fps_file_position reached = fps_tail_position(&tail);
    fps_tail_clear(&tail);
    return reached.lines == position.lines && reached.checksum == position.checksum;
}
