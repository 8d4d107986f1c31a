#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int fps_file_open_temp(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "spill-XXXXXX", NULL);
    int fd = -1;
    if (g_mkdir_with_parents(folder, 0700) == 0)
        fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        fps_set_errno(error, FPS_FAILED, "cannot create a temporary file in %s", folder);
    else
        unlink(path);
    return fd;
}

bool fps_file_read(int fd, void *data, size_t size_bytes, uint64_t offset)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got = pread(fd, (char *)data + done, size_bytes - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool fps_file_write(int fd, const void *data, size_t size_bytes, uint64_t offset)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t put =
            pwrite(fd, (const char *)data + done, size_bytes - done, (off_t)(offset + done));
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}
