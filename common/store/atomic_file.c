#include "common/store/atomic_file.h"

#include "common/os/file_lock.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

struct fps_atomic_file {
    char *folder;
    char *path; /* of the temporary file; NULL once it is renamed */
    FILE *file;
    enum fps_durability durability;
};

static bool fail_write(const char *folder, GError **error)
{
    return fps_fail_errno(error, FPS_FAILED, "cannot write to %s", folder);
}

fps_atomic_file *fps_atomic_file_begin(const char *folder, enum fps_durability durability,
                                       GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_ATOMIC_FILE_PREFIX "XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail_write(folder, error);
        return NULL;
    }
    fps_atomic_file *file = g_new(fps_atomic_file, 1);
    *file =
        (fps_atomic_file){g_strdup(folder), g_steal_pointer(&path), fdopen(fd, "w"), durability};
    return file;
}

bool fps_atomic_file_append(fps_atomic_file *file, const void *data, size_t size_bytes,
                            GError **error)
{
    return size_bytes == 0 || fwrite(data, size_bytes, 1, file->file) == 1 ||
           fail_write(file->folder, error);
}

bool fps_sync_parent_dir(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || fail_write(folder, error);
    if (fd >= 0)
        close(fd);
    return synced;
}

bool fps_atomic_file_finish(fps_atomic_file *file, const char *path, GError **error)
{
    bool sync = file->durability == FPS_SYNCED;
    if (fflush(file->file) != 0 || (sync && fdatasync(fileno(file->file)) != 0) ||
        rename(file->path, path) != 0)
        return fail_write(file->folder, error);
    g_clear_pointer(&file->path, g_free);
    return !sync || fps_sync_parent_dir(path, error);
}

bool fps_atomic_file_is_remote(const fps_atomic_file *file)
{
    return !fps_file_is_local(fileno(file->file));
}

bool fps_atomic_file_link(fps_atomic_file *file, const char *path, bool *linked, GError **error)
{
    if (fflush(file->file) != 0 || fdatasync(fileno(file->file)) != 0)
        return fail_write(file->folder, error);
    *linked = link(file->path, path) == 0;
    return !*linked || fps_sync_parent_dir(path, error);
}

void fps_atomic_file_free(fps_atomic_file *file)
{
    fclose(file->file);
    if (file->path != NULL)
        unlink(file->path);
    g_free(file->path);
    g_free(file->folder);
    g_free(file);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk)
{
    remove(path);
    return 0;
}

void fps_remove_tree(const char *path)
{
    const int open_folders = 16;
    nftw(path, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
}
