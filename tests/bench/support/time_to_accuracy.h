/* Time to accuracy (TTA): how long a job on a throttled cluster trains to reach a fixed test
 * accuracy, while its workers are frozen at random with SIGSTOP. */
#pragma once

#include "tests/bench/support/throttled_cluster.h"

/* Each of the first `workers` runs for a random time with this mean, and is then frozen. */
struct stalls {
    unsigned workers;
    double running_seconds, frozen_seconds;
    bool one_at_a_time;
};

struct tta_bench {
    struct throttled_cluster cluster;
    struct stalls stalls;
    double accuracy;         /* to reach */
    unsigned min_iterations; /* the fewest iterations to try */
};

/* Starts workers with these quotas, which end with 0, and writes job.json with these members. */
void tta_start(struct tta_bench *bench, unsigned megabits, const unsigned *percents,
               const char *members);

/* Runs job.json into the folder out, under the stalls that `rep` seeds. `settings` are KEY=VALUE,
 * separated by spaces. Returns the summary. */
json_t *tta_run(struct tta_bench *bench, const char *settings, unsigned rep);

struct tta_result {
    unsigned iterations;
    double seconds, accuracy, pushed_bytes; /* medians of the repeats */
};

struct tta_result tta_run_iterations(struct tta_bench *bench, const char *settings,
                                     unsigned iterations);

/* Raises the job's `iterations` geometrically from min_iterations, and returns the first result
 * that reaches the accuracy. */
struct tta_result tta_run_to_accuracy(struct tta_bench *bench, const char *settings);

/* Prints the speedup of `ours` over `plain`, which should be at least `target`. */
void tta_report_speedup(const char *what, struct tta_result ours, struct tta_result plain,
                        double target);

/* One row for a figure that should be at least `target`. */
void tta_report_at_least(const char *what, double figure, double target);
