/* Small runs for the fuzzers, on shard servers in memory. They are quick to open. */
#pragma once

#include "server/table/control/checkpoint.h"
#include "server/table/shard_registry.h"

enum {
    SMALL_RUN_MAX_SERVERS = 3,
    SMALL_RUN_UNITS = 4,
    /* With these sizes, the table of counts has three shards and that of doubles two. */
    SMALL_RUN_COUNT_ROWS = 5,
    SMALL_RUN_COUNT_WIDTH = 1023,
    SMALL_RUN_DOUBLES = 2050,
};

/* Also the id of the run. */
enum small_run_kind {
    SMALL_JOB, /* has a table of each type, in the order of enum fps_cell_type, and unit state */
    SMALL_LBFGS_JOB,
    SMALL_LAZY_JOB,
    SMALL_SPARSE_JOB,
    SMALL_DENSE_TABLE, /* from here on they are clients' */
    SMALL_SPARSE_TABLE,
    SMALL_BARRIER_TABLE,
    SMALL_RUN_KINDS,
};

struct fps_plan small_run_plan(enum small_run_kind kind);
struct flexps_spec small_run_spec(enum small_run_kind kind);

typedef struct small_run {
    fps_table_client client;
    fps_shard_registry *servers[SMALL_RUN_MAX_SERVERS];
} small_run;

/* The run is open, at round 0. */
small_run *small_run_new(enum small_run_kind kind, size_t servers);
void small_run_free(small_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(small_run, small_run_free)

/* The first row of a table, or its first counts, and of the small job a unit's state in two chunks.
 */
struct fps_chunks small_run_rows(const small_run *run, uint64_t table, enum fps_encoding encoding);

/* Appends to `out`. */
struct fps_byte_sink small_run_sink(GByteArray *out);
