/* A followed file is read from its start, for its headers. This tells what is old in it: the lines
 * up to the edge's bookmark, or the history, or failing both the records whose time has passed. */
#pragma once

#include "ctl/stream/edge_state.h"

struct fps_resume {
    uint64_t lines, readings; /* that are known to be old */
    bool goes_by_time;
    uint64_t ignored;
};

/* `path` is NULL for stdin, where nothing is old. */
struct fps_resume fps_resume_start(const fps_edge *edge, const char *path);

/* Whether the spout's last line is known to be old. Ask once for each, empty ones too. */
bool fps_resume_skips(struct fps_resume *replay, const struct fps_tail *tail, bool is_reading);

/* Whether a late record is only one of those that the file started with. */
bool fps_resume_ignores_late(struct fps_resume *replay);

/* A record is new, or the stream ends. It says how many were excused. */
void fps_resume_end(struct fps_resume *replay, const struct fps_tail *tail);
