/* A step: what an app asks of one round. */
#pragma once

#include "common/plan.h"

enum {
    FPS_MOST_KINDS = 8,
    FPS_STEP_ARGS = 8,
    FPS_MOST_TOTALS = 8,
};

/* How the contributions of a round enter a table. Sent, so the numbers never change. */
enum fps_combine {
    FPS_UNTOUCHED = 0,
    FPS_ASSIGN = 1,  /* each unit sets rows that no other unit sets */
    FPS_ADD = 2,     /* the sum over units is added to the cells */
    FPS_REPLACE = 3, /* the sum over units replaces every cell */
};

struct fps_table_use {
    bool read;
    uint64_t combine; /* enum fps_combine */
    /* Floats are summed as whole multiples of 2^-fraction_bits, so that the
     * order and grouping of the terms cannot change the result. */
    int64_t fraction_bits;
};

struct fps_step {
    uint64_t kind;  /* the app's own; the scheduler learns each kind's cost apart */
    uint64_t group; /* the units that run */
    double args[FPS_STEP_ARGS];
    struct fps_table_use tables[FPS_MOST_TABLES]; /* in the plan's order */
};
