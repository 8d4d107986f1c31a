/* What an app's hook `memory` says about a job, from which memory.c makes its bounds. Every figure
 * is an upper bound. They are doubles, since a plan may ask for more than 64 bits can count. */
#pragma once

#include "common/model/plan.h"

struct fps_memory_needs {
    /* On a worker that has all units: */
    double scratch_bytes; /* of all threads and child processes, with fps_blas_bytes */
    double rows_bytes;    /* the rows that it pulls; see fps_cached_tables_bytes */
    double output_bytes;  /* a round's contribution, until it is pushed */
    double cache_bytes;   /* what the app keeps if fps_worker_limits lets it */

    /* The rows and the output of the largest unit alone. Rows that are gathered count as
     * output. With zeros, a worker needs room for all units. */
    double unit_rows_bytes, unit_output_bytes;

    /* On the servers: */
    double assigned_bytes;  /* by all units of a round */
    double sums_bytes;      /* of a round, added up */
    double push_bytes;      /* one worker's sums, as they are sent */
    double unit_push_bytes; /* the same, for a worker that has run one unit */
    double summing_units;   /* of a round */
    bool assigns_and_sums;  /* in the same round */
    double constant_bytes;  /* of tables that are written only once, which no snapshot copies */
    double final_bytes;     /* of those that the last round fills; they count as assigned */
};

/* The largest parameter count, record count and input among some units. */
struct fps_unit_sizes {
    double units;
    double parameters, records, input_bytes;
};

/* Of the units in a group that have input in the store. */
struct fps_unit_sizes fps_unit_sizes_of(const struct fps_plan *plan, uint64_t group);

/* What a worker's copy of a whole table takes, and that of all tables. */
double fps_cached_table_bytes(const struct fps_table *table);
double fps_cached_tables_bytes(const struct fps_plan *plan);

/* What its copy of any `rows` rows takes, which bring in whole pages. */
double fps_cached_rows_bytes(const struct fps_table *table, double rows);

/* What `rows` rows take as the hook `keys` gathers them. */
double fps_gathered_rows_bytes(const struct fps_table *table, double rows);

/* OpenBLAS's buffers for `threads` products of matrices with up to `side` rows and
 * columns. */
double fps_blas_bytes(double threads, double side, size_t cell_bytes);
