/* File I/O: temporary files, and complete reads and writes at an offset (pread, pwrite), which any
 * number of threads may do on one descriptor. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* Opens an unlinked temporary file in `folder`, which is created if need be. -1 on failure. */
int fps_file_open_temp(const char *folder, GError **error);

/* Both set errno when they fail. A file that ends too soon is ENODATA. */
bool fps_file_read(int fd, void *data, size_t size_bytes, uint64_t offset);
bool fps_file_write(int fd, const void *data, size_t size_bytes, uint64_t offset);
