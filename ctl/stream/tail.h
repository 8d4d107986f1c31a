/* Lines, as soon as each is whole: from stdin until it ends, or from a file for ever. A file that
 * is replaced or cut short is read again from its start. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum {
    FPS_MAX_STREAM_LINE_BYTES = 1 << 20
};

/* A place in a file, by all that comes before it. Doubles, like the rows it is saved with. */
struct fps_file_position {
    double lines, checksum;
};

/* The caller sets the first three, and then opens it. */
struct fps_tail {
    const char *path; /* NULL for stdin */
    int stop_fd;      /* it ends once this can be read, */
    int64_t until_us; /* or at this monotonic time */

    uint64_t line;     /* the number of the last, in its file */
    uint64_t checksum; /* of the file up to there */
    bool has_waited;   /* it has been to the end of what there is */
    int fd, watch_fd;
    GString *held; /* read, and from `start` on not yet given out */
    size_t start;
    bool has_ended, is_after_return;
};

/* Clear it either way. */
bool fps_tail_open(struct fps_tail *tail, GError **error);
void fps_tail_clear(struct fps_tail *tail);

/* Sets `line`, without its end. Of one that is too long, it has one byte more than the limit. While
 * none comes, it gives an empty one now and then. False at the end, perhaps with an error. */
bool fps_tail_next(struct fps_tail *tail, GString *line, GError **error);

static inline struct fps_file_position fps_tail_position(const struct fps_tail *tail)
{
    return (struct fps_file_position){(double)tail->line, (double)(tail->checksum >> 11)};
}

/* Whether a file is one that the bookmark was made in, or has grown from it. */
bool fps_file_position_matches(struct fps_file_position bookmark, const char *path);

static inline const char *fps_tail_name(const struct fps_tail *tail)
{
    return tail->path != NULL ? tail->path : "stdin";
}
