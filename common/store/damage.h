/* Checking stored files against their digests, and keeping those that fail. */
#pragma once

#include "common/base/digest.h"
#include "common/base/error.h"

#define FPS_DAMAGED_SUFFIX ".damaged"

/* Called between the blocks of a file. Returning false cancels the reading. */
struct fps_read_pace {
    bool (*goes_on)(void *self);
    void *self;
};

/* Reads a file rather than map it, so that a failing disk gives an error and not SIGBUS. With a
 * `pace`, it reads the disk and not the page cache. FPS_NOT_FOUND if the file is absent. */
bool fps_file_digest(const char *path, const struct fps_read_pace *pace, struct fps_digest *digest,
                     GError **error);

/* Adds FPS_DAMAGED_SUFFIX to the file's name. Nothing in flexps reads or removes it then. */
void fps_file_set_aside(const char *path);
