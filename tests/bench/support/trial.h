/* A trial of the scheduler's benchmark: one job under one balancing policy on a throttled cluster,
 * and the statistics from its output folder. */
#pragma once

#include "tests/bench/support/throttled_cluster.h"

enum {
    MAX_PHASES = 3,
    MAX_ITERATIONS = 20,
};

/* From the end of this iteration on, the workers have these quotas. The first has iteration 0. */
struct phase {
    unsigned iteration;
    unsigned percents[THROTTLED_WORKERS];
};

struct iteration {
    double seconds;
    double limit_seconds;             /* its updates' CPU time over the sum of the quotas */
    double shares[THROTTLED_WORKERS]; /* each worker's part of that CPU time over its part of the
                                         quotas */
    double moved_units;               /* that changed owner for, or in, one of its rounds */
};

struct trial {
    double train_seconds;
    double moved_units, refused_units, lent_units;
    const char *digest;
    struct iteration iterations[MAX_ITERATIONS];
    /* The iteration, from 0, during which each phase began; then the number of iterations. */
    unsigned starts[MAX_PHASES + 1];
    size_t phases;
    /* Medians of relative errors: of a worker's predicted round, of a unit's predicted CPU time,
     * and of the best multiple of a unit's records for each worker. */
    double round_error, unit_error, proportional_error;
};

struct trial trial_run(struct throttled_cluster *cluster, const char *job, const char *policy,
                       unsigned iterations, const struct phase phases[MAX_PHASES]);

/* Over the later half of a phase, the median of an iteration's time over its limit. */
double trial_steady_ratio(const struct trial *trial, size_t phase);

/* The same for a worker's share. */
double trial_steady_share(const struct trial *trial, size_t phase, size_t worker);

/* Which iteration of a phase, from 1, is the first within 10% of the steady ratio. An iteration
 * that a change cut in two is not counted. */
double trial_time_to_steady(const struct trial *trial, size_t phase);

/* Likewise, the first in which a worker carries 85% of its share. */
double trial_time_to_share(const struct trial *trial, size_t phase, size_t worker);
