#include "common/os/memory/spill.h"

#include "common/os/file.h"
#include "common/os/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_DISK_MARGIN_BYTES = 256 << 20,
    DISK_MARGIN_DIVISOR = 100,
    MEMORY_MARGIN_DIVISOR = 8,
    CHECK_EVERY_BYTES = 2 << 20,
};

/* /tmp is often in memory, which is what spilling is meant to spare. */
const char *fps_spill_dir(void)
{
    const char *folder = getenv("TMPDIR");
    return folder != NULL && *folder != '\0' ? folder : "/var/tmp";
}

static double mib(uint64_t size_bytes)
{
    return (double)size_bytes / (1 << 20);
}

static bool fail(const char *folder, uint64_t size_bytes, const char *cause,
                 struct fps_spill_failure *failure)
{
    snprintf(failure->text, sizeof failure->text,
             "%.400s has no room for %.1f MiB more: %s; set TMPDIR (or --state-dir, if given) to a "
             "folder on a disk that has",
             folder, mib(size_bytes), cause);
    return false;
}

struct space {
    const char *kind;
    uint64_t free_bytes, margin_bytes;
};

static bool fits(const char *folder, uint64_t size_bytes, struct space space,
                 struct fps_spill_failure *failure)
{
    if (space.free_bytes >= space.margin_bytes &&
        size_bytes <= space.free_bytes - space.margin_bytes)
        return true;
    char cause[160];
    snprintf(cause, sizeof cause, "%s has %.1f MiB free, of which flexps leaves %.1f MiB",
             space.kind, mib(space.free_bytes), mib(space.margin_bytes));
    return fail(folder, size_bytes, cause, failure);
}

/* A file system that does not tell its size has no limit here. */
static bool has_room(const char *folder, uint64_t size_bytes, struct fps_spill_failure *failure)
{
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return true;
    uint64_t block_bytes = (uint64_t)system.f_frsize;
    struct space disk = {
        "its file system", system.f_bavail * block_bytes,
        MIN(system.f_blocks * block_bytes / DISK_MARGIN_DIVISOR, MAX_DISK_MARGIN_BYTES)};
    if (system.f_blocks > 0 && !fits(folder, size_bytes, disk, failure))
        return false;
    if (system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC)
        return true;
    struct space memory = {"it is a tmpfs, and the memory", fps_machine_free_memory_bytes(),
                           fps_machine_shared_memory_bytes() / MEMORY_MARGIN_DIVISOR};
    return fits(folder, size_bytes, memory, failure);
}

bool fps_spill_check(const char *folder, uint64_t size_bytes, GError **error)
{
    struct fps_spill_failure failure;
    return size_bytes < CHECK_EVERY_BYTES || has_room(folder, size_bytes, &failure) ||
           fps_fail(error, FPS_FAILED, "%s", failure.text);
}

bool fps_spill_write(const char *folder, int fd, const void *data, size_t size_bytes,
                     uint64_t offset, GError **error)
{
    bool is_due = offset / CHECK_EVERY_BYTES != (offset + size_bytes) / CHECK_EVERY_BYTES;
    if (is_due && !fps_spill_check(folder, MAX(size_bytes, CHECK_EVERY_BYTES), error))
        return fps_fail_within(error, "after spilling %.1f MiB: ", mib(offset));
    return fps_file_write(fd, data, size_bytes, offset) ||
           fps_fail_errno(error, FPS_FAILED, "cannot spill to %s", folder);
}

/* Preallocates the file, since a write to a mapping raises SIGBUS if the disk is full. */
static int open_allocated(const char *folder, size_t size_bytes)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spill-XXXXXX", folder);
    mkdir(folder, 0700);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -1;
    unlink(path);
    int cause = posix_fallocate(fd, 0, (off_t)size_bytes);
    if (cause != 0)
        close(fd);
    errno = cause;
    return cause == 0 ? fd : -1;
}

void *fps_spill_map(const char *folder, size_t size_bytes, struct fps_spill_failure *failure)
{
    if (!has_room(folder, size_bytes, failure))
        return NULL;
    int fd = open_allocated(folder, size_bytes);
    if (fd < 0) {
        fail(folder, size_bytes, strerrordesc_np(errno), failure);
        return NULL;
    }
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        snprintf(failure->text, sizeof failure->text, "cannot map %.1f MiB of a file in %.400s: %s",
                 mib(size_bytes), folder, strerrordesc_np(errno));
    close(fd);
    return data != MAP_FAILED ? data : NULL;
}
