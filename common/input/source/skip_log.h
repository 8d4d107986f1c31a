/* Where a reader skipped records, so that the records after them keep their numbers. */
#pragma once

#include "common/base/list.h"

#include <stdint.h>

/* One block of lines, of which a thread keeps some records and skips others. */
struct fps_skip_block {
    size_t file;
    uint64_t line; /* the first */
    uint64_t kept;
    FPS_LIST(uint64_t) skips; /* for each skipped record, how many the block kept before it */
};

typedef struct fps_skip_log fps_skip_log;

fps_skip_log *fps_skip_log_new(void);
void fps_skip_log_free(fps_skip_log *log);

/* Takes the block's list. Any thread may add blocks, in any order. */
void fps_skip_log_add(fps_skip_log *log, struct fps_skip_block block);

/* Ends a reading: the functions below then describe the blocks added since the previous call. */
void fps_skip_log_finish(fps_skip_log *log);

uint64_t fps_skip_log_count(const fps_skip_log *log);

/* How many records were skipped before the kept one at `index`, which counts from 0. */
uint64_t fps_skip_log_before(const fps_skip_log *log, uint64_t index);

/* The number from 1, among all records, of the kept one at `index`. */
static inline uint64_t fps_skip_log_number(const fps_skip_log *log, uint64_t index)
{
    return 1 + index + fps_skip_log_before(log, index);
}
