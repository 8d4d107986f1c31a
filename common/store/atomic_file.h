/* Atomic file writes: data is appended to a temporary file, which is then renamed, so the file
 * appears whole or not at all. One thread at a time. */
#pragma once

#include "common/base/error.h"

#define FPS_ATOMIC_FILE_PREFIX "blob-" /* of the temporary file's name */

enum fps_durability {
    FPS_SYNCED,   /* survives a power cut once written */
    FPS_UNSYNCED, /* a cache: faster, and checked when read */
};

typedef struct fps_atomic_file fps_atomic_file;

/* `folder` holds the temporary file, and must be on the file system of the final path. */
fps_atomic_file *fps_atomic_file_begin(const char *folder, enum fps_durability durability,
                                       GError **error);
bool fps_atomic_file_append(fps_atomic_file *file, const void *data, size_t size_bytes,
                            GError **error);
bool fps_atomic_file_finish(fps_atomic_file *file, const char *path, GError **error);

/* On a network file system, replacing a file fails its readers on other hosts. */
bool fps_atomic_file_is_remote(const fps_atomic_file *file);

/* Syncs the file, and gives it the name `path` unless that exists or the file system has no links.
 * If it was not `linked`, it can still be finished. */
bool fps_atomic_file_link(fps_atomic_file *file, const char *path, bool *linked, GError **error);

/* Removes the temporary file if it was not finished. */
void fps_atomic_file_free(fps_atomic_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_atomic_file, fps_atomic_file_free)

/* Syncs the parent directory of `path`, so that its entry survives a power cut. */
bool fps_sync_parent_dir(const char *path, GError **error);

/* Removes a folder with all that it holds, as far as it can. */
void fps_remove_tree(const char *path);
