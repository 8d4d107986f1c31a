/* Range partitioning: splits a sequence of parameters into units of about equal work. */
#pragma once

#include "common/model/plan.h"

struct fps_partition_request {
    const uint64_t *records; /* how many each parameter has */
    uint32_t parameters;     /* at least one */
    const char *noun;        /* what the parameters are, in the plural, for a note */
    uint64_t overhead;       /* the work of a parameter itself, in records; at least one */
    uint64_t unit_work;      /* the most that a unit should hold, in records */
    uint64_t units;          /* as the job asks; 0 derives the number from the data */
};

/* Unit u holds the parameters from starts[u] up to starts[u + 1], and none is empty. */
struct fps_partition {
    size_t units;
    uint32_t *starts; /* the caller's to free */
};

/* Adds a note to `plan` if the job asks for more units than there are parameters. */
struct fps_partition fps_partition_units(const struct fps_partition_request *request,
                                         struct fps_plan *plan);
