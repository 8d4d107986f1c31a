/* Atomic writes of a file that the user named. A temporary file beside it is renamed at the end, so
 * a failure or Ctrl-C leaves an earlier file as it was. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

typedef bool fps_contents_fn(void *context, FILE *out, GError **error);

bool fps_output_file_write(const char *path, fps_contents_fn *write, void *context, GError **error);
