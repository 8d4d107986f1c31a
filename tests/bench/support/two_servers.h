/* A coordinator and one shard server, on ipc in the benchmark's scratch folder. */
#pragma once

#include "tests/bench/support/bench.h"

#include <signal.h>

#define PAIR_URL "ipc://server.sock"
#define pair_ctl(...) bench_flexpsctl(ARGV("--server", PAIR_URL, __VA_ARGS__), NULL)

struct pair {
    test_process *coordinator, *shards;
};

/* Starts whichever of the two is NULL, and waits until the coordinator can use the other. */
void pair_start(struct pair *pair);
void pair_stop(struct pair *pair, int signal_number);

test_process *pair_start_worker(const char *name, const char *threads);

/* A number in a job's summary, or in the status if `job` is NULL. */
double pair_number(const char *job, const char *path);
