#include "common/store/damage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 256 << 10
};

bool fps_file_digest(const char *path, const struct fps_read_pace *pace, struct fps_digest *digest,
                     GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fps_fail_errno(error, errno == ENOENT ? FPS_NOT_FOUND : FPS_FAILED, "%s", path);
    if (pace != NULL)
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    ssize_t count = 0;
    while ((count = read(fd, block, BLOCK_BYTES)) > 0 &&
           (pace == NULL || pace->goes_on(pace->self)))
        fps_hasher_add(&hasher, block, (size_t)count);
    if (count < 0)
        fps_set_errno(error, FPS_FAILED, "%s", path);
    else if (count > 0)
        fps_set_error(error, FPS_CANCELLED, "interrupted");
    close(fd);
    *digest = fps_hasher_finish(&hasher);
    return count == 0;
}

void fps_file_set_aside(const char *path)
{
    g_autofree char *aside = g_strconcat(path, FPS_DAMAGED_SUFFIX, NULL);
    rename(path, aside);
}
