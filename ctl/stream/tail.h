/* Reads each line as soon as it is complete: from stdin until it ends, or from a file for ever,
 * like tail -F. A file that is replaced or truncated is read again from its start. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum {
    FPS_MAX_STREAM_LINE_BYTES = 1 << 20
};

/* A position in a file, as the count and the checksum of the lines before it. They are doubles,
 * like the rows that they are saved with. */
struct fps_file_position {
    double lines, checksum;
};

/* The caller sets the first three members, and then calls fps_tail_open. */
struct fps_tail {
    const char *path; /* NULL for stdin */
    int stop_fd;      /* reading ends once this is readable, */
    int64_t until_us; /* or at this monotonic time */

    uint64_t line;        /* the number of the last line returned, in its file */
    uint64_t checksum;    /* of the file up to there */
    bool has_reached_eof; /* it has had to wait for the file to grow */
    int fd, watch_fd;
    GString *buffer; /* bytes read; from `start` on, not yet returned */
    size_t start;
    bool has_ended, is_after_cr;
};

/* Clear the tail whether or not this succeeded. */
bool fps_tail_open(struct fps_tail *tail, GError **error);
void fps_tail_clear(struct fps_tail *tail);

/* Sets `line`, without its line ending. A line that is too long is cut to one byte more than the
 * limit. While idle, it returns an empty line now and then. False at the end, perhaps with an
 * error. */
bool fps_tail_next(struct fps_tail *tail, GString *line, GError **error);

static inline struct fps_file_position fps_tail_position(const struct fps_tail *tail)
{
    return (struct fps_file_position){(double)tail->line, (double)(tail->checksum >> 11)};
}

/* Whether the file at `path` starts with the lines that `position` was taken after. */
bool fps_file_position_matches(struct fps_file_position position, const char *path);

static inline const char *fps_tail_name(const struct fps_tail *tail)
{
    return tail->path != NULL ? tail->path : "stdin";
}
