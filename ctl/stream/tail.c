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
    LOOK_MS = 200, /* for a file that has been replaced, or that inotify cannot watch */
};

static bool open_file(struct fps_tail *spout)
{
    int fd = open(spout->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    if (spout->fd >= 0) {
        close(spout->fd);
        close(spout->watch_fd);
    }
    spout->fd = fd;
    spout->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(spout->watch_fd, spout->path, IN_MODIFY);
    g_string_truncate(spout->held, 0);
    spout->start = spout->line = spout->checksum = 0;
    return true;
}

bool fps_tail_open(struct fps_tail *spout, GError **error)
{
    spout->fd = spout->path != NULL ? -1 : STDIN_FILENO;
    spout->held = g_string_new(NULL);
    return spout->path == NULL || open_file(spout) ||
           fps_fail_errno(error, FPS_INVALID, "cannot follow %s", spout->path);
}

void fps_tail_clear(struct fps_tail *spout)
{
    if (spout->path != NULL && spout->fd >= 0) {
        close(spout->fd);
        close(spout->watch_fd);
    }
    g_string_free(spout->held, TRUE);
}

/* Waits for `fd` for up to `most_ms`. False if it is time to stop. */
static bool await(const struct fps_tail *spout, int fd, int64_t most_ms, bool *is_ready)
{
    int64_t left_us = spout->until_us - g_get_monotonic_time();
    struct pollfd watched[] = {{spout->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    poll(watched, G_N_ELEMENTS(watched), (int)CLAMP(left_us / FPS_US_PER_MS + 1, 0, most_ms));
    *is_ready = watched[1].revents != 0;
    return watched[0].revents == 0 && left_us > 0;
}

static bool await_growth(struct fps_tail *spout)
{
    struct stat ours, named;
    if (fstat(spout->fd, &ours) == 0 && stat(spout->path, &named) == 0 &&
        (named.st_ino != ours.st_ino || named.st_size < lseek(spout->fd, 0, SEEK_CUR)) &&
        open_file(spout))
        return true;
    bool has_news = false;
    bool goes_on = await(spout, spout->watch_fd, LOOK_MS, &has_news);
    char events[4096];
    while (has_news && read(spout->watch_fd, events, sizeof events) > 0)
        ;
    return goes_on;
}

static bool read_more(struct fps_tail *spout, bool *is_idle, GError **error)
{
    bool is_ready = false;
    if (!await(spout, spout->fd, spout->path != NULL ? 0 : LOOK_MS, &is_ready))
        return false;
    if (!is_ready && spout->path == NULL)
        return *is_idle = true;
    GString *held = spout->held;
    g_string_erase(held, 0, (gssize)spout->start);
    spout->start = 0;
    size_t length = MIN(held->len, FPS_MAX_STREAM_LINE_BYTES + 1);
    ssize_t got =
        read(spout->fd, g_string_set_size(held, length + READ_BYTES)->str + length, READ_BYTES);
    g_string_truncate(held, length + (size_t)MAX(got, 0));
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        return fps_fail_errno(error, FPS_INVALID, "cannot read %s", fps_tail_name(spout));
    if (got > 0)
        return true;
    if (spout->path != NULL) {
        *is_idle = spout->has_waited = true;
        return await_growth(spout);
    }
    spout->has_ended = got == 0;
    if (spout->has_ended && held->len > 0)
        g_string_append_c(held, '\n');
    return true;
}

/* Of the next line, or NULL. A CR ends it at once, so an LF that follows is passed over here. */
static const char *find_end(struct fps_tail *spout)
{
    const char *limit = spout->held->str + spout->held->len;
    if (spout->is_after_return && spout->start < spout->held->len) {
        spout->start += spout->held->str[spout->start] == '\n';
        spout->is_after_return = false;
    }
    for (const char *at = spout->held->str + spout->start; at < limit; at++)
        if (*at == '\n' || *at == '\r')
            return at;
    return NULL;
}

bool fps_tail_next(struct fps_tail *spout, GString *line, GError **error)
{
    const char *end = NULL;
    g_string_truncate(line, 0);
    for (bool is_idle = false; (end = find_end(spout)) == NULL;) {
        if (is_idle)
            return true;
        if (spout->has_ended || !read_more(spout, &is_idle, error))
            return false;
    }
    const char *start = spout->held->str + spout->start;
    g_string_append_len(line, start, MIN(end - start, FPS_MAX_STREAM_LINE_BYTES + 1));
    spout->start += (size_t)(end - start) + 1;
    spout->is_after_return = *end == '\r';
    spout->checksum = fps_mix64(spout->checksum + g_string_hash(line));
    spout->line++;
    return true;
}

bool fps_file_position_matches(struct fps_file_position bookmark, const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    struct fps_tail spout = {path, .stop_fd = -1, .until_us = INT64_MAX};
    g_autoptr(GString) line = g_string_new(NULL);
    bool is_open = fps_tail_open(&spout, NULL);
    while (is_open && (double)spout.line < bookmark.lines && !spout.has_waited)
        is_open = fps_tail_next(&spout, line, NULL);
    struct fps_file_position place = fps_tail_position(&spout);
    fps_tail_clear(&spout);
    return place.lines == bookmark.lines && place.checksum == bookmark.checksum;
}
