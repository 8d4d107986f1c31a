#include "server/backup/catalog_writes.h"

#include "proto/backup/layout.h"

#include <sqlite3.h>
#include <sys/stat.h>

enum {
    BLOCK_BYTES = 4096
};

/* Global, because SQLite's default VFS is. */
static struct {
    sqlite3_vfs vfs, *real_vfs;
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real_methods;

    GMutex lock;
    const char *path;    /* NULL until tracking begins */
    int64_t modified_ns; /* of the file, after our last write */
    struct fps_catalog_writes writes;
} tracker;

static int64_t modified_ns(void)
{
    struct stat info;
    return tracker.path != NULL && stat(tracker.path, &info) == 0
               ? info.st_mtim.tv_sec * INT64_C(1000000000) + info.st_mtim.tv_nsec
               : 0;
}

static void begin_change(void)
{
    g_mutex_lock(&tracker.lock);
    tracker.writes.are_unknown |= modified_ns() != tracker.modified_ns;
}

static void end_change(void)
{
    tracker.modified_ns = modified_ns();
    g_mutex_unlock(&tracker.lock);
}

static void mark_blocks(size_t first, size_t last)
{
    size_t count = tracker.writes.blocks.count;
    if (last >= count)
        (void)fps_list_extend(tracker.writes.blocks, last + 1 - count);
    for (size_t i = first; i <= last; i++)
        tracker.writes.blocks.at[i] = true;
}

static int tracked_write(sqlite3_file *file, const void *data, int size_bytes, sqlite3_int64 offset)
{
    begin_change();
    if (tracker.path != NULL && size_bytes > 0)
        mark_blocks((size_t)offset / BLOCK_BYTES, (size_t)(offset + size_bytes - 1) / BLOCK_BYTES);
    int result = tracker.real_methods->xWrite(file, data, size_bytes, offset);
    end_change();
    return result;
}

static int tracked_truncate(sqlite3_file *file, sqlite3_int64 size_bytes)
{
    begin_change();
    tracker.writes.min_size_bytes = MIN(tracker.writes.min_size_bytes, (uint64_t)size_bytes);
    int result = tracker.real_methods->xTruncate(file, size_bytes);
    end_change();
    return result;
}

/* The file stays the real VFS's own, but for two methods. */
static int tracked_open(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *name, sqlite3_file *file,
                        int flags, int *out_flags)
{
    int result = tracker.real_vfs->xOpen(tracker.real_vfs, name, file, flags, out_flags);
    if (result != SQLITE_OK || name == NULL || !g_str_has_suffix(name, "/" FPS_BACKUP_CATALOG))
        return result;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tracker.lock);
    if (tracker.real_methods == NULL) {
        tracker.real_methods = file->pMethods;
        tracker.methods = *file->pMethods;
        tracker.methods.xWrite = tracked_write;
        tracker.methods.xTruncate = tracked_truncate;
    }
    if (file->pMethods == tracker.real_methods)
        file->pMethods = &tracker.methods;
    return result;
}

void fps_catalog_writes_install(void)
{
    if (tracker.real_vfs != NULL)
        return;
    tracker.real_vfs = sqlite3_vfs_find(NULL);
    tracker.vfs = *tracker.real_vfs;
    tracker.vfs.zName = "flexps";
    tracker.vfs.xOpen = tracked_open;
    sqlite3_vfs_register(&tracker.vfs, true);
}

struct fps_catalog_writes fps_catalog_writes_take(const char *path)
{
    begin_change();
    struct fps_catalog_writes writes = tracker.writes;
    writes.are_unknown |= tracker.path == NULL;
    tracker.writes = (struct fps_catalog_writes){.min_size_bytes = UINT64_MAX};
    tracker.path = g_intern_string(path);
    end_change();
    return writes;
}

bool fps_catalog_writes_touch(const struct fps_catalog_writes *writes, uint64_t offset,
                              uint64_t size_bytes)
{
    uint64_t end = offset + size_bytes;
    for (size_t i = offset / BLOCK_BYTES; i < writes->blocks.count && i * BLOCK_BYTES < end; i++)
        if (writes->blocks.at[i])
            return true;
    return writes->are_unknown || end > writes->min_size_bytes;
}
