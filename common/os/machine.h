/* What this process has of its machine. */
#pragma once

#include <stdint.h>

/* The memory that it may use: the machine's, or less under a cgroup's limit. */
uint64_t fps_machine_memory_bytes(void);

struct fps_disk {
    uint64_t free_bytes, size_bytes;
};

/* The file system of `path`, or of its nearest parent that exists. Zeros if that is unknown. */
struct fps_disk fps_machine_disk(const char *path);
