#include "common/os/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

int fps_lock_file_open(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static bool set_lock(int fd, int command, unsigned slot, enum fps_lock_kind kind)
{
    static const short types[] = {
        [FPS_UNLOCKED] = F_UNLCK, [FPS_SHARED] = F_RDLCK, [FPS_EXCLUSIVE] = F_WRLCK};
    struct flock lock = {.l_type = types[kind], .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(fd, command, &lock)) == 0;
}

bool fps_file_lock(int fd, unsigned slot, enum fps_lock_kind kind)
{
    return set_lock(fd, F_OFD_SETLKW, slot, kind);
}

bool fps_file_try_lock(int fd, unsigned slot, enum fps_lock_kind kind)
{
    bool locked = set_lock(fd, F_OFD_SETLK, slot, kind);
    if (!locked && errno == EACCES)
        errno = EWOULDBLOCK;
    return locked;
}

/* An unknown kind counts as shared, which costs only speed. */
bool fps_file_is_local(int fd)
{
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC,    ZFS_MAGIC,
        BCACHEFS_MAGIC,   TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC, ECRYPTFS_SUPER_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return true;
    return false;
}

/* NFS checks its cache of whatever is opened. */
void fps_folder_revalidate(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
}
