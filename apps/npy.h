/* Dense matrices as NumPy's .npy files, version 1.0. */
#pragma once

#include "common/plan.h"

/* Creates folder/name with a matrix of `shape`'s rows, width and dense type. */
bool fps_npy_write(const char *folder, const char *name, const struct fps_table *shape,
                   const void *cells, GError **error);
