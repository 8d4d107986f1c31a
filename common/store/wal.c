#include "common/store/wal.h"

#include "common/base/digest.h"
#include "common/base/list.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

struct frame {
    uint64_t size_bytes, inverse;
    struct fps_digest digest;
};

struct fps_wal {
    char *path;
    int fd;
    bool is_writable, is_synced;
    uint64_t start;          /* of the first record */
    FPS_LIST(uint64_t) ends; /* of each */
};

static uint64_t start_of(const fps_wal *book, size_t index)
{
    return index == 0 ? book->start : book->ends.at[index - 1];
}

static bool cannot(const char *verb, const fps_wal *book, GError **error)
{
    return fps_fail_errno(error, FPS_FAILED, "cannot %s %s", verb, book->path);
}

/* NULL unless it is whole and matches its digest. */
static GBytes *read_record(const fps_wal *book, uint64_t at, const struct frame *frame)
{
    g_autoptr(GBytes) record = g_bytes_new_take(g_malloc(frame->size_bytes), frame->size_bytes);
    ssize_t got = pread(book->fd, (void *)g_bytes_get_data(record, NULL), frame->size_bytes,
                        (off_t)(at + sizeof *frame));
    struct fps_digest digest = fps_digest_of_bytes(record);
    return got == (ssize_t)frame->size_bytes && fps_digest_equal(&digest, &frame->digest)
               ? g_steal_pointer(&record)
               : NULL;
}

static bool is_damaged(const fps_wal *book, size_t index, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: record %zu is damaged", book->path, index + 1);
}

/* A power cut may leave the last record at its full length, but with zeros in it. */
static bool find_records(fps_wal *book, uint64_t size_bytes, GError **error)
{
    struct frame frame;
    for (uint64_t at = book->start;
         pread(book->fd, &frame, sizeof frame, (off_t)at) == sizeof frame;
         *fps_list_add(book->ends) = at) {
        uint64_t left = size_bytes - MIN(size_bytes, at + sizeof frame);
        if (frame.size_bytes != ~frame.inverse)
            return (book->is_writable && frame.size_bytes == 0 && frame.inverse == 0) ||
                   is_damaged(book, book->ends.count, error);
        if (frame.size_bytes > left)
            break;
        g_autoptr(GBytes) record = read_record(book, at, &frame);
        if (record == NULL)
            return (book->is_writable && frame.size_bytes == left) ||
                   is_damaged(book, book->ends.count, error);
        at += sizeof frame + frame.size_bytes;
    }
    return true;
}

static bool cut_after_records(const fps_wal *book, GError **error)
{
    return ftruncate(book->fd, (off_t)start_of(book, book->ends.count)) == 0 ||
           cannot("write", book, error);
}

static bool load(fps_wal *book, const char *heading, GError **error)
{
    struct stat status;
    if (book->fd < 0 || fstat(book->fd, &status) != 0)
        return cannot("open", book, error);
    book->start = strlen(heading);
    if (book->is_writable && (uint64_t)status.st_size < book->start)
        return (pwrite(book->fd, heading, book->start, 0) == (ssize_t)book->start ||
                cannot("write", book, error)) &&
               (!book->is_synced || fps_sync_name(book->path, error));
    g_autofree char *first = g_malloc0(book->start + 1);
    if (pread(book->fd, first, book->start, 0) < 0)
        return cannot("read", book, error);
    if (strcmp(first, heading) != 0)
        return fps_fail(error, FPS_INVALID,
                        "%s does not start with \"%.*s\"; if a newer flexps wrote it, upgrade",
                        book->path, (int)book->start - 1, heading);
    return find_records(book, (uint64_t)status.st_size, error) &&
           (!book->is_writable || cut_after_records(book, error));
}

fps_wal *fps_wal_open(const char *path, const char *heading, enum fps_durability durability,
                      GError **error)
{
    g_autoptr(fps_wal) book = g_new(fps_wal, 1);
    *book = (fps_wal){g_strdup(path), -1, true, .is_synced = durability == FPS_SYNCED};
    if (path != NULL)
        book->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    else if ((book->fd = g_file_open_tmp(NULL, &book->path, error)) < 0)
        return NULL;
    else
        unlink(book->path);
    return load(book, heading, error) ? g_steal_pointer(&book) : NULL;
}

fps_wal *fps_wal_open_readonly(const char *path, const char *heading, GError **error)
{
    g_autoptr(fps_wal) book = g_new(fps_wal, 1);
    *book = (fps_wal){g_strdup(path), .fd = open(path, O_RDONLY | O_CLOEXEC)};
    return load(book, heading, error) ? g_steal_pointer(&book) : NULL;
}

void fps_wal_close(fps_wal *book)
{
    if (book->fd >= 0)
        close(book->fd);
    fps_list_clear(book->ends);
    g_free(book->path);
    g_free(book);
}

size_t fps_wal_count(const fps_wal *book)
{
    return book->ends.count;
}

GBytes *fps_wal_read(const fps_wal *book, size_t index, GError **error)
{
    struct frame frame;
    uint64_t at = start_of(book, index);
    GBytes *record = NULL;
    if (pread(book->fd, &frame, sizeof frame, (off_t)at) != sizeof frame ||
        frame.size_bytes != book->ends.at[index] - at - sizeof frame ||
        (record = read_record(book, at, &frame)) == NULL)
        is_damaged(book, index, error);
    return record;
}

bool fps_wal_append(fps_wal *book, GBytes *record, GError **error)
{
    uint64_t size_bytes = g_bytes_get_size(record), at = start_of(book, book->ends.count);
    struct frame frame = {size_bytes, ~size_bytes, fps_digest_of_bytes(record)};
    struct iovec parts[] = {{&frame, sizeof frame},
                            {(void *)g_bytes_get_data(record, NULL), size_bytes}};
    errno = ENOSPC; /* what a short write means */
    if (pwritev(book->fd, parts, 2, (off_t)at) != (ssize_t)(sizeof frame + size_bytes) ||
        (book->is_synced && fdatasync(book->fd) != 0)) {
        cannot("write", book, error);
        cut_after_records(book, NULL);
        return false;
    }
    *fps_list_add(book->ends) = at + sizeof frame + size_bytes;
    return true;
}

bool fps_wal_truncate(fps_wal *book, GError **error)
{
    fps_list_clear(book->ends);
    return cut_after_records(book, error);
}
