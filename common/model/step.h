/* A step: what an app asks of one round. */
#pragma once

#include "common/model/optimizer.h"
#include "common/model/plan.h"

enum {
    FPS_MAX_KINDS = 16,
    FPS_STEP_ARGS = 8,
    FPS_MAX_TOTALS = 8,
};

/* How the contributions of a round enter a table. Sent, so the numbers never change. */
enum fps_combine {
    FPS_UNTOUCHED = 0,
    FPS_ASSIGN = 1,         /* each unit sets rows that no other unit sets */
    FPS_ADD = 2,            /* the sum over units is added to the cells */
    FPS_REPLACE = 3,        /* the sum over units replaces every cell */
    FPS_APPLY_GRADIENT = 4, /* the sum is the optimizer's gradient; at most one table a step */
};

struct fps_table_use {
    bool read;
    uint64_t combine; /* enum fps_combine */
    /* Floats are summed as whole multiples of 2^-fraction_bits, so that the
     * order and grouping of the terms cannot change the result. */
    int64_t fraction_bits;
};

/* The first totals of each unit in a sampled step. */
enum {
    FPS_TOTAL_WEIGHT,  /* the factor in the unit's terms; about 1 for a typical unit */
    FPS_TOTAL_UTILITY, /* the unit's statistical utility, for selecting sites */
};

struct fps_step {
    uint64_t kind;  /* defined by the app; the scheduler learns each kind's cost separately */
    uint64_t group; /* the units that run */
    double args[FPS_STEP_ARGS];
    struct fps_table_use tables[FPS_MAX_TABLES]; /* in the plan's order */
    struct fps_optimizer_step optimizer;

    bool takes_batch; /* the step waits for a client's batch, which is passed to its updates */
    bool single_unit; /* only unit 0 runs, to work on the tables themselves */

    /* A sample of the group's units may stand for all, and the optimizer is given their weighted
     * mean. The job's policies decide which units are sampled, and which are waited for. */
    bool sampled;
    double min_work_fraction; /* the least share of its work a slow site may do; 0 for all */

    /* Rounds that an earlier job's result has saved. Random choices count them, so that the model
     * does not depend on what was reused. */
    uint64_t skipped_rounds;
};

/* The table that the optimizer works on, or FPS_MAX_TABLES. */
static inline size_t fps_step_gradient_table(const struct fps_step *step)
{
    size_t table = 0;
    while (table < FPS_MAX_TABLES && step->tables[table].combine != FPS_APPLY_GRADIENT)
        table++;
    return table;
}
