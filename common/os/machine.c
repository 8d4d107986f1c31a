#include "common/os/machine.h"

#include "common/os/cgroup.h"
#include "common/os/kernel_file.h"

#include <errno.h>
#include <glib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    CODE_AND_STACK_BYTES = 160 << 20, /* OpenBLAS included */
    BLAS_SHARE_DIVISOR = 8,
};

uint64_t fps_machine_shared_memory_bytes(void)
{
    static _Atomic uint64_t known_bytes;
    if (known_bytes == 0) {
        uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
        uint64_t limit = fps_cgroup_memory_bytes(FPS_OWN_CGROUPS);
        known_bytes = MIN(physical, limit);
    }
    return known_bytes;
}

/* A sandbox may hide /proc/meminfo. */
uint64_t fps_machine_free_memory_bytes(void)
{
    struct fps_kernel_file file;
    uint64_t all_kib = fps_machine_shared_memory_bytes() >> 10;
    uint64_t available_kib = fps_kernel_file_number(fps_kernel_file_read(&file, "/proc/meminfo"),
                                                    "MemAvailable:", all_kib);
    uint64_t in_cgroup = fps_cgroup_free_memory_bytes(FPS_OWN_CGROUPS);
    return MIN(available_kib << 10, in_cgroup);
}

static uint64_t soft_limit(unsigned resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                               : UINT64_MAX;
}

uint64_t fps_machine_address_space_bytes(void)
{
    uint64_t all = soft_limit(RLIMIT_AS), data = soft_limit(RLIMIT_DATA);
    return MIN(all, data);
}

static uint64_t blas_buffers(uint64_t space_bytes)
{
    return MAX(space_bytes / BLAS_SHARE_DIVISOR / FPS_BLAS_BUFFER_BYTES, 1);
}

uint64_t fps_machine_blas_buffers(void)
{
    return blas_buffers(fps_machine_address_space_bytes());
}

/* Many programs load no OpenBLAS, so a small address space still has a quarter for data. */
uint64_t fps_machine_memory_bytes(void)
{
    uint64_t shared = fps_machine_shared_memory_bytes(), space = fps_machine_address_space_bytes();
    uint64_t taken = CODE_AND_STACK_BYTES + blas_buffers(space) * FPS_BLAS_BUFFER_BYTES;
    return MIN(shared, space - MIN(taken, space / 4 * 3));
}

uint64_t fps_machine_quota_cores(void)
{
    static _Atomic uint64_t known_cores;
    if (known_cores == 0)
        known_cores = fps_cgroup_cores(FPS_OWN_CGROUPS);
    return known_cores;
}

struct fps_disk fps_machine_disk(const char *path)
{
    g_autofree char *folder = g_canonicalize_filename(path, NULL);
    struct statvfs disk;
    while (statvfs(folder, &disk) != 0) {
        if (errno != ENOENT)
            return (struct fps_disk){0};
        g_autofree char *child = folder;
        folder = g_path_get_dirname(child);
    }
    return (struct fps_disk){disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
}
