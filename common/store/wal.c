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
    uint64_t start;          /* offset of the first record */
    FPS_LIST(uint64_t) ends; /* offset of each record's end */
};

static uint64_t start_of(const fps_wal *wal, size_t index)
{
    return index == 0 ? wal->start : wal->ends.at[index - 1];
}

static bool fail_io(const char *verb, const fps_wal *wal, GError **error)
{
    return fps_fail_errno(error, FPS_FAILED, "cannot %s %s", verb, wal->path);
}

/* NULL unless the record is complete and matches its digest. */
static GBytes *read_record(const fps_wal *wal, uint64_t at, const struct frame *frame)
{
    g_autoptr(GBytes) record = g_bytes_new_take(g_malloc(frame->size_bytes), frame->size_bytes);
    ssize_t got = pread(wal->fd, (void *)g_bytes_get_data(record, NULL), frame->size_bytes,
                        (off_t)(at + sizeof *frame));
    struct fps_digest digest = fps_digest_of_bytes(record);
    return got == (ssize_t)frame->size_bytes && fps_digest_equal(&digest, &frame->digest)
               ? g_steal_pointer(&record)
               : NULL;
}

static bool fail_damaged(const fps_wal *wal, size_t index, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: record %zu is damaged", wal->path, index + 1);
}

/* A power cut may leave the last record at its full length, but with zeros in it. */
static bool find_records(fps_wal *wal, uint64_t size_bytes, GError **error)
{
    struct frame frame;
    for (uint64_t at = wal->start; pread(wal->fd, &frame, sizeof frame, (off_t)at) == sizeof frame;
         *fps_list_add(wal->ends) = at) {
        uint64_t left = size_bytes - MIN(size_bytes, at + sizeof frame);
        if (frame.size_bytes != ~frame.inverse)
            return (wal->is_writable && frame.size_bytes == 0 && frame.inverse == 0) ||
                   fail_damaged(wal, wal->ends.count, error);
        if (frame.size_bytes > left)
            break;
        g_autoptr(GBytes) record = read_record(wal, at, &frame);
        if (record == NULL)
            return (wal->is_writable && frame.size_bytes == left) ||
                   fail_damaged(wal, wal->ends.count, error);
        at += sizeof frame + frame.size_bytes;
    }
    return true;
}

static bool truncate_after_records(const fps_wal *wal, GError **error)
{
    return ftruncate(wal->fd, (off_t)start_of(wal, wal->ends.count)) == 0 ||
           fail_io("write", wal, error);
}

static bool load(fps_wal *wal, const char *header, GError **error)
{
    struct stat status;
    if (wal->fd < 0 || fstat(wal->fd, &status) != 0)
        return fail_io("open", wal, error);
    wal->start = strlen(header);
    if (wal->is_writable && (uint64_t)status.st_size < wal->start)
        return (pwrite(wal->fd, header, wal->start, 0) == (ssize_t)wal->start ||
                fail_io("write", wal, error)) &&
               (!wal->is_synced || fps_sync_parent_dir(wal->path, error));
    g_autofree char *first = g_malloc0(wal->start + 1);
    if (pread(wal->fd, first, wal->start, 0) < 0)
        return fail_io("read", wal, error);
    if (strcmp(first, header) != 0)
        return fps_fail(error, FPS_INVALID,
                        "%s does not start with \"%.*s\"; if a newer flexps wrote it, upgrade",
                        wal->path, (int)wal->start - 1, header);
    return find_records(wal, (uint64_t)status.st_size, error) &&
           (!wal->is_writable || truncate_after_records(wal, error));
}

fps_wal *fps_wal_open(const char *path, const char *header, enum fps_durability durability,
                      GError **error)
{
    g_autoptr(fps_wal) wal = g_new(fps_wal, 1);
    *wal = (fps_wal){g_strdup(path), -1, true, .is_synced = durability == FPS_SYNCED};
    if (path != NULL)
        wal->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    else if ((wal->fd = g_file_open_tmp(NULL, &wal->path, error)) < 0)
        return NULL;
    else
        unlink(wal->path);
    return load(wal, header, error) ? g_steal_pointer(&wal) : NULL;
}

fps_wal *fps_wal_open_readonly(const char *path, const char *header, GError **error)
{
    g_autoptr(fps_wal) wal = g_new(fps_wal, 1);
    *wal = (fps_wal){g_strdup(path), .fd = open(path, O_RDONLY | O_CLOEXEC)};
    return load(wal, header, error) ? g_steal_pointer(&wal) : NULL;
}

void fps_wal_close(fps_wal *wal)
{
    if (wal->fd >= 0)
        close(wal->fd);
    fps_list_clear(wal->ends);
    g_free(wal->path);
    g_free(wal);
}

size_t fps_wal_count(const fps_wal *wal)
{
    return wal->ends.count;
}

GBytes *fps_wal_read(const fps_wal *wal, size_t index, GError **error)
{
    struct frame frame;
    uint64_t at = start_of(wal, index);
    GBytes *record = NULL;
    if (pread(wal->fd, &frame, sizeof frame, (off_t)at) != sizeof frame ||
        frame.size_bytes != wal->ends.at[index] - at - sizeof frame ||
        (record = read_record(wal, at, &frame)) == NULL)
        fail_damaged(wal, index, error);
    return record;
}

bool fps_wal_append(fps_wal *wal, GBytes *record, GError **error)
{
    uint64_t size_bytes = g_bytes_get_size(record), at = start_of(wal, wal->ends.count);
    struct frame frame = {size_bytes, ~size_bytes, fps_digest_of_bytes(record)};
    struct iovec parts[] = {{&frame, sizeof frame},
                            {(void *)g_bytes_get_data(record, NULL), size_bytes}};
    errno = ENOSPC; /* what a short write means */
    if (pwritev(wal->fd, parts, 2, (off_t)at) != (ssize_t)(sizeof frame + size_bytes) ||
        (wal->is_synced && fdatasync(wal->fd) != 0)) {
        fail_io("write", wal, error);
        truncate_after_records(wal, NULL);
        return false;
    }
    *fps_list_add(wal->ends) = at + sizeof frame + size_bytes;
    return true;
}

bool fps_wal_truncate(fps_wal *wal, GError **error)
{
    fps_list_clear(wal->ends);
    return truncate_after_records(wal, error);
}
