/* A projection: a temporary copy of a table that has only some of its columns. Whoever reads the
 * copy cannot reach the other columns, with any settings. So no setting of that reader decides how
 * the table itself is split: each part needs a header, and its layout is detected. */
#pragma once

#include "common/input/source/source.h"

struct fps_projection_request {
    char *path;           /* as in input.path */
    char *const *columns; /* names, in any letter case; ends with NULL */
    bool skips_bad_records;
    const char *spill_dir;
};

struct fps_projection {
    struct fps_source_copy copy; /* its columns are in the order of the first part */
    /* Of the first part, and of the copy. NULL for JSON Lines. It is a constant. */
    const char *separator;
};

/* Errors are FPS_INVALID, and may quote any column. On success the caller owns `copy.fd`. */
bool fps_project(const struct fps_projection_request *request, struct fps_projection *projection,
                 GError **error);

/* Fails if the head of a part lacks one of the columns, and reads no further. A pipe, or a path
 * that cannot be opened yet, passes. */
bool fps_projection_check(const struct fps_projection_request *request, GError **error);
