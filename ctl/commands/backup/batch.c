#include "ctl/commands/backup/batch.h"

#include "common/os/file.h"
#include "common/store/atomic_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILES = 8192, /* this and the next bound what an interrupted backup copies again */
    MAX_BYTES = 256 << 20,
    MAX_SINGLE_SYNCS = 32, /* beyond which syncing the whole file system is quicker */
    MIN_WRITEBACK_BYTES = 1 << 20,
};

static char *partial_path(const fps_file_batch *batch, size_t index)
{
    return g_strdup_printf("%s/" FPS_COPY_PARTIAL "/%s%zu", batch->copy->dir,
                           batch->name != NULL ? batch->name : "", index);
}

static bool fail_write(const fps_file_batch *batch, GError **error)
{
    return fps_fail_errno(error, FPS_FAILED, "cannot write to %s", batch->copy->dir);
}

bool fps_file_batch_append(fps_file_batch *batch, GBytes *data, GError **error)
{
    if (batch->current == NULL) {
        g_autofree char *path = partial_path(batch, batch->paths.count);
        if ((batch->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0)
            return fail_write(batch, error);
        batch->current = g_steal_pointer(&path);
        batch->size_bytes = 0;
    }
    size_t size_bytes = g_bytes_get_size(data);
    if (!fps_file_write(batch->fd, g_bytes_get_data(data, NULL), size_bytes, batch->size_bytes))
        return fail_write(batch, error);
    if (size_bytes >= MIN_WRITEBACK_BYTES) /* so that the disk works while more arrives */
        sync_file_range(batch->fd, (off_t)batch->size_bytes, 0, SYNC_FILE_RANGE_WRITE);
    batch->size_bytes += size_bytes;
    return true;
}

bool fps_file_batch_keep(fps_file_batch *batch, const char *path, GError **error)
{
    g_clear_pointer(&batch->current, g_free);
    *fps_list_add(batch->paths) = g_strdup(path);
    batch->kept_bytes += batch->size_bytes;
    if (close(batch->fd) != 0)
        return fail_write(batch, error);
    return (batch->paths.count < MAX_FILES && batch->kept_bytes < MAX_BYTES) ||
           fps_file_batch_publish(batch, error);
}

void fps_file_batch_discard(fps_file_batch *batch)
{
    if (batch->current == NULL)
        return;
    close(batch->fd);
    unlink(batch->current);
    g_clear_pointer(&batch->current, g_free);
}

static bool sync_files(const fps_file_batch *batch, GError **error)
{
    if (batch->paths.count > MAX_SINGLE_SYNCS)
        return syncfs(batch->copy->lock_fd) == 0 || fail_write(batch, error);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->paths.count; i++) {
        g_autofree char *path = partial_path(batch, i);
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        ok = (fd >= 0 && fdatasync(fd) == 0) || fail_write(batch, error);
        if (fd >= 0)
            close(fd);
    }
    return ok;
}

static bool make_folders(const fps_file_batch *batch, const char *path, GError **error)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        g_autofree char *folder =
            g_strdup_printf("%s/%.*s", batch->copy->dir, (int)(slash - path), path);
        if (mkdir(folder, 0700) == 0 && !fps_sync_parent_dir(folder, error))
            return false;
    }
    return true;
}

bool fps_share_folder(const char *first, const char *second)
{
    g_autofree char *one = g_path_get_dirname(first), *other = g_path_get_dirname(second);
    return strcmp(one, other) == 0;
}

static bool rename_files(const fps_file_batch *batch, GError **error)
{
    char *const *paths = batch->paths.at;
    bool begins_folder = true;
    for (size_t i = 0; i < batch->paths.count; i++) {
        g_autofree char *from = partial_path(batch, i), *to = fps_copy_path(batch->copy, paths[i]);
        if (begins_folder && !make_folders(batch, paths[i], error))
            return false;
        if (rename(from, to) != 0)
            return fps_fail_errno(error, FPS_FAILED, "cannot write %s", to);
        begins_folder = i + 1 == batch->paths.count || !fps_share_folder(paths[i], paths[i + 1]);
        if (begins_folder && !fps_sync_parent_dir(to, error))
            return false;
    }
    return true;
}

static void forget_files(fps_file_batch *batch)
{
    FPS_EACH (path, batch->paths)
        g_free(*path);
    fps_list_clear(batch->paths);
    batch->kept_bytes = 0;
}

bool fps_file_batch_publish(fps_file_batch *batch, GError **error)
{
    if (!sync_files(batch, error) || !rename_files(batch, error))
        return false;
    forget_files(batch);
    return true;
}

void fps_file_batch_clear(fps_file_batch *batch)
{
    fps_file_batch_discard(batch);
    for (size_t i = 0; i < batch->paths.count; i++) {
        g_autofree char *path = partial_path(batch, i);
        unlink(path);
    }
    forget_files(batch);
}
