/* Renders one screen of `flexpsctl top` as lines of printable text. */
#pragma once

#include "common/base/json.h"

struct fps_frame_size {
    unsigned columns, rows; /* G_MAXINT for no limit */
};

/* `snapshot` has "status", "jobs" and "workers". `notice` begins the first line, and may be "".
 * No line is too wide, and each ends with a newline. */
char *fps_top_frame(const json_t *snapshot, const char *notice, struct fps_frame_size size);
