/* The first few sites of an assembly, lying together. They see all honest answers first.
 *
 * Whatever they do to their updates, they also claim a thousand times their size, in the survey and
 * in every round. In the vote they praise each candidate that does harm, damn each that does good,
 * and ask for a return to the oldest ancestor. */
#pragma once

#include "tests/support/federation/in_process.h"

enum misdeed {
    FALSE_DATA,  /* they train as the honest do, on whatever they hold */
    SIGN_FLIP,   /* −strength × its own */
    AGAINST,     /* −strength × μ, where μ is the honest mean: inner-product manipulation */
    A_LITTLE,    /* μ − strength × σ: "a little is enough" */
    NOT_NUMBERS, /* NaN */
};

struct collusion {
    size_t liars; /* may be 0 */
    enum misdeed misdeed;
    double strength;
    bool skips_vote; /* every site votes for the first new node, as if there were no vote */
};

assembly_lie collude;
