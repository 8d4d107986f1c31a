/* Byzantine sites for an in-process federation: the first few sites collude, and see all honest
 * answers first. Whatever they do to their updates, they also claim a thousand times their size, in
 * their profiles and in every round. In the vote they favour each harmful candidate, reject each
 * useful one, and ask for a rollback to the oldest ancestor. */
#pragma once

#include "tests/support/federation/in_process.h"

enum byzantine_attack {
    BYZANTINE_DATA_POISONING,   /* they train honestly on whatever they hold */
    BYZANTINE_SIGN_FLIP,        /* −strength × the site's own update */
    BYZANTINE_INNER_PRODUCT,    /* −strength × μ, where μ is the honest mean */
    BYZANTINE_LITTLE_IS_ENOUGH, /* μ − strength × σ: "a little is enough" */
    BYZANTINE_NAN,              /* NaN */
};

struct byzantine_sites {
    size_t count; /* may be 0 */
    enum byzantine_attack attack;
    double strength;
    bool skips_vote; /* every site votes for the first new node, as if there were no vote */
};

in_process_tamper_fn byzantine_sites_tamper;
