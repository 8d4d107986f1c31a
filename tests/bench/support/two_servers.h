/* A coordinator and one shard server, on ipc in the benchmark's scratch folder. */
#pragma once

#include "tests/bench/support/bench.h"

#include <signal.h>

#define TWO_SERVERS_URL "ipc://server.sock"
#define two_servers_ctl(...) bench_flexpsctl(ARGV("--server", TWO_SERVERS_URL, __VA_ARGS__), NULL)

struct two_servers {
    test_process *coordinator, *shards;
};

/* Starts whichever of the two is NULL, and waits until the coordinator can use the other. */
void two_servers_start(struct two_servers *servers);
void two_servers_stop(struct two_servers *servers, int signal_number);

/* The coordinator alone, for a benchmark that needs no shard server. */
test_process *two_servers_start_coordinator(void);

test_process *two_servers_start_worker(const char *name, const char *threads);

/* A number in a job's summary, or in the status if `job` is NULL. */
double two_servers_number(const char *job, const char *path);
