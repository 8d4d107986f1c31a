/* The default number of units, and range partitioning, which splits a sequence of parameters into
 * units of about equal work. */
#pragma once

#include "common/model/plan.h"

/* Limits on the work of one unit, in an app's own measure. Both are positive, and `max` prevails.
 */
struct fps_unit_work {
    uint64_t min; /* beside this much, a unit's fixed cost in a round is a few percent */
    uint64_t max; /* this much takes a few MiB */
};

/* The number of units for a job that does not set `units`. A small input gets 64. A larger one gets
 * units of the minimum work until there are 4,096. These then grow to the maximum, and only beyond
 * that are there more. The caller caps the result by what its input can be split into. */
uint64_t fps_default_unit_count(uint64_t work, struct fps_unit_work limits);

struct fps_partition_request {
    const uint64_t *records;        /* how many each parameter has */
    uint32_t parameters;            /* at least one */
    const char *noun;               /* what the parameters are, in the plural, for a note */
    uint64_t overhead;              /* the work of a parameter itself, in records; at least one */
    struct fps_unit_work unit_work; /* in records */
    uint64_t units;                 /* as the job asks; 0 derives the number from the data */
};

/* Unit u holds the parameters from starts[u] up to starts[u + 1], and none is empty. */
struct fps_partition {
    size_t units;
    uint32_t *starts; /* the caller's to free */
};

/* Adds a note to `plan` if the job asks for more units than there are parameters. */
struct fps_partition fps_partition_units(const struct fps_partition_request *request,
                                         struct fps_plan *plan);
