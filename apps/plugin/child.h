/* The worker's end of one child process that runs a plug-in; shm.h has the protocol. One thread at
 * a time may use a child. */
#pragma once

#include "apps/plugin/access.h"
#include "apps/plugin/shm.h"
#include "common/base/error.h"

#include <stdatomic.h>

/* Shared memory for children. Only pages that are touched use memory. All zeros means not open. */
typedef struct fps_region {
    void *at;
    size_t size_bytes;
    int fd;
} fps_region;

/* Children can never resize the region, and can write to it only if it is `writable`. */
bool fps_region_open(struct fps_region *region, size_t size_bytes, bool writable, GError **error);
void fps_region_close(struct fps_region *region);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_region, fps_region_close)

/* Starts as zeros. Before fps_child_start, the owner opens both regions and fills in the struct
 * fps_plugin_shm in `shm`. */
struct fps_child {
    struct fps_region unit, shm;
    pid_t pid;
    int wakeup_fd;
    int output_fd; /* what it prints, which the worker copies to its own standard error */
};

struct fps_child_options {
    const char *path;       /* of the plug-in */
    const char *own_params; /* a JSON object */
    const struct fps_plugin_access *access;
    const char *tmpdir; /* the job's own, in the sandbox; otherwise NULL */
    const struct fps_region *table;
};

/* Spawns the child, which loads the plug-in. The child is killed when the calling thread ends. */
bool fps_child_start(struct fps_child *child, const struct fps_child_options *options,
                     GError **error);

/* Tells the child to update the unit in its shared memory. */
void fps_child_wake(const struct fps_child *child);

/* Waits until the child has loaded the plug-in or updated its unit. Fails with the reason if the
 * plug-in failed or died, and with FPS_CANCELLED soon after either flag is set. */
bool fps_child_await(const struct fps_child *child, const atomic_bool *stopping,
                     const atomic_bool *abandoned, GError **error);

/* Kills the child and what it started, and closes the regions. */
void fps_child_clear(struct fps_child *child);
