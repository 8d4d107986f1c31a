/* A cluster of real daemons, throttled by CPU quotas and by shaped links between network namespaces
 * that end with the benchmark. It needs root. */
#pragma once

#include "proto/rpc/client.h"
#include "tests/bench/support/bench.h"
#include "tests/support/quota.h"

enum {
    THROTTLED_WORKERS = 4, /* that can have shaped links */
    THROTTLED_MAX_WORKERS = 12,
};

#define THROTTLED_URL "ipc://server.sock"

struct throttled_cluster {
    test_process *server, *workers[THROTTLED_MAX_WORKERS];
    test_quota *quotas[THROTTLED_MAX_WORKERS];
    test_process
        *hosts[THROTTLED_WORKERS + 1]; /* each holds a namespace; the last is the server's */
    fps_client *client;
};

/* Starts a server. With `megabits` above 0, each worker will have a link of that speed to it. */
void throttled_cluster_start(struct throttled_cluster *cluster, unsigned megabits);

/* Leaves only the direction from the workers to the server shaped. */
void throttled_cluster_unshape_downlinks(struct throttled_cluster *cluster);

void throttled_cluster_stop(struct throttled_cluster *cluster);

/* Gives each worker this share of a core. One that is not running starts, with an empty cache, and
 * 0 stops one. */
void throttled_cluster_set_workers(struct throttled_cluster *cluster,
                                   const unsigned percents[THROTTLED_WORKERS]);

/* The same for worker `w`, from 0. If there is a folder sites/NAME, the worker has it as the
 * dataset "d". */
void throttled_cluster_set_worker(struct throttled_cluster *cluster, unsigned w, unsigned percent);

void throttled_cluster_await_workers(struct throttled_cluster *cluster, unsigned count);

/* Waits until the job has done this many "iterations" or "rounds", or has ended. */
void throttled_cluster_await_count(struct throttled_cluster *cluster, const char *id,
                                   const char *what, unsigned count);
