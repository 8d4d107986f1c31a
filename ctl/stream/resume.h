/* Skips the old records when a stream resumes. A followed file is read from its start, for its
 * headers. Old are the lines up to the saved file position, or else the batch model's training
 * records, or failing both, the records whose time has passed. */
#pragma once

#include "ctl/stream/edge_state.h"

struct fps_resume {
    uint64_t lines, readings; /* how many are known to be old */
    bool skips_by_time;
    uint64_t ignored;
};

/* `path` is NULL for stdin, where nothing is old. */
struct fps_resume fps_resume_start(const fps_edge *edge, const char *path);

/* Whether the tail's last line is known to be old. Call once for each line, empty ones too. */
bool fps_resume_skips(struct fps_resume *resume, const struct fps_tail *tail, bool is_reading);

/* Whether a late record is just an old one at the start of the file, which needs no warning. */
bool fps_resume_ignores_late(struct fps_resume *resume);

/* Ends the skipping, at the first new record or at the stream's end, and logs how many late records
 * were ignored. */
void fps_resume_end(struct fps_resume *resume, const struct fps_tail *tail);
