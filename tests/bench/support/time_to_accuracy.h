/* Jobs on the rig, raced to a fixed accuracy while workers are frozen from outside. */
#pragma once

#include "tests/bench/support/throttled_cluster.h"

/* Each of the first `workers` runs for a random time with this mean, and is then frozen. */
struct stalls {
    unsigned workers;
    double running_seconds, frozen_seconds;
    bool one_at_a_time;
};

struct race {
    struct rig rig;
    struct stalls stalls;
    double accuracy;     /* to reach */
    unsigned first_rung; /* the fewest iterations to try */
};

/* Starts workers with these quotas, which end with 0, and writes job.json with these members. */
void race_start(struct race *race, unsigned megabits, const unsigned *percents,
                const char *members);

/* Runs job.json into the folder out, under the stalls that `turn` seeds. `settings` are KEY=VALUE,
 * separated by spaces. Returns the summary. */
json_t *race_run(struct race *race, const char *settings, unsigned turn);

struct finish {
    unsigned iterations;
    double seconds, accuracy, pushed_bytes; /* medians of the turns */
};

struct finish race_for(struct race *race, const char *settings, unsigned iterations);

/* The first rung of a ladder of `iterations` on which the job reaches the accuracy. */
struct finish race_to_accuracy(struct race *race, const char *settings);

/* One row: how much sooner `ours` got there than `plain`, which should be at least `target` times.
 */
void race_report(const char *what, struct finish ours, struct finish plain, double target);

/* One row for a figure that should be at least `target`. */
void race_report_least(const char *what, double figure, double target);
