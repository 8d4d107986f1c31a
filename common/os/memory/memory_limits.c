#include "common/os/memory/memory_limits.h"

#include "common/base/random.h"
#include "common/os/cgroup.h"
#include "common/os/machine.h"

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOST = 1 /* the index of its limit */
};

/* Tells this running kernel from all others. */
static uint64_t host_id(uint64_t if_unknown)
{
    g_autofree char *boot_id = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        return fps_mix64(if_unknown);
    uint64_t id = 0;
    for (const char *c = boot_id; *c != '\0'; c++)
        id = fps_mix64(id + (uint8_t)*c);
    return id;
}

/* A cgroup's inode is the same in all containers, whatever they call it. */
static void add_cgroup(void *self, const char *folder, uint64_t size_bytes)
{
    struct fps_memory_limit *all = ((struct fps_memory_limits *)self)->at, *limit = all;
    struct stat info;
    while (limit < all + FPS_MAX_MEMORY_LIMITS && limit->id != 0)
        limit++;
    if (limit < all + FPS_MAX_MEMORY_LIMITS && stat(folder, &info) == 0)
        *limit = (struct fps_memory_limit){fps_mix64(all[HOST].id + info.st_ino), size_bytes};
}

struct fps_memory_limits fps_memory_limits_local(uint64_t configured_mib)
{
    uint64_t own_id = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    uint64_t own_bytes = fps_machine_memory_bytes();
    struct fps_memory_limits limits = {
        {{own_id, configured_mib > 0 ? MIN(configured_mib << 20, own_bytes) : own_bytes},
         {host_id(own_id), (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)}}};
    struct fps_cgroups cgroups = FPS_OWN_CGROUPS;
    cgroups.on_memory_limit = add_cgroup;
    cgroups.self = &limits;
    fps_cgroup_memory_bytes(cgroups);
    return limits;
}
