/* Spill files, and the limit on them. Spilling leaves 1% of a disk free, or 256 MiB if that is
 * less. A tmpfs is memory, so spilling there also leaves an eighth of the memory free. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* The default folder for data that does not fit in memory. */
const char *fps_spill_dir(void);

/* Fails unless `size_bytes` more may be written into `folder`, which must exist. A MiB or two
 * always may. */
bool fps_spill_check(const char *folder, uint64_t size_bytes, GError **error);

/* fps_file_write for a file in `folder` that grows. It checks the limit every few MiB. */
bool fps_spill_write(const char *folder, int fd, const void *data, size_t size_bytes,
                     uint64_t offset, GError **error);

/* Why something could not be spilled, and what to do. */
struct fps_spill_failure {
    char text[768];
};

/* Maps a new, unlinked file of zeros in `folder`, for munmap to release. NULL on failure. Allocates
 * nothing, so an allocator may call it. */
void *fps_spill_map(const char *folder, size_t size_bytes, struct fps_spill_failure *failure);
