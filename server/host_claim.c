#include "server/host_claim.h"

#include "common/os/file_lock.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    CLAIM_SLOT = 1 /* of the lock file; shared by the servers that rely on the claim */
};

bool fps_mount_hides_locks(const char *mountinfo, dev_t device)
{
    g_autofree char *pattern = g_strdup_printf(
        "^\\d+ \\d+ %u:%u .* - .*[ ,](nolock|local_lock=(all|posix)|localflock|nobrl)(,|$)",
        major(device), minor(device));
    return g_regex_match_simple(pattern, mountinfo, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static bool needs_claim(int fd)
{
    g_autofree char *mountinfo = NULL;
    struct stat info;
    return !fps_file_is_local(fd) && fstat(fd, &info) == 0 &&
           g_file_get_contents("/proc/self/mountinfo", &mountinfo, NULL, NULL) &&
           fps_mount_hides_locks(mountinfo, info.st_dev);
}

bool fps_host_claim(const char *folder, int lock_fd, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "host", NULL);
    if (!fps_file_lock(lock_fd, CLAIM_SLOT, FPS_SHARED))
        return fps_fail_errno(error, FPS_FAILED, "cannot lock the state folder %s", folder);
    bool needed = needs_claim(lock_fd);
    if (needed && symlink(g_get_host_name(), path) != 0 && errno != EEXIST)
        return fps_fail_errno(error, FPS_FAILED, "cannot create %s", path);
    g_autofree char *owner = g_file_read_link(path, NULL);
    return (owner != NULL ? strcmp(owner, g_get_host_name()) == 0 : !needed) ||
           fps_fail(error, FPS_CONFLICT,
                    "%s is using the state folder, whose mount does not share locks between hosts; "
                    "name another with --state-dir, or remove %s if no flexps runs there",
                    owner != NULL ? owner : "another host", path);
}

void fps_host_release(const char *folder, int lock_fd)
{
    g_autofree char *path = g_build_filename(folder, "host", NULL);
    g_autofree char *owner = g_file_read_link(path, NULL);
    if (g_strcmp0(owner, g_get_host_name()) == 0 &&
        fps_file_lock(lock_fd, CLAIM_SLOT, FPS_UNLOCKED) &&
        fps_file_try_lock(lock_fd, CLAIM_SLOT, FPS_EXCLUSIVE))
        unlink(path);
}
