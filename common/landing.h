/* A file that is written in pieces, and appears whole or not at all. One thread at a time. */
#pragma once

#include "common/error.h"

#define FPS_LANDING_PREFIX "blob-" /* of its name until then */

enum fps_durability {
    FPS_SYNCED,     /* survives a power cut once written */
    FPS_EXPENDABLE, /* a cache: faster, and checked when read */
};

typedef struct fps_landing fps_landing;

/* `folder` is on the file system of the final path. */
fps_landing *fps_landing_begin(const char *folder, enum fps_durability durability, GError **error);
bool fps_landing_append(fps_landing *landing, const void *data, size_t size_bytes, GError **error);
bool fps_landing_finish(fps_landing *landing, const char *path, GError **error);

/* An unfinished one leaves nothing behind. */
void fps_landing_free(fps_landing *landing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_landing, fps_landing_free)

/* Makes the last name in `path` survive a power cut. */
bool fps_sync_name(const char *path, GError **error);

/* Removes a folder with all that it holds, as far as it can. */
void fps_remove_tree(const char *path);
