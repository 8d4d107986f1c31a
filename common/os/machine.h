/* The memory and disk space available to this process. */
#pragma once

#include <stdint.h>

/* The machine's physical memory, or the cgroup's limit if that is lower. */
uint64_t fps_machine_memory_bytes(void);

struct fps_disk {
    uint64_t free_bytes, size_bytes;
};

/* The file system of `path`, or of its nearest parent that exists. Zeros if that is unknown. */
struct fps_disk fps_machine_disk(const char *path);
