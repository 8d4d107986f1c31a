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
    FPS_ASSIGN = 1,  /* each unit sets rows that no other unit sets */
    FPS_ADD = 2,     /* the sum over units is added to the cells */
    FPS_REPLACE = 3, /* the sum over units replaces every cell */
    FPS_APPLY_GRADIENT =
        4, /* the sum is a gradient for the optimizer; one table of a step at most */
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
    FPS_TOTAL_WEIGHT,  /* by which it has multiplied its terms; about 1 for a typical unit */
    FPS_TOTAL_UTILITY, /* how much it has to teach, by which sites may be chosen */
};

struct fps_step {
    uint64_t kind;  /* the app's own; the scheduler learns each kind's cost apart */
    uint64_t group; /* the units that run */
    double args[FPS_STEP_ARGS];
    struct fps_table_use tables[FPS_MAX_TABLES]; /* in the plan's order */
    struct fps_optimizer_step optimizer;

    bool takes_batch; /* it waits for a client's feed, which its updates are handed */
    bool single_unit; /* only unit 0 runs, to work on the tables themselves */

    /* Some of the group's units may stand for all, and the optimizer is given their weighted mean.
     * The job's policies decide which are drawn, and which are waited for. */
    bool sampled;
    double
        min_work_fraction; /* a slow site may be asked for so little of its work; 0 for all of it */
};

/* The table that the optimizer works on, or FPS_MAX_TABLES. */
static inline size_t fps_step_gradient_table(const struct fps_step *step)
{
    size_t table = 0;
    while (table < FPS_MAX_TABLES && step->tables[table].combine != FPS_APPLY_GRADIENT)
        table++;
    return table;
}
