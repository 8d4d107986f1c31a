/* Whole reads and writes at an offset, which any number of threads may do on one descriptor. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* A new file without a name in `folder`, which is created if need be. -1 on failure. */
int fps_file_open_temp(const char *folder, GError **error);

/* Both set errno when they fail. A file that ends too soon is ENODATA. */
bool fps_file_read(int fd, void *data, size_t size_bytes, uint64_t offset);
bool fps_file_write(int fd, const void *data, size_t size_bytes, uint64_t offset);
