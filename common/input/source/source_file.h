/* The files of a source, for readers. Messages and manuals call them its parts. */
#pragma once

#include "common/input/source/expansion.h"
#include "common/input/source/source.h"

#include <time.h>

struct fps_source_file {
    char *name; /* its path, or "stdin" */
    uint64_t size_bytes;
    int copy_fd; /* the temporary file that holds a copy, as of a pipe; or -1 */
    uint64_t inode;
    struct timespec modified;
    struct fps_expansion *expansion;
};

/* There is at least one file. Those of a folder or a glob come in the byte order of their names. */
size_t fps_source_file_count(const fps_source *source);
const struct fps_source_file *fps_source_file_at(const fps_source *source, size_t index);

/* A descriptor for fps_file_read that the caller closes, or -1. */
int fps_source_file_open(const struct fps_source_file *file, GError **error);

/* Where fps_source_content caches its result. */
struct fps_digest *fps_source_content_cache(fps_source *source);
