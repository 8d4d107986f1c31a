/* A file that the user named. It is written beside its place first, so that a failure or Ctrl-C
 * leaves an earlier one as it was. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

typedef bool fps_contents_fn(void *context, FILE *out, GError **error);

bool fps_output_file_write(const char *path, fps_contents_fn *write, void *context, GError **error);
