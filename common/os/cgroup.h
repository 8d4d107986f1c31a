/* What this process's cgroups allow, under v1 and v2. Each figure is the lowest over the process's
 * cgroup and its ancestors, and UINT64_MAX if none of them has a limit. Nothing here allocates, so
 * an allocator may call it. */
#pragma once

#include <stdint.h>

struct fps_cgroups {
    const char *memberships; /* a file in the format of /proc/self/cgroup */
    const char *root;        /* where the hierarchies are mounted */
    /* Optional: hears of each memory limit that is read, the innermost first. */
    void (*on_memory_limit)(void *self, const char *folder, uint64_t size_bytes);
    void *self;
};

#define FPS_OWN_CGROUPS ((struct fps_cgroups){"/proc/self/cgroup", .root = "/sys/fs/cgroup"})

/* memory.high counts as a limit, since without swap a process above it all but stops. */
uint64_t fps_cgroup_memory_bytes(struct fps_cgroups cgroups);

/* The limit, less the memory in use that the kernel cannot reclaim without swap. */
uint64_t fps_cgroup_free_memory_bytes(struct fps_cgroups cgroups);

/* The CPU quota, rounded up to whole cores. */
uint64_t fps_cgroup_cores(struct fps_cgroups cgroups);
