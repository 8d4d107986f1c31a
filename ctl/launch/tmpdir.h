/* A private temporary folder, which is removed when it is freed and on Ctrl-C. */
#pragma once

#include "common/base/error.h"

typedef struct fps_tmpdir fps_tmpdir;

fps_tmpdir *fps_tmpdir_new(const char *parent, GError **error);
void fps_tmpdir_free(fps_tmpdir *tmpdir);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tmpdir, fps_tmpdir_free)

/* The absolute path of `name` in the folder, or of the folder itself if `name` is NULL. */
char *fps_tmpdir_path(const fps_tmpdir *tmpdir, const char *name);

/* Creates a new file for writing, and any folders above it. Returns -1 on failure. */
int fps_tmpdir_create(fps_tmpdir *tmpdir, const char *name, GError **error);

bool fps_tmpdir_write(fps_tmpdir *tmpdir, const char *name, const char *text, GError **error);
