/* The worker's end of one child process; see tray.h. One thread at a time may use it. */
#pragma once

#include "apps/plugin/shm.h"
#include "common/base/error.h"

#include <stdatomic.h>

/* Memory to share with children. It takes room only where it is touched. All zeros is none. */
struct fps_region {
    void *at;
    size_t size_bytes;
    int fd;
};

/* Children can never resize it, and write to it only if it is `writable`. */
bool fps_region_open(struct fps_region *region, size_t size_bytes, bool writable, GError **error);
void fps_region_close(struct fps_region *region);

/* Starts as zeros. Its owner opens the two regions, and fills in the tray, before it starts. */
struct fps_child {
    struct fps_region unit, shm;
    pid_t pid;
    int wakeup_fd;
};

/* Begins the child's first turn. The child is killed when the calling thread ends. */
bool fps_child_start(struct fps_child *child, const char *path, const char *own_params,
                     const struct fps_region *table, GError **error);

/* Begins another turn. */
void fps_child_wake(const struct fps_child *child);

/* Waits for the turn's end. Fails with the reason if the plug-in failed or died, and with
 * FPS_CANCELLED soon after either flag is set. */
bool fps_child_await(const struct fps_child *child, const atomic_bool *stopping,
                     const atomic_bool *abandoned, GError **error);

/* Kills the child and what it started, and closes the regions. */
void fps_child_clear(struct fps_child *child);
