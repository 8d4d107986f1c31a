/* Real daemons, slowed from outside: by CPU quotas, and by shaped links between
 * network namespaces that end with the benchmark. It needs root. */
#pragma once

#include "proto/rpc/client.h"
#include "tests/bench/support/bench.h"
#include "tests/support/quota.h"

enum {
    RIG_WORKERS = 4, /* of those that can have links */
    RIG_MAX_WORKERS = 12,
};

#define RIG_URL "ipc://server.sock"

struct rig {
    test_process *server, *workers[RIG_MAX_WORKERS];
    test_quota *quotas[RIG_MAX_WORKERS];
    test_process *hosts[RIG_WORKERS + 1]; /* each holds a namespace; the last is the server's */
    fps_client *client;
};

/* Starts a server. With `megabits` above 0, each worker will have a link of that speed to it. */
void rig_start(struct rig *rig, unsigned megabits);

/* Leaves only the direction from the workers to the server shaped. */
void rig_free_downlinks(struct rig *rig);

void rig_stop(struct rig *rig);

/* Gives each worker this share of a core. One that is not running starts, with an empty cache, and
 * 0 stops one. */
void rig_set_workers(struct rig *rig, const unsigned percents[RIG_WORKERS]);

/* The same for one, from 0. If there is a folder sites/NAME, it holds that as the dataset "d". */
void rig_set_worker(struct rig *rig, unsigned w, unsigned percent);

void rig_await_workers(struct rig *rig, unsigned count);

/* Waits until the job has done this many "iterations" or "rounds", or has ended. */
void rig_await_count(struct rig *rig, const char *id, const char *what, unsigned count);
