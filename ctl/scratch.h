/* A private folder that goes when it is freed, and on Ctrl-C. */
#pragma once

#include "common/error.h"

typedef struct fps_scratch fps_scratch;

fps_scratch *fps_scratch_new(const char *parent, GError **error);
void fps_scratch_free(fps_scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_scratch, fps_scratch_free)

/* The absolute path of `name` in it. */
char *fps_scratch_path(const fps_scratch *scratch, const char *name);

/* Opens a file that is not there yet for writing, making folders on the way. -1 on failure. */
int fps_scratch_create(fps_scratch *scratch, const char *name, GError **error);

bool fps_scratch_write(fps_scratch *scratch, const char *name, const char *text, GError **error);
