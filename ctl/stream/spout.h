/* Lines, as soon as each is whole: from stdin until it ends, or from a file for ever. A file that
 * is replaced or cut short is read again from its start. */
#pragma once

#include "common/error.h"

#include <stdint.h>

enum {
    FPS_MOST_STREAM_LINE_BYTES = 1 << 20
};

/* The caller sets the first three, and then opens it. */
struct fps_spout {
    const char *path; /* NULL for stdin */
    int stop_fd;      /* it ends once this can be read, */
    int64_t until_us; /* or at this monotonic time */

    uint64_t line; /* the number of the last, in its file */
    int fd, watch_fd;
    GString *held; /* read, and from `start` on not yet given out */
    size_t start;
    bool has_ended, is_after_return;
};

/* Clear it either way. */
bool fps_spout_open(struct fps_spout *spout, GError **error);
void fps_spout_clear(struct fps_spout *spout);

/* Sets `line`, without its end. Of one that is too long, it has one byte more than the limit. False
 * at the end, perhaps with an error. */
bool fps_spout_next(struct fps_spout *spout, GString *line, GError **error);

static inline const char *fps_spout_name(const struct fps_spout *spout)
{
    return spout->path != NULL ? spout->path : "stdin";
}
