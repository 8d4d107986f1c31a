/* The memory, cores and disk space available to this process. Cgroups' limits are read once. Only
 * fps_machine_disk allocates. */
#pragma once

#include <stdint.h>

/* The memory that this process shares with its children: the machine's physical memory, or the
 * cgroup's limit if that is lower. */
uint64_t fps_machine_shared_memory_bytes(void);

/* How much of that is free now, or holds only cached files. Each call reads several files. */
uint64_t fps_machine_free_memory_bytes(void);

/* The lower of RLIMIT_AS and RLIMIT_DATA (`ulimit -v` and `-d`), or UINT64_MAX. */
uint64_t fps_machine_address_space_bytes(void);

/* The part of the address space that is set aside for OpenBLAS's buffers. */
#define FPS_BLAS_BUFFER_BYTES (UINT64_C(129) << 20)
uint64_t fps_machine_blas_buffers(void);

/* The memory that this process can have for data: the shared memory, or if that is lower, the
 * address space less what code, stacks and OpenBLAS's buffers take. */
uint64_t fps_machine_memory_bytes(void);

/* The cgroup's CPU quota, rounded up to whole cores, or UINT64_MAX. */
uint64_t fps_machine_quota_cores(void);

struct fps_disk {
    uint64_t free_bytes, size_bytes;
};

/* The file system of `path`, or of its nearest parent that exists. Zeros if that is unknown. */
struct fps_disk fps_machine_disk(const char *path);
