/* A small run for the fuzzers, on shard servers in memory. It is quick to open, and has a table of
 * each cell type. */
#pragma once

#include "server/table/checkpoint.h"
#include "server/table/shard/shard_registry.h"

enum {
    SMALL_RUN_MAX_SERVERS = 3,
    SMALL_RUN_UNITS = 4,
    /* With these sizes, the table of counts has three shards and that of doubles two. */
    SMALL_RUN_COUNT_ROWS = 5,
    SMALL_RUN_COUNT_WIDTH = 1023,
    SMALL_RUN_DOUBLES = 2050,
};

/* Its tables are in the order of enum fps_cell_type. */
const struct fps_plan *small_run_plan(void);

typedef struct small_run {
    struct fps_shard_client shard_client; /* of run 0, not yet opened */
    fps_shard_registry *servers[SMALL_RUN_MAX_SERVERS];
} small_run;

small_run *small_run_new(size_t servers);
void small_run_free(small_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(small_run, small_run_free)

/* Appends to `out`. */
struct fps_byte_sink small_run_sink(GByteArray *out);
