/* Tracks which parts of the file catalog.db are written, so that a backup need not read the others.
 * It hooks SQLite's file methods for the whole process, and costs nothing until first asked. */
#pragma once

#include "common/base/list.h"

#include <stdbool.h>
#include <stdint.h>

struct fps_catalog_writes {
    bool are_unknown; /* tracking has only now begun, or another process has written the file */
    FPS_LIST(bool) blocks;
    uint64_t min_size_bytes; /* to which the file was truncated */
};

/* Call before the catalog is opened. */
void fps_catalog_writes_install(void);

/* The writes since the last call. The caller clears `blocks`. */
struct fps_catalog_writes fps_catalog_writes_take(const char *path);

bool fps_catalog_writes_touch(const struct fps_catalog_writes *writes, uint64_t offset,
                              uint64_t size_bytes);
