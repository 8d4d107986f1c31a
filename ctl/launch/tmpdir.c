#include "ctl/launch/tmpdir.h"

#include "common/os/file.h"
#include "common/store/atomic_file.h"
#include "ctl/ui/interrupt.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct fps_tmpdir {
    char *path;
};

static void remove_all(void *data)
{
    fps_remove_tree(((fps_tmpdir *)data)->path);
}

fps_tmpdir *fps_tmpdir_new(const char *parent, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
    g_autofree char *path = g_build_filename(absolute, "flexps-XXXXXX", NULL);
    if (g_mkdtemp(path) == NULL) {
        fps_set_errno(error, FPS_FAILED, "cannot create a folder in %s", parent);
        return NULL;
    }
    fps_tmpdir *tmpdir = g_new(fps_tmpdir, 1);
    tmpdir->path = g_steal_pointer(&path);
    fps_interrupt_add(remove_all, tmpdir);
    return tmpdir;
}

void fps_tmpdir_free(fps_tmpdir *tmpdir)
{
    remove_all(tmpdir);
    fps_interrupt_remove(tmpdir);
    g_free(tmpdir->path);
    g_free(tmpdir);
}

char *fps_tmpdir_path(const fps_tmpdir *tmpdir, const char *name)
{
    return g_build_filename(tmpdir->path, name, NULL);
}

int fps_tmpdir_create(fps_tmpdir *tmpdir, const char *name, GError **error)
{
    g_autofree char *path = fps_tmpdir_path(tmpdir, name);
    g_autofree char *folder = g_path_get_dirname(path);
    fps_interrupt_defer();
    int fd = g_mkdir_with_parents(folder, 0700) == 0
                 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        fps_set_errno(error, FPS_FAILED, "cannot create %s", path);
    fps_interrupt_allow();
    return fd;
}

bool fps_tmpdir_write(fps_tmpdir *tmpdir, const char *name, const char *text, GError **error)
{
    int fd = fps_tmpdir_create(tmpdir, name, error);
    if (fd < 0)
        return false;
    bool ok = fps_file_write(fd, text, strlen(text), 0) ||
              fps_fail_errno(error, FPS_FAILED, "cannot write %s/%s", tmpdir->path, name);
    close(fd);
    return ok;
}
