/* The worker's row cache: its copy of the table rows that its units read. It does no I/O.
 *
 * Scanning a unit's input for the rows that it reads costs about as much as a round, so it is done
 * once, and the read sets of all units are merged. They are rebuilt when many of the units have
 * left. A task that reads little of a sparse or lazy table gets just those rows instead.
 *
 * If the tables are too large for the run's memory, the cache admits as many of a task's units as
 * fit, and the rest come back in later tasks. */
#pragma once

#include "proto/wire/messages.h"
#include "worker/cache/gathered_rows.h"
#include "worker/cache/table_cache.h"

/* Gives a unit's input, for as long as the caller keeps the reference. Any thread. */
struct fps_unit_inputs {
    GBytes *(*get)(void *self, uint64_t unit, GError **error);
    void *self;
};

struct fps_row_cache {
    const fps_job *job;
    const struct fps_plan *plan;
    struct fps_worker_limits limits;
    bool low_memory; /* the memory could not hold the rows and the output of all units */
    struct fps_table_cache tables[FPS_MAX_TABLES];
    struct fps_gathered_rows gathered[FPS_MAX_TABLES];
    bool pulled[FPS_MAX_TABLES]; /* by the last task that was not a probe */
    bool probing;
    struct fps_unit_inputs inputs;
    GError *input_error; /* of the current task */
    size_t units;        /* how many of the task's units, from the first, were admitted */

    uint64_t *last_run; /* by unit: 1 + its last round, or 0 if its read set is not kept */
    uint64_t group_last_run[FPS_MAX_GROUPS];
};

void fps_row_cache_init(struct fps_row_cache *cache, const fps_job *job,
                        const struct fps_plan *plan, const struct fps_shardings *shardings,
                        struct fps_worker_limits limits);
void fps_row_cache_clear(struct fps_row_cache *cache);

/* Adds what `task` needs pulled to the outbox, from the input of each of its units. A probe pulls
 * what the last task did, and drops it. FPS_CONFLICT if even one unit's rows do not fit in memory.
 */
bool fps_row_cache_begin(struct fps_row_cache *cache, const struct fps_task *task,
                         struct fps_unit_inputs inputs, struct fps_outbox *outbox, GError **error);

/* As fps_table_cache_insert. Threads may handle different shards. */
bool fps_row_cache_insert(struct fps_row_cache *cache, const struct fps_chunk *asked,
                          const struct fps_chunk *chunk, uint64_t round);

/* Sets the tables for the update of the task's unit number `index`. */
void fps_row_cache_lend(const struct fps_row_cache *cache, size_t index, struct fps_update *update);
