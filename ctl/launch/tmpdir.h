/* A private folder that goes when it is freed, and on Ctrl-C. */
#pragma once

#include "common/base/error.h"

typedef struct fps_tmpdir fps_tmpdir;

fps_tmpdir *fps_tmpdir_new(const char *parent, GError **error);
void fps_tmpdir_free(fps_tmpdir *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tmpdir, fps_tmpdir_free)

/* The absolute path of `name` in it. */
char *fps_tmpdir_path(const fps_tmpdir *scratch, const char *name);

/* Opens a file that is not there yet for writing, making folders on the way. -1 on failure. */
int fps_tmpdir_create(fps_tmpdir *scratch, const char *name, GError **error);

bool fps_tmpdir_write(fps_tmpdir *scratch, const char *name, const char *text, GError **error);
