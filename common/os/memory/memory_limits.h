/* The limits on a daemon's memory: its own, and those that it may share with other daemons, which
 * are its cgroups' and its host's. The coordinator reserves memory under all of them. */
#pragma once

#include <stdint.h>

enum {
    FPS_MAX_MEMORY_LIMITS = 6
};

struct fps_memory_limit {
    uint64_t id; /* the same for all processes under the limit; 0 for an unused entry */
    uint64_t size_bytes;
};

/* The first is the daemon's own, and the lowest. */
struct fps_memory_limits {
    struct fps_memory_limit at[FPS_MAX_MEMORY_LIMITS];
};

/* `configured_mib` is 0 unless the daemon's config sets a limit. */
struct fps_memory_limits fps_memory_limits_local(uint64_t configured_mib);
