/* A worker's copy of the rows that its units read. It does no I/O.
 *
 * Looking through a unit's input costs about as much as a round, so it is done once, and the needs
 * of all units are kept together. They are worked out anew when many of the units have left.
 *
 * If the tables are too large for the machine, it takes on as many of a task's units as fit, and
 * the rest come back in later tasks. */
#pragma once

#include "proto/messages.h"
#include "worker/mirror.h"

/* The shards that are still to come from one server. */
struct fps_wanted_shards {
    FPS_LIST(struct fps_range) ranges; /* without masks */
    size_t next;
};

struct fps_replica {
    const fps_job *job;
    const struct fps_plan *plan;
    uint64_t memory_bytes;
    bool cramped; /* it could not hold all the tables */
    struct fps_mirror tables[FPS_MOST_TABLES];
    bool pulled[FPS_MOST_TABLES]; /* by the last task that was not a probe */
    bool probing;
    size_t units; /* of the task, the first so many of which it has taken on */
    FPS_LIST(struct fps_wanted_shards) wanted; /* by server */

    uint64_t *last_run; /* by unit: one more than that round, or 0 if its needs are not kept */
    uint64_t group_last_run[FPS_MOST_GROUPS];
};

void fps_replica_init(struct fps_replica *replica, const fps_job *job, const struct fps_plan *plan,
                      size_t servers, uint64_t memory_bytes);
void fps_replica_clear(struct fps_replica *replica);

/* Works out what `task` needs pulled, from the input of each of its units. A probe pulls what the
 * last task did, and drops it. FPS_CONFLICT if even one unit's rows do not fit in memory. */
bool fps_replica_begin(struct fps_replica *replica, const struct fps_task *task,
                       GBytes *const *inputs, GError **error);

/* Adds the next ranges that a server has yet to send. Threads may see to different servers. */
void fps_replica_missing(const struct fps_replica *replica, size_t server, struct fps_pull *pull);
bool fps_replica_absorb(struct fps_replica *replica, size_t server, const struct fps_piece *piece,
                        GError **error);
